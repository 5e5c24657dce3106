name: pod-cannot-be-set-up
title: A node cannot set up one pod of a workload that runs elsewhere
detect:
  findings: [pod sandbox fails, pod addresses exhausted]
  matchers: rollout!="new"
diagnose:
  cause: Its node cannot set up the pod ${labels.pod} of ${service}.
  failure_mode: pod sandbox fails
  checks:
    - name: Other pods of it are available
      probe: kubernetes_workload
      field: available
      op: ">="
      value: 1
action:
  - action: evict_pod
    args: {pod: "${labels.pod}"}
cooldown: 30m
escalate: If the next pod lands on the same node and fails there too, cordon that node.
