# Written from the manual of 0.1.0. tests/support/released_site.py sets up what it names.
connections:
  - {name: local, kind: local}
  - {name: local-write, kind: local, access: write}
  - name: gateway
    kind: http
    config: {url: "http://127.0.0.1:18471"}
    secrets: {token: "${env:GATEWAY_READ_TOKEN}"}
  - name: gateway-write
    kind: http
    access: write
    config: {url: "http://127.0.0.1:18471"}
    secrets: {token: "${env:GATEWAY_WRITE_TOKEN}"}
teams:
  - {name: shop, members: [admin]}
services:
  - {name: gateway, team: shop, criticality: high}
  - {name: cart, team: shop}
  - {name: search, team: shop}
  - {name: orders, team: shop}
  - {name: billing, team: shop}
targets:
  - name: gateway
    kind: endpoint
    service: gateway
    connection: gateway
    write_connection: gateway-write
    config: {path: /health}
  - name: cart-logs
    kind: folder
    service: cart
    connection: local
    write_connection: local-write
    config: {path: /tmp/aiops-released-site/cart, deletable: ["*.log.*"], quota_bytes: 10000}
  - name: search-logs
    kind: folder
    service: search
    connection: local
    write_connection: local-write
    config: {path: /tmp/aiops-released-site/search, deletable: ["*.log.*"], quota_bytes: 10000}
  - name: orders-logs
    kind: folder
    service: orders
    connection: local
    write_connection: local-write
    config: {path: /tmp/aiops-released-site/orders, deletable: ["*.log.*"], quota_bytes: 10000}
  - name: billing-logs
    kind: folder
    service: billing
    connection: local
    write_connection: local-write
    config: {path: /tmp/aiops-released-site/billing, deletable: ["*.log.*"], quota_bytes: 10000}
sources:
  - {name: alertmanager, kind: alertmanager}
maintenance_windows:
  - name: backups
    schedule: "0 2 * * sat"
    time_zone: Europe/Berlin
    duration: 2h
    matchers: service="batch"
channels:
  - name: on-call
    kind: webhook
    secrets: {url: "http://127.0.0.1:18471/pages", signing_secret: sixteen-characters-or-more}
routes:
  - name: fallback
    levels:
      - {channels: [on-call], wait: 10m}
runbooks:
  - name: gateway-overloaded
    title: The gateway lets in more than the shop can take
    detect:
      alerts: [GatewayOverloaded]
    diagnose:
      cause: ${service} lets in too many requests.
      failure_mode: overload
      checks:
        - {name: It answers 503, probe: http, field: status, value: 503}
    action:
      - action: set_rate_limit
        args: {per_second: 100}
    verify:
      - {probe: http, field: ok, value: true}
    escalate: If it stays overloaded, find out who sends the requests.
allowed_runbooks:
  - {name: service-down, targets: [gateway]}
settings:
  triage: {group_wait: 0s}
  policy: {medium_auto_from: 0.95}
