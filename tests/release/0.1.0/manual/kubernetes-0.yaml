connections:
  - name: prod
    kind: kubernetes
    config: {url: "https://k8s.example.com:6443", cluster: prod}
    secrets: {token: "${env:KUBE_READ_TOKEN}"}
  - name: prod-write
    kind: kubernetes
    access: write
    config: {url: "https://k8s.example.com:6443"}
    secrets: {token: "${env:KUBE_WRITE_TOKEN}"}
targets:
  - name: cart
    kind: workload
    namespace: shop
    service: cart
    connection: prod
    write_connection: prod-write
    config: {kind: Deployment, name: cart, min_replicas: 2, max_replicas: 10}
  - {name: worker-1, kind: node, node: worker-1, connection: prod, write_connection: prod-write}
