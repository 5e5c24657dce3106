name: host-memory-exhausted
title: A machine's processes use up its memory
detect:
  alerts:
    - HostMemoryUnderMemoryPressure
    - HostOutOfMemory
    - NodeMemoryHighUtilization
    - NodeMemoryMajorPagesFaults
diagnose:
  cause: Processes on ${host} hold nearly all its memory. The evidence lists the largest.
  failure_mode: memory exhausted
  checks:
    - name: Less than 10% of its memory is available
      probe: memory
      field: used_percent
      op: ">"
      value: 90
    - name: Processes hold over 70% of it, and not caches or the kernel
      probe: promql
      args:
        query: >-
          node_memory_AnonPages_bytes{instance="${instance}"}
          / node_memory_MemTotal_bytes{instance="${instance}"}
      op: ">"
      value: 0.7
    - name: One process holds at least 256 MiB
      probe: processes
      args: {by: memory}
      field: memory_bytes
      op: ">="
      value: 268435456
escalate: >-
  The kernel will soon kill the largest process, which may not be the one that grew. If one has grown
  steadily, take a heap profile and restart it. Dropping caches frees nothing that is not free already.
