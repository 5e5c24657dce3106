name: host-cpu-busy
title: A machine's own processes use up its CPU
detect:
  alerts: [HostHighCpuLoad, NodeCPUHighUsage, NodeSystemSaturation]
diagnose:
  cause: Processes on ${host} use nearly all its CPU. The evidence lists the busiest.
  failure_mode: cpu saturated
  checks:
    - name: Over 85% of its CPU time goes to processes, and not to waiting or to the hypervisor
      probe: promql
      args:
        query: >-
          avg(sum by (cpu) (rate(node_cpu_seconds_total{mode=~"user|nice|system",instance="${instance}"}[5m])))
      op: ">"
      value: 0.85
    - name: One process takes most of a core, or more
      probe: processes
      field: cpu_percent
      op: ">="
      value: 80
escalate: >-
  If the busiest is a batch job or a backup, lower its priority or stop it. If it is a service,
  compare its request rate with last week's: more traffic needs more machines, and the same traffic
  points to a loop or to its last release.
