name: haproxy-server-fails
title: One server behind HAProxy fails its requests
detect:
  findings: [one server fails]
diagnose:
  cause: A server behind ${service} fails, and passes its health check.
  failure_mode: one server fails
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: one server fails}
      value: true
action:
  - action: drain_server
    args: {backend: "${labels.backend}", server: "${labels.server}"}
cooldown: 15m
escalate: Once the server is mended, the action restore_server gives it traffic again.
