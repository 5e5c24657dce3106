name: node-disk-pressure
title: A node evicts pods because its disk is full
detect:
  alerts: [KubeNodeEviction, KubeNodeNotReady, KubeNodePressure, KubernetesNodeDiskPressure]
diagnose:
  cause: ${node} is short of disk space or inodes, so its kubelet evicts pods.
  failure_mode: node disk pressure
  checks:
    - name: It reports disk pressure
      probe: kubernetes_node
      field: pressure
      op: contains
      value: DiskPressure
escalate: >-
  The node takes no new pods until this ends. Look for a pod that fills its emptyDir, its writable
  layer or its log, and give it an ephemeral-storage limit. The kubelet removes unused images itself.
