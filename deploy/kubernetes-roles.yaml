# The two accounts that AIOps needs in a cluster that it watches.
# See aiops/integrations/kubernetes/README.md.
apiVersion: v1
kind: Namespace
metadata: {name: aiops}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: aiops-read, namespace: aiops}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: aiops-write, namespace: aiops}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: aiops-read}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumeclaims, pods], verbs: [get, list]}
  - apiGroups: [""]
    resources: [events, limitranges, namespaces, persistentvolumes, resourcequotas,
                serviceaccounts, services]
    verbs: [list]
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list]}
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses, networkpolicies]
    verbs: [list]
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: aiops-read}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: aiops-read}
subjects: [{kind: ServiceAccount, name: aiops-read, namespace: aiops}]
---
# Bound to nobody here: bind it in each namespace that AIOps may change.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: aiops-write}
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete]}
---
# Bound to nobody here: only cordon_node and uncordon_node need it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: aiops-cordon}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
