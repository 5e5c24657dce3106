name: container-cpu-throttled
title: A container is held back by its CPU limit
detect:
  alerts: [ContainerHighThrottleRate, CPUThrottlingHigh]
diagnose:
  cause: ${labels.container} in ${labels.pod} keeps using all the CPU that its limit allows.
  failure_mode: cpu limit reached
  checks:
    - name: It is throttled in over a quarter of its periods
      probe: promql
      args:
        query: >-
          sum(rate(container_cpu_cfs_throttled_periods_total{namespace="${namespace}",pod="${labels.pod}",container="${labels.container}"}[5m]))
          / sum(rate(container_cpu_cfs_periods_total{namespace="${namespace}",pod="${labels.pod}",container="${labels.container}"}[5m]))
      op: ">"
      value: 0.25
    - name: It uses over 80% of its limit on average, and not only in bursts
      probe: promql
      args:
        query: >-
          sum(rate(container_cpu_usage_seconds_total{namespace="${namespace}",pod="${labels.pod}",container="${labels.container}"}[5m]))
          / max(kube_pod_container_resource_limits{resource="cpu",namespace="${namespace}",pod="${labels.pod}",container="${labels.container}"})
      op: ">"
      value: 0.8
escalate: >-
  If traffic has grown, add replicas or raise the limit. If only this pod is busy, profile it before
  you replace it. See also that the runtime's number of threads fits the limit.
