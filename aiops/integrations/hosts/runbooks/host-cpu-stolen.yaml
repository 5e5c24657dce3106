name: host-cpu-stolen
title: The hypervisor takes a machine's CPU away
detect:
  alerts: [HostCpuStealNoisyNeighbor, HostHighCpuLoad, NodeCPUHighUsage, NodeSystemSaturation]
diagnose:
  cause: ${host} waits for CPU time that its hypervisor gives to others.
  failure_mode: cpu steal
  checks:
    - name: Over 10% of its CPU time is stolen
      probe: promql
      args: {query: 'avg(rate(node_cpu_seconds_total{mode="steal",instance="${instance}"}[5m]))'}
      op: ">"
      value: 0.1
escalate: >-
  Nothing on the machine is at fault, so restart nothing. A burstable instance may have spent its CPU
  credits. Otherwise move the machine to another hypervisor; in most clouds, stopping and starting does.
