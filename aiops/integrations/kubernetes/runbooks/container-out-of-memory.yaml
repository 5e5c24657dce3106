name: container-out-of-memory
title: A container is killed at its memory limit
detect:
  findings: [container out of memory]
  matchers: rollout!="new"
diagnose:
  cause: A container of ${service} is killed for lack of memory, and no new release explains it.
  failure_mode: container out of memory
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: container out of memory}
      value: true
action:
  - action: set_memory_limit
    args: {container: "${labels.container}", factor: 1.5}
verify:
  - name: No container has been killed for memory since
    probe: kubernetes_last_termination
    field: oom_killed
    value: 0
soak: 10m
cooldown: 6h
escalate: Put the new limit into the workload's manifest too, or the next deploy takes it back.
