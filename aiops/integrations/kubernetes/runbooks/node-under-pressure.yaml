name: node-under-pressure
title: A node evicts pods because it is short of memory, disk or process ids
detect:
  findings: [node memory pressure, node disk pressure, node process pressure]
diagnose:
  cause: ${node} is under pressure, so its kubelet evicts pods.
  failure_mode: node memory pressure
  checks:
    - name: Nobody has cordoned it for maintenance
      probe: kubernetes_node
      field: schedulable
      value: true
action:
  - action: cordon_node
# KubeNodePressure is quiet about a cordoned node, however it fares.
verify:
  - name: It reports no pressure
    probe: kubernetes_node
    field: pressure
    value: ""
  - name: It is ready
    probe: kubernetes_node
    field: ready
    value: true
cooldown: 1h
escalate: A cordon keeps the evicted pods from coming back and filling it again. It frees nothing.
