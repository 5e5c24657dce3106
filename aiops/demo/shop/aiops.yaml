# All that AIOps is told about the shop, through `aiops apply`. The demo fills in each <NAME>.
connections:
  - {name: prometheus, kind: prometheus, config: {url: "<PROMETHEUS_URL>"}}
  - {name: this-machine, kind: local}
  - {name: this-machine-write, kind: local, access: write}
  - {name: storefront, kind: http, config: {url: "<STOREFRONT_URL>"}}
  - {name: carts, kind: redis, config: {socket: "<CARTS_SOCKET>"}}
  - {name: carts-write, kind: redis, access: write, config: {socket: "<CARTS_SOCKET>"}}

teams:
  - name: shop

services:
  - {name: storefront, team: shop, depends_on: [carts, checkout, recommendations]}
  - {name: recommendations, team: shop, criticality: low}
  - {name: checkout, team: shop, depends_on: [payments]}
  - {name: payments, team: shop}
  - {name: carts, team: shop}

targets:
  - &process
    name: storefront
    kind: process
    service: storefront
    connection: this-machine
    write_connection: this-machine-write
    config: {manager: supervisor, socket: "<SOCKET>", name: storefront, log_files: ["<SHOP>/logs/storefront.log"]}
  - <<: *process
    name: recommendations
    service: recommendations
    config: {manager: supervisor, socket: "<SOCKET>", name: recommendations, log_files: ["<SHOP>/logs/recommendations.log"]}
  - <<: *process
    name: checkout
    service: checkout
    config: {manager: supervisor, socket: "<SOCKET>", name: checkout, log_files: ["<SHOP>/logs/checkout.log"]}
  - <<: *process
    name: payments
    service: payments
    config: {manager: supervisor, socket: "<SOCKET>", name: payments, log_files: ["<SHOP>/logs/payments.log"]}
  - <<: *process
    name: carts
    service: carts
    config: {manager: supervisor, socket: "<SOCKET>", name: carts, log_files: ["<SHOP>/logs/carts.log"]}
  - name: carts-valkey
    kind: database
    service: carts
    connection: carts
    write_connection: carts-write
    config: {maxmemory_ceiling: 64MiB}
  - name: checkout-volume
    kind: folder
    service: checkout
    connection: this-machine
    write_connection: this-machine-write
    config: {path: "<SHOP>/volume", quota_bytes: "<QUOTA>", deletable: ["debug.log.*"], min_age: 1s}
  - name: storefront-health
    kind: endpoint
    service: storefront
    connection: storefront
    config: {path: /healthz}

sources:
  - {name: shop-prometheus, kind: prometheus, prometheus: prometheus}

channels:
  - {name: pager, kind: webhook, secrets: {url: "<PAGER_URL>", signing_secret: "<PAGER_SECRET>"}}

routes:
  - name: everything
    levels:
      - {channels: [pager], wait: 10m}

commands:
  - name: use-backup-provider
    description: Charge cards through the backup payment provider.
    argv: ["<PYTHON>", "<PROVIDER_TOOL>", "<PAYMENTS_PORT>", backup]
    undo_argv: ["<PYTHON>", "<PROVIDER_TOOL>", "<PAYMENTS_PORT>", primary]
    status_argv: ["<PYTHON>", "<PROVIDER_TOOL>", "<PAYMENTS_PORT>"]
    danger: medium
    targets: [payments]

# The shipped runbooks service-down, disk-full and redis-memory-limit apply as they are.
runbooks:
  - name: cache-leak
    title: The cache of recommendations grows without bound
    detect:
      alerts: [MemoryHigh]
      matchers: service="recommendations"
    diagnose:
      cause: The cache of ${service} has stopped evicting.
      failure_mode: cache growth
      checks:
        - name: It holds over 100 MB
          probe: promql
          args: {query: 'process_resident_memory_bytes{service="${service}"}'}
          op: ">"
          value: 100000000
        - name: The process runs
          probe: process_status
          value: true
    action:
      - action: restart_service

  - name: provider-failover
    title: The payment provider declines every card
    detect:
      alerts: [PaymentsDeclined]
    diagnose:
      cause: The payment provider is declining cards, while ${service} itself runs.
      failure_mode: provider declines
      checks:
        - name: Cards are being declined
          probe: promql
          args: {query: 'sum(rate(payment_charges_total{outcome="declined",service="${service}"}[10s]))'}
          op: ">"
          value: 0
        - name: The process runs
          probe: process_status
          value: true
    action:
      - action: run_script
        target: payments
        args: {script: use-backup-provider}
    escalate: If the backup declines them too, look at our side, such as the merchant key.

allowed_runbooks:
  - {name: cache-leak, targets: [recommendations]}

# Seconds where a real site waits minutes.
settings:
  lifecycle:
    pullback_window: 2m
  triage:
    group_wait: 3s
    group_interval: 5s
    correlation_window: 15s
    settle_time: 30s
    flap_window: 30s
  policy:
    cooldown: 10s
    crash_soak: 3s
    gate_time_limit: 25s
  investigation:
    ranker_history: 5m
    ranker_step: 2s
