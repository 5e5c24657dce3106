name: image-pull-fails
title: An image that used to work cannot be pulled
detect:
  alerts:
    - KubeContainerWaiting
    - KubeDaemonSetRolloutStuck
    - KubeDeploymentReplicasMismatch
    - KubePodNotReady
    - KubeStatefulSetReplicasMismatch
diagnose:
  cause: The image of ${service} cannot be pulled, though no new release names another.
  failure_mode: image pull fails
  checks:
    - name: Its pods wait for their image
      probe: kubernetes_workload
      field: problems
      op: contains
      value: ImagePull
    - name: Nothing was rolled out in the hour before
      probe: kubernetes_rollouts
      field: recent
      value: 0
escalate: >-
  Do not restart the pods that still run: their replacements may not get the image either. The pod's
  events say whether the pull secret has expired, the tag was deleted, or the registry limits or
  refuses requests.
