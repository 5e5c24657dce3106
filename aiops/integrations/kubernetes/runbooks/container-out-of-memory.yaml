name: container-out-of-memory
title: A container is killed at its memory limit
detect:
  alerts:
    - ContainerOOMKilled
    - KubeContainerOOMKilled
    - KubePodCrashLooping
    - KubernetesContainerOomKiller
    - KubernetesPodCrashLooping
parameters:
  container: {source: labels.container, default: ""}
diagnose:
  cause: A container of ${service} is killed for lack of memory, and no new release explains it.
  failure_mode: out of memory
  checks:
    - name: Its latest failure was an out-of-memory kill
      probe: kubernetes_last_termination
      field: reason
      value: OOMKilled
    - name: It was the container that alerts, and not another in its pod
      probe: kubernetes_last_termination
      field: container
      op: contains
      value: ${params.container}
    - name: Nothing was rolled out in the hour before
      probe: kubernetes_rollouts
      field: recent
      value: 0
action:
  - action: set_memory_limit
    args: {container: "${params.container}", factor: 1.5}
verify:
  - name: No container has been killed for memory since
    probe: kubernetes_last_termination
    field: oom_killed
    value: 0
soak: 10m
cooldown: 6h
escalate: >-
  If memory climbs steadily between restarts, it is a leak, and a higher limit only buys time. If the
  limit was right, put it into the workload's manifest too, or the next deploy takes it back.
