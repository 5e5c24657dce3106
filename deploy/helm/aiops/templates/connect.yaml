{{- if and .Values.connect.enabled .Values.rbac.create }}
{{- $name := print .Release.Name "-connect" }}
{{- $own := dict "in_cluster" true }}
{{- $where := dict "write_namespaces" .Values.rbac.writeNamespaces "write_nodes" .Values.rbac.cordonNodes }}
{{- $volume := dict "name" "connections" "configMap" (dict "name" $name) }}
{{- $mount := dict "name" "connections" "mountPath" "/etc/aiops-connections" }}
{{- $args := list "apply" "/etc/aiops-connections/connections.yaml" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  connections.yaml: |
    connections:
      - name: {{ quote .Values.connect.name }}
        kind: kubernetes
        config: {{ toJson (merge dict $own .Values.connect.config) }}
      - name: {{ quote (print .Values.connect.name "-write") }}
        kind: kubernetes
        access: write
        config: {{ toJson (merge dict $own $where) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      {{- include "aiops.pod" (dict "root" . "part" "connect" "args" $args "volumes" (list $volume) "mounts" (list $mount)) | nindent 6 }}
{{- end }}
