commands:
  - name: set-pool
    argv: [/usr/local/bin/set-pool, "--size={size}"]
    undo_argv: [/usr/local/bin/set-pool, --previous]
    status_argv: [/usr/local/bin/set-pool, --show]
    parameters: {size: {type: integer, min: 1, max: 50}}
    danger: medium
    targets: [cart]
