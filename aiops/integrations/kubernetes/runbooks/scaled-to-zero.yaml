name: scaled-to-zero
title: A workload that is called has been scaled to zero
detect:
  findings: [scaled to zero]
diagnose:
  cause: ${service} has been scaled to zero, so its Service has no pods.
  failure_mode: scaled to zero
  checks:
    - name: It is set to have no pods
      probe: kubernetes_workload
      field: desired
      value: 0
action:
  - action: scale_replicas
    args: {replicas: 1}
cooldown: 1h
escalate: Ask who stopped it, since a migration may need it stopped. One pod may not carry its load.
