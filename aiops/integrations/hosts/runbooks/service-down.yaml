name: service-down
title: A service's process has stopped
detect:
  findings: [process stopped, process crashed]
  alerts: [ServiceDown, InstanceDown, TargetDown, ProcessDown, PrometheusTargetMissing]
diagnose:
  cause: The process of ${service} is not running.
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
escalate: If it stops again, its last log lines should say why.
