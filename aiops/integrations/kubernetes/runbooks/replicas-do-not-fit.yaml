name: replicas-do-not-fit
title: Replicas are missing because no node has room
detect:
  alerts:
    - KubeDeploymentReplicasMismatch
    - KubeDeploymentRolloutStuck
    - KubeHpaReplicasMismatch
    - KubePodNotReady
    - KubeStatefulSetReplicasMismatch
    - KubernetesDeploymentReplicasMismatch
diagnose:
  cause: No node has the resources that a pod of ${service} requests.
  failure_mode: cluster out of capacity
  checks:
    - name: Some of its pods cannot be scheduled
      probe: kubernetes_workload
      field: problems
      op: contains
      value: Unschedulable
    - name: The scheduler finds too little of a resource
      probe: kubernetes_events
      field: text
      op: contains
      value: Insufficient
escalate: >-
  The scheduler's message names the resource. See whether nodes were lost or cordoned, and why the
  cluster autoscaler adds none. If the requests were raised lately, they may be larger than any node.
