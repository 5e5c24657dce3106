connections:
  - name: prometheus
    kind: prometheus
    config: {url: "http://prometheus.example:9090"}
    secrets: {token: "${env:PROMETHEUS_TOKEN}"}
  - {name: local, kind: local}
  - {name: local-write, kind: local, access: write}
teams:
  - name: shop
services:
  - {name: web, team: shop, criticality: high, depends_on: [cart]}
  - {name: cart, team: shop}
targets:
  - name: cart
    kind: process
    service: cart
    connection: local
    write_connection: local-write
    config: {manager: systemd, name: cart.service}
sources:
  - {name: alertmanager, kind: alertmanager, prometheus: prometheus}
maintenance_windows:
  - {name: backups, schedule: "0 2 * * sat", time_zone: Europe/Berlin, duration: 2h}
channels:
  - name: on-call
    kind: pagerduty
    secrets: {routing_key: "${env:PAGERDUTY_KEY}"}
routes:
  - name: fallback
    levels:
      - {channels: [on-call], wait: 10m}
allowed_runbooks:
  - {name: service-down, targets: [cart]}
settings:
  triage: {group_wait: 15s}
  policy: {shadow_mode: true}
