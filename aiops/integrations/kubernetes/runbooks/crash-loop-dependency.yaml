name: crash-loop-dependency
title: A workload crashes because it cannot reach what it depends on
detect:
  alerts: [KubePodCrashLooping, KubernetesPodCrashLooping]
diagnose:
  cause: ${service} exits again and again because a connection that it needs is refused.
  failure_mode: dependency refuses connections
  checks:
    - name: Its pods are in a crash loop
      probe: kubernetes_workload
      field: problems
      op: contains
      value: CrashLoopBackOff
    - name: They exit by themselves, with an error
      probe: kubernetes_last_termination
      field: reason
      value: Error
    - name: Nothing was rolled out in the hour before
      probe: kubernetes_rollouts
      field: recent
      value: 0
    - name: Their logs report a refused connection
      probe: pod_logs
      args: {contains: connection refused}
      field: lines
      op: ">="
      value: 1
escalate: >-
  Restarting ${service} will not help. The log lines name the address: see whether that service has
  ready endpoints, and mend it. The pods then recover at their next try, within five minutes.
