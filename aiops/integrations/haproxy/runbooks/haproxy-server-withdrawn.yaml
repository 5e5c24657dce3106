name: haproxy-server-withdrawn
title: A server behind HAProxy was left drained or in maintenance
detect:
  findings: [server in maintenance]
diagnose:
  cause: A server behind ${service} takes no traffic.
  failure_mode: server in maintenance
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: server in maintenance}
      value: true
action:
  - action: restore_server
    args: {backend: "${labels.backend}", server: "${labels.server}"}
cooldown: 15m
escalate: Ask whoever took it out before you approve.
