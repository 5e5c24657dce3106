{{- /* Only the parts that run probes or actions get an account. */ -}}
{{- $accounts := dict "web" "read" "investigation" "read" "remediation" "write" -}}
{{- $alone := dict "web" (list "web" "--host=0.0.0.0") "scheduler" (list "scheduler") "chat" (list "chat") -}}
{{- range $part, $replicas := .Values.replicas }}
{{- $args := get $alone $part | default (list "worker" $part) }}
{{- $context := dict "root" $ "part" $part "args" $args "account" (get $accounts $part) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
  labels: {{- include "aiops.selector" $context | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels: {{- include "aiops.selector" $context | nindent 6 }}
  template:
    metadata:
      labels: {{- include "aiops.selector" $context | nindent 8 }}
    spec: {{- include "aiops.pod" $context | nindent 6 }}
{{- if gt (int $replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "aiops.selector" $context | nindent 6 }}
{{- end }}
{{- end }}
