name: configuration-not-reloaded
title: A mended configuration has not been reloaded
detect:
  findings: [configuration not reloaded]
diagnose:
  cause: The last reload of ${service} failed, and the configuration on disk has been mended since.
  failure_mode: configuration not reloaded
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: configuration not reloaded}
      value: true
action:
  - action: reload_config
cooldown: 10m
escalate: If the reload fails again, its log names a file that the test does not read, or that it may not open.
