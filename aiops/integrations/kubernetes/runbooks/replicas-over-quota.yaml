name: replicas-over-quota
title: Replicas are missing because the namespace's quota is used up
detect:
  alerts:
    - KubeDeploymentReplicasMismatch
    - KubeDeploymentRolloutStuck
    - KubeStatefulSetReplicasMismatch
    - KubernetesDeploymentReplicasMismatch
diagnose:
  cause: The resource quota of ${namespace} keeps ${service} from making its pods.
  failure_mode: quota exceeded
  checks:
    - name: Not all its pods are up to date and available
      probe: kubernetes_workload
      field: rolled_out
      value: false
    - name: New pods are refused for the quota
      probe: kubernetes_events
      field: text
      op: contains
      value: exceeded quota
escalate: >-
  The event names the quota and what is over it. Raise it, or remove what the namespace no longer
  needs. A rolling update needs room for its surge pods too.
