# What cAdvisor and kube-state-metrics say of containers, for the ranker.
figures:
  cpu:
    query: sum(rate(container_cpu_usage_seconds_total{container!="", container!="POD"}[rate]))
    unit: cores
    by: container
    means: saturation
  memory:
    query: container_memory_working_set_bytes{container!="", container!="POD"}
    unit: bytes
    by: container
    means: saturation
  restarts:
    query: sum(increase(kube_pod_container_status_restarts_total[rate]))
    by: container
    means: saturation
