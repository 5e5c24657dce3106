name: descriptor-leak
title: A service leaks file descriptors
detect:
  findings: [file descriptor leak]
  matchers: technology=""
diagnose:
  cause: ${service} keeps more and more files or sockets open.
  failure_mode: file descriptor leak
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: file descriptor leak}
      value: true
action:
  - action: restart_service
cooldown: 30m
escalate: A restart only sets the leak back to its start.
