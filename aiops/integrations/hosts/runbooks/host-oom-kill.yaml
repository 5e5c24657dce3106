name: host-oom-kill
title: The kernel killed a process because the whole machine was out of memory
detect:
  alerts: [HostOomKillDetected, NodeOOMKill]
diagnose:
  cause: ${host} as a whole ran out of memory, and its kernel killed a process.
  failure_mode: out of memory
  checks:
    - name: The kernel has killed for lack of memory
      probe: memory
      field: oom_kills
      op: ">="
      value: 1
    - name: It was the machine's memory, and not one cgroup's limit
      probe: journal_logs
      args: {contains: global_oom}
      field: lines
      op: ">="
      value: 1
escalate: >-
  The journal line names the victim after `task=`: see that it runs again. The table above it in the
  kernel's log shows who held the memory. Give that process a limit, so that it dies alone next time.
