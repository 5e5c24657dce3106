{{- /* The rules are those of deploy/kubernetes-roles.yaml; a test keeps the two equal. */ -}}
{{- if .Values.rbac.create }}
{{- $prefix := include "aiops.rolePrefix" . }}
{{- $reader := dict "kind" "ServiceAccount" "namespace" .Release.Namespace "name" (print .Release.Name "-read") }}
{{- $writer := dict "kind" "ServiceAccount" "namespace" .Release.Namespace "name" (print .Release.Name "-write") }}
{{- range list $reader $writer }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .name }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $prefix }}-read}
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
metadata: {name: {{ $prefix }}-read}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $prefix }}-read}
# A pod has one account, and the remediation worker also reads: for snapshots and gates.
subjects: {{ toJson (list $reader $writer) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $prefix }}-write}
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete]}
{{- range .Values.rbac.writeNamespaces }}
{{- if eq (toString .) $.Release.Namespace }}
{{- fail "rbac.writeNamespaces must not hold AIOps's own namespace: it could change itself." }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $prefix }}-write, namespace: {{ quote . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $prefix }}-write}
subjects: [{{ toJson $writer }}]
{{- end }}
{{- if .Values.rbac.cordonNodes }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $prefix }}-cordon}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $prefix }}-cordon}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $prefix }}-cordon}
subjects: [{{ toJson $writer }}]
{{- end }}
{{- end }}
