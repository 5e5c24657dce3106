name: crash-loop-liveness
title: A liveness probe keeps killing a workload
detect:
  alerts: [KubePodCrashLooping, KubernetesPodCrashLooping]
diagnose:
  cause: Kubernetes restarts ${service} because it does not answer its liveness probe.
  failure_mode: liveness probe fails
  checks:
    - name: Its liveness probe fails
      probe: kubernetes_events
      field: text
      op: contains
      value: Liveness probe failed
    - name: No container was killed for memory
      probe: kubernetes_last_termination
      field: oom_killed
      value: 0
    - name: It was ended by a signal, and not by an error of its own
      probe: kubernetes_last_termination
      field: exit_code
      op: ">="
      value: 137
    - name: That signal was no segmentation fault
      probe: kubernetes_last_termination
      field: exit_code
      op: "!="
      value: 139
    - name: Nothing was rolled out in the hour before
      probe: kubernetes_rollouts
      field: recent
      value: 0
escalate: >-
  If it is killed while it starts, give it a startup probe. If it is killed under load, look for CPU
  throttling and raise the probe's time-out. A liveness probe that calls a dependency turns that
  dependency's outage into a crash loop.
