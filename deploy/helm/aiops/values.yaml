image:
  # Build deploy/Dockerfile, and push it to a registry of yours.
  repository: aiops
  # The chart's appVersion if empty.
  tag: ""
  pullSecrets: []

# Where people reach the console, as https://aiops.example.com. Required.
publicUrl: ""
# The addresses of the ingress controller's pods. Narrow it to your cluster's pod network.
trustedProxies: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16]

# Secrets that you make beforehand. The first has DATABASE_URL, REDIS_URL, AIOPS_SECRET_KEY,
# AIOPS_WRITE_PUBLIC_KEY and, optionally, AIOPS_ADMIN_PASSWORD.
secret: aiops
# It has AIOPS_WRITE_PRIVATE_KEY, and reaches only the remediation worker.
writeSecret: aiops-write
# Further variables for every part, as in a container's `env`.
env: []
# Further volumes for every part, as for a CA or SSH keys, and where to mount them.
extraVolumes: []
extraVolumeMounts: []

rbac:
  # Whether AIOps gets accounts to watch the cluster that it runs in.
  create: true
  # Where it may change workloads, Jobs and claims, and evict pods. Nowhere, by default.
  writeNamespaces: []
  cordonNodes: false

# With its own accounts, AIOps connects to the cluster that it runs in.
connect:
  enabled: true
  # Of the read connection. That for writing ends in -write.
  name: this-cluster
  # Further keys of the read connection, such as cluster, environment and namespaces.
  config: {}

replicas:
  web: 2
  scheduler: 2
  chat: 1
  triage: 1
  investigation: 1
  remediation: 1
  notification: 1

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []

ingress:
  enabled: false
  className: ""
  annotations:
    # ingress-nginx would refuse over 1 MB, and a webhook may have 16. AIOps's own refusals say more.
    nginx.ingress.kubernetes.io/proxy-body-size: 64m
  # The Secret with the certificate for publicUrl's host.
  tlsSecret: aiops-tls
