name: rollout-never-ready
title: The pods of a new release never become ready
detect:
  alerts: [KubeDeploymentReplicasMismatch, KubeDeploymentRolloutStuck, KubePodNotReady]
diagnose:
  cause: The latest release of ${service} starts, but fails its readiness probe.
  failure_mode: bad release
  checks:
    - name: It was rolled out in the hour before
      probe: kubernetes_rollouts
      field: recent
      op: ">="
      value: 1
    - name: The rollout has passed its deadline
      probe: kubernetes_workload
      field: stalled
      value: true
    - name: Nothing keeps its pods from being scheduled and started
      probe: kubernetes_workload
      field: problems
      value: ""
    - name: Its readiness probe fails
      probe: kubernetes_events
      field: text
      op: contains
      value: Readiness probe failed
action:
  - action: rollback_deployment
cooldown: 1h
escalate: >-
  Before a rollback, ask whether the release has migrated data that the old one cannot read. Compare
  the probe's path and port with those of the last release.
