name: node-not-ready
title: A node is not ready
detect:
  alerts: [KubeNodeNotReady, KubeNodeUnreachable, KubernetesNodeNotReady]
diagnose:
  cause: ${node} is not ready, with no sign of pressure. Its kubelet, runtime or machine is down.
  failure_mode: node down
  checks:
    - name: It is not ready
      probe: kubernetes_node
      field: ready
      value: false
    - name: It reports no pressure
      probe: kubernetes_node
      field: pressure
      value: ""
    - name: Nobody has cordoned it for maintenance
      probe: kubernetes_node
      field: schedulable
      value: true
escalate: >-
  Kubernetes moves the pods of Deployments off it after five minutes, but not those of StatefulSets.
  If the machine answers, read the journals of the kubelet and the container runtime. If it does not,
  make sure that it is off before you delete the node or force its pods off, or two copies may write
  to one volume.
