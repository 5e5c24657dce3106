name: bad-rollout
title: The pods of a new release do not start
detect:
  alerts:
    - KubeContainerWaiting
    - KubeDeploymentReplicasMismatch
    - KubeDeploymentRolloutStuck
    - KubePodCrashLooping
    - KubePodNotReady
    - KubernetesDeploymentReplicasMismatch
    - KubernetesPodCrashLooping
diagnose:
  cause: The latest release of ${service} crashes, or its image cannot be pulled.
  failure_mode: bad release
  checks:
    - name: It was rolled out in the hour before
      probe: kubernetes_rollouts
      field: recent
      op: ">="
      value: 1
    - name: Not all its pods are up to date and available
      probe: kubernetes_workload
      field: rolled_out
      value: false
    - name: Kubernetes is backing off from starting them
      probe: kubernetes_workload
      field: problems
      op: contains
      value: BackOff
action:
  - action: rollback_deployment
cooldown: 1h
escalate: >-
  Before a rollback, ask whether the release has migrated data that the old one cannot read. Stop the
  pipeline from deploying it again. If the old release fails too, look at its ConfigMaps and Secrets.
