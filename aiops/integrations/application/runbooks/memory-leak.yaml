name: memory-leak
title: A service leaks memory
detect:
  findings: [memory leak]
  matchers: technology=""
diagnose:
  cause: ${service} keeps more and more memory.
  failure_mode: memory leak
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: memory leak}
      value: true
action:
  - action: restart_service
cooldown: 30m
escalate: A restart only sets the leak back to its start.
