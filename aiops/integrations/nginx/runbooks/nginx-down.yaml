name: nginx-down
title: nginx has stopped
detect:
  alerts: [NginxDown, NginxInstanceDown]
diagnose:
  cause: nginx is not running.
  failure_mode: process stopped
  checks:
    - name: The process manager says that it is not running
      probe: process_status
      field: running
      value: false
    - name: It is not one that crashes as it starts
      probe: process_status
      field: start_fails
      value: false
action:
  - action: restart_service
cooldown: 5m
escalate: >-
  If it does not start, run `nginx -t`, and see whether another process holds its ports. If it stops
  again, look for the OOM killer in the kernel's log.
