{{- define "aiops.selector" -}}
app.kubernetes.io/name: aiops
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{/* Roles are cluster-wide, and two releases of one name may share a cluster. */}}
{{- define "aiops.rolePrefix" -}}
{{ .Release.Namespace }}-{{ .Release.Name }}
{{- end }}

{{/* A pod's spec. It takes the `root` context, the `part`, its `args`, and any `account`, `volumes` and `mounts`. */}}
{{- define "aiops.pod" -}}
{{- $values := .root.Values -}}
{{- if and .account $values.rbac.create -}}
serviceAccountName: {{ .root.Release.Name }}-{{ .account }}
{{- else -}}
automountServiceAccountToken: false
{{- end }}
enableServiceLinks: false
{{- /* The remediation worker finishes the step that is running. */}}
terminationGracePeriodSeconds: {{ ternary 330 30 (eq .part "remediation") }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "aiops.selector" . | nindent 8 }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
volumes:
  - {name: tmp, emptyDir: {}}
  - {name: home, emptyDir: {}}
  {{- range concat $values.extraVolumes (.volumes | default list) }}
  - {{ toJson . }}
  {{- end }}
containers:
  - name: {{ .part }}
    image: "{{ $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
    args: {{ toJson .args }}
    resources: {{ toJson $values.resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      - {name: home, mountPath: /var/lib/aiops}
      {{- range concat $values.extraVolumeMounts (.mounts | default list) }}
      - {{ toJson . }}
      {{- end }}
    {{- if eq .part "web" }}
    ports: [{name: http, containerPort: 8000}]
    startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
    livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
    readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 6}
    # The Service takes a moment to stop sending requests here.
    lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
    {{- end }}
    env:
      - name: AIOPS_PUBLIC_URL
        value: {{ required "Set publicUrl, as https://aiops.example.com." $values.publicUrl | quote }}
      - name: AIOPS_ALLOWED_HOSTS
        {{- $service := printf "%s.%s" .root.Release.Name .root.Release.Namespace }}
        value: "{{ .root.Release.Name }},{{ $service }},{{ $service }}.svc,{{ $service }}.svc.cluster.local"
      - name: AIOPS_TRUSTED_PROXIES
        value: {{ join "," $values.trustedProxies | quote }}
      {{- range list "DATABASE_URL" "REDIS_URL" "AIOPS_SECRET_KEY" "AIOPS_WRITE_PUBLIC_KEY" }}
      - name: {{ . }}
        valueFrom: {secretKeyRef: {name: {{ quote $values.secret }}, key: {{ . }}}}
      {{- end }}
      {{- if eq .part "migrate" }}
      - name: AIOPS_ADMIN_PASSWORD
        valueFrom:
          secretKeyRef: {name: {{ quote $values.secret }}, key: AIOPS_ADMIN_PASSWORD, optional: true}
      {{- else if eq .part "remediation" }}
      - name: AIOPS_WRITE_PRIVATE_KEY
        valueFrom: {secretKeyRef: {name: {{ quote $values.writeSecret }}, key: AIOPS_WRITE_PRIVATE_KEY}}
      {{- end }}
      {{- range $values.env }}
      - {{ toJson . }}
      {{- end }}
{{- end }}
