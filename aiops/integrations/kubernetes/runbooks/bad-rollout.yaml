name: bad-rollout
title: A fault began with a workload's newest revision
detect:
  findings: [any]
  matchers: rollout="new"
diagnose:
  cause: The fault of ${service} began with its newest revision.
  failure_mode: bad release
  checks:
    - name: It has had an earlier revision
      probe: kubernetes_rollouts
      field: revision
      op: ">="
      value: 2
action:
  - action: rollback_deployment
cooldown: 1h
escalate: >-
  Before a rollback, ask whether the release has migrated data that the old one cannot read. Stop the
  pipeline from deploying it again. If the old release fails too, look at its ConfigMaps and Secrets.
