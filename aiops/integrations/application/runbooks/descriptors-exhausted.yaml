name: descriptors-exhausted
title: A service has run out of file descriptors
detect:
  findings: [file descriptors exhausted]
  matchers: technology=""
diagnose:
  cause: ${service} cannot open another file or socket.
  failure_mode: file descriptors exhausted
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: file descriptors exhausted}
      value: true
action:
  - action: restart_service
cooldown: 30m
escalate: A restart only sets the leak back to its start.
