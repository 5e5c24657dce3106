name: nodes-cordoned
title: Every node that suits a workload is cordoned
detect:
  findings: [nodes cordoned]
  matchers: rollout!="new"
diagnose:
  cause: All the nodes that suit ${service} are cordoned.
  failure_mode: nodes cordoned
  checks:
    - name: The cordoned node is ready
      probe: kubernetes_node
      field: ready
      value: true
    - name: It reports no pressure
      probe: kubernetes_node
      field: pressure
      value: ""
action:
  - action: uncordon_node
cooldown: 1h
escalate: Ask who cordoned it. An upgrade that is under way uncordons its nodes by itself.
