# Linux machines, through the node and process exporters, and any process that is a target.
recognised_by:
  metrics: [node_boot_time_seconds, node_uname_info, node_load1, node_exporter_build_info, namedprocess_scrape_errors]
  programs: '^node$'
tier: machine
exporter: ['node_(boot_time_seconds|uname_info|load1)', namedprocess_scrape_errors]
everywhere: signs
figures:
  disk_free: {query: 'node_filesystem_avail_bytes{fstype!~"squashfs|iso9660|ramfs|fuse.*|nsfs|erofs"}', unit: bytes, by: mountpoint}
  disk_size: {query: 'node_filesystem_size_bytes{fstype!~"squashfs|iso9660|ramfs|fuse.*|nsfs|erofs"} > 0', unit: bytes, by: mountpoint}
  # Not what comes and goes with containers and logins.
  mounted:
    query: 'count(node_filesystem_size_bytes{fstype!~"tmpfs|overlay|squashfs|iso9660|ramfs|fuse.*|nsfs|erofs",mountpoint!~"/(run|snap|media|var/lib/(kubelet|docker|container)).*"})'
    by: mountpoint
  inodes_free: {query: node_filesystem_files_free, by: mountpoint}
  inodes: {query: node_filesystem_files > 0, by: mountpoint}
  disk_read_only: {query: 'node_filesystem_readonly{fstype!~"squashfs|iso9660|ramfs|fuse.*|nsfs|erofs"}', by: mountpoint}
  disk_busy: {query: 'rate(node_disk_io_time_seconds_total[rate])', unit: share, by: device}
  disk_read_time: {query: 'rate(node_disk_read_time_seconds_total[rate]) / rate(node_disk_reads_completed_total[rate])', unit: seconds, by: device}
  disk_write_time: {query: 'rate(node_disk_write_time_seconds_total[rate]) / rate(node_disk_writes_completed_total[rate])', unit: seconds, by: device}
  raid_active: {query: 'node_md_disks{state="active"}', by: device}
  raid_required: {query: node_md_disks_required, by: device}
  raid_failed: {query: 'node_md_disks{state="failed"}', by: device}
  memory_available: {query: node_memory_MemAvailable_bytes, unit: bytes}
  memory_total: {query: node_memory_MemTotal_bytes, unit: bytes}
  swap_free: {query: node_memory_SwapFree_bytes, unit: bytes}
  swap_total: {query: node_memory_SwapTotal_bytes > 0, unit: bytes}
  swapping: {query: 'rate(node_vmstat_pswpin[rate])', unit: per_second}
  # A machine that is out of memory may answer no scrape until the kill, and no rate spans that gap.
  oom_kills: >-
    increase(node_vmstat_oom_kill[rate]) > 0
    or (node_vmstat_oom_kill - last_over_time(node_vmstat_oom_kill[1h] offset 1m)) * (1 - min_over_time(up[rate]))
  # A CPU that waits for a disk is idle. Only Linux counts that time apart.
  cpu_busy:
    query:
      - '1 - avg(rate(node_cpu_seconds_total{mode="idle"}[rate])) - avg(rate(node_cpu_seconds_total{mode="iowait"}[rate]))'
      - '1 - avg(rate(node_cpu_seconds_total{mode="idle"}[rate]))'
    unit: share
  cpu_waiting: {query: 'avg(rate(node_cpu_seconds_total{mode="iowait"}[rate]))', unit: share}
  cpu_stolen: {query: 'avg(rate(node_cpu_seconds_total{mode="steal"}[rate]))', unit: share}
  load: node_load1
  clock_offset: {query: [node_timex_offset_seconds], unit: seconds}
  clock_ahead: {query: 'node_time_seconds - timestamp(node_time_seconds)', unit: seconds}
  clock_synchronised: node_timex_sync_status
  tracked: node_nf_conntrack_entries
  tracking_limit: node_nf_conntrack_entries_limit
  system_files: node_filefd_allocated
  system_file_limit: node_filefd_maximum
  listen_overflows: {query: 'rate(node_netstat_TcpExt_ListenOverflows[rate])', unit: per_second}
  retransmitted: {query: 'rate(node_netstat_Tcp_RetransSegs[rate]) / rate(node_netstat_Tcp_OutSegs[rate])', unit: share}
  network_errors: {query: 'rate(node_network_receive_errs_total[rate]) + rate(node_network_transmit_errs_total[rate])', unit: per_second, by: device}
  link_up: {query: 'node_network_up{device!~"lo|veth.*|cali.*|docker.*|tap.*"}', by: device}
  unit_failed: {query: 'node_systemd_unit_state{state="failed"} > 0', by: name}
  booted_at: {query: node_boot_time_seconds, unit: time}
  group_processes: {query: namedprocess_namegroup_num_procs, by: groupname}
  group_frozen: {query: 'namedprocess_namegroup_states{state="Other"}', by: groupname}
  group_awake: {query: 'sum(namedprocess_namegroup_states{state=~"Running|Sleeping|Waiting"})', by: groupname}
  group_memory: {query: 'namedprocess_namegroup_memory_bytes{memtype="resident"}', unit: bytes, by: groupname}
  group_cpu: {query: 'sum(rate(namedprocess_namegroup_cpu_seconds_total[rate]))', unit: cores, by: groupname}
  group_files: {query: namedprocess_namegroup_worst_fd_ratio, unit: share, by: groupname}
  group_threads: {query: namedprocess_namegroup_num_threads, by: groupname}
  # What the process manager and /proc say of a process target.
  running:
  stopped:
  exited:
  start_fails:
  unhealthy:
  exit_code: {unit: plain}
  oom_killed:
  ended_at: {unit: time}
  release_gone:
  frozen:
  config_fails:
  accept_queue:
  tree_cpu: {unit: cores}
  tree_threads:
  load_per_core:
  close_wait:
  zombies:
  memory_limit: {unit: bytes}
  memory_high: {unit: bytes}
  cgroup_frozen:
  cgroup_memory: {unit: bytes}
  cgroup_oom_kills:
  throttled: {unit: share}
  tasks:
  task_limit:
  waits_on_pipe:
  waits_on_file_lock:
  waits_on_file_system:
  deleted_open: {unit: bytes, by: mountpoint}

words: [pid, release, process, manager, how, frozen_pid, config_error, largest, holder, top_cpu, top_memory, cpu_cgroup, memory_cgroup, pids_cgroup]
when_well: "{it}[ has {memory_available} of memory free][, and its CPUs are {cpu_busy} busy]"

signs:
  - failure_mode: process stopped
    says: "{it} is not running: its process[ {process}] was stopped"
    advice: "Start it[ with `{manager} start {process}`], unless somebody stopped it on purpose."
    holds: running == 0 and stopped == 1
    since: ended_at
    about: &down (down|missing|up\b|unreachable|unavailable|absent|dead|stopped|crash|not running|restart)

  - failure_mode: process crashed
    says: "{it} is not running: its process[ {process}] has crashed[ and exited with status {exit_code}][ ({how})]"
    advice: "Start it[ with `{manager} start {process}`]."
    holds: running == 0 and exited == 1 and not exit_code < 0
    own_log: 'Segmentation fault|SIGSEGV|core dumped|exited on signal (6|11)|=== REDIS BUG REPORT|mysqld got signal'
    once: true
    since: ended_at
    about: *down
    explained_by: [bad release, crash loop]
    quotes: true

  - failure_mode: start fails
    says: "{it} is not running: its process[ {process}] crashes as it starts, each time[ ({how})]"
    advice: A restart fails in the same way. Mend what its last log lines name.
    holds: start_fails == 1
    # Why it ends is still to be found.
    confirms: never
    since: ended_at
    about: *down
    explained_by: [bad release]
    quotes: true

  - failure_mode: release deleted
    says: "The release[ {release}] of {it} has been deleted, and the link that it starts from leads nowhere"
    advice: Deploy it again, or point the link at a release that exists. See what cleans up old releases.
    holds: release_gone == 1 and not running == 1
    depth: 3
    about: *down

  - failure_mode: crash loop
    says: "{it} is in a crash loop: it has ended and restarted {jumps(started_at)} times"
    advice: A restart does not help. Mend what its last log lines name.
    holds: (jumps(started_at) >= 3 or (jumps(started_at) == 2 and scraped == 0 and scrape_refused == 1 and not exported)) and ago(last(started_at)) < 600 and not stopped == 1
    confirms: never
    about: *down
    explained_by: [bad release, cgroup out of memory, workers recycled]
    quotes: true

  - failure_mode: process frozen
    says: "{it} is frozen and hangs: its process[ {process}] was suspended by a signal (SIGSTOP) or a debugger, and does not respond"
    advice: Let it go on with `kill -CONT {frozen_pid}`, or restart it.
    holds: frozen > 0
    depth: 3
    about: *down

  - failure_mode: cgroup frozen
    says: "{it} is frozen and hangs: its cgroup was paused, as by `systemctl freeze` or `docker pause`"
    advice: Let it go on with `systemctl thaw` or `docker unpause`, unless somebody paused it on purpose.
    holds: cgroup_frozen == 1
    depth: 3
    about: *down

  - failure_mode: blocked on a pipe
    says: "{it} hangs: it is blocked writing to a pipe that nobody reads, as when the reader of its log has stalled"
    advice: "`ls -l /proc/{pid}/fd`[ on {host}] names the pipe. Restart whatever should read it."
    holds: waits_on_pipe > 0
    depth: 3
    confirms: corroborated

  - failure_mode: blocked on a file lock
    says: "{it} hangs: it waits for a file lock that another process holds"
    advice: "`lslocks` on {host} shows the file and who holds it."
    holds: waits_on_file_lock > 0 and (scraped == 0 or latency > 3 * usual(latency) + 0.1 or in_progress > 5 * usual(in_progress) + 2)
    depth: 3
    # Some servers take turns at accepting connections in this way.
    confirms: never

  - failure_mode: blocked on a file system
    says: "{it} hangs on a file system that does not answer, such as a lost network mount or a frozen disk"
    advice: "`ps -eLo pid,stat,wchan:30,comm | grep ' D'` on {host} shows what waits, and the kernel's log for what."
    holds: waits_on_file_system > 0
    depth: 3
    confirms: corroborated

  - failure_mode: health check fails
    says: "{it} runs, and fails its container's health check"
    holds: unhealthy == 1
    depth: 1
    downstream: true
    confirms: never
    quotes: true

  - failure_mode: configuration does not load
    says: "{it} cannot start, because its configuration is invalid[: {config_error}]"
    advice: A restart fails in the same way. Put back the last good configuration, test it, and then start it.
    holds: config_fails == 1 and not running == 1
    depth: 3
    about: *down

  - failure_mode: configuration does not load
    says: "{it} cannot start: it fails to parse a file as it starts, so its configuration is probably invalid"
    advice: A restart fails in the same way. Put back the last good configuration, test it, and then start it.
    own_log: 'JSONDecodeError|TOMLDecodeError|yaml\.\w+\.\w+Error|configparser\.\w+Error|JsonParseException|(?i:(error|failed|unable) (to )?(pars|load|read)\w* (the )?config)'
    unless: not start_fails == 1
    once: true
    depth: 3
    confirms: never
    explained_by: [bad release]

  - failure_mode: configuration is broken
    says: "{it} still runs on its old configuration, because the one on disk is invalid[: {config_error}]"
    advice: Do not restart it before the file is mended.
    holds: config_fails == 1 and running == 1
    harm: risk
    about: (config|reload)

  - failure_mode: port in use
    says: "{it} cannot start, because another process already uses its port (address already in use)"
    advice: "`ss -ltnp` on {host} shows which process holds the port."
    own_log: '(?i)address already in use|EADDRINUSE|Port \d+ (is|was) (already )?in use'
    once: true
    depth: 3

  - failure_mode: killed for lack of memory
    says: "{it} ran out of memory, and was killed by the kernel (OOM kill)[ at its limit of {memory_limit}]"
    advice: Raise its memory limit, or find what grows.
    holds: oom_killed == 1
    own_log: 'killed by the OOM killer|Failed with result .oom-kill|Perhaps out of memory'
    once: true
    depth: 3
    about: *down

  - failure_mode: cgroup out of memory
    says: "{it} was started at {started_at}, and its cgroup has run out of memory[ at its limit of {memory_limit}] (OOM kills so far: {cgroup_oom_kills})"
    advice: Raise its memory limit, or find what grows.
    holds: cgroup_oom_kills > 0
    # The count has no time, and outlasts a restart. So it is no more than a likely reason for one.
    since: started_at
    harm: change
    confirms: never
    about: *down

  - failure_mode: memory limit reached
    says: "{it} uses {cgroup_memory} of its memory limit of {memory_limit}[, together with all else in {memory_cgroup}]"
    advice: Raise its memory limit, or find what grows.
    holds: cgroup_memory / memory_limit > 0.95
    harm: slows
    about: &memory (memory|mem\b|oom|swap)

  - failure_mode: memory limit reached
    says: "{it} uses {cgroup_memory} of memory[, together with all else in {memory_cgroup}], and the kernel holds it back from {memory_high} on (MemoryHigh)"
    advice: Raise its memory limit, or find what grows.
    holds: cgroup_memory / memory_high > 0.95 and not cgroup_memory / memory_limit > 0.95
    harm: slows
    about: *memory

  - failure_mode: CPU throttled
    says: "{it} is throttled by its CPU quota for {throttled} of the time[, together with all else in {cpu_cgroup}]"
    advice: Raise its CPU limit.
    holds: throttled > 0.4
    harm: slows
    depth: 3
    about: (cpu|throttl)

  - failure_mode: cannot start threads
    says: "{it} has reached its limit of {task_limit} threads and processes[, together with all else in {pids_cgroup}]"
    advice: Look for a leak of threads. Otherwise raise TasksMax or the user's nproc limit.
    holds: tasks >= task_limit
    depth: 3

  - failure_mode: not accepting connections
    says: "{it} hangs: it listens, but does not accept connections, and {accept_queue} wait in its queue"
    advice: Its workers are all busy or stuck. A thread dump shows on what.
    holds: accept_queue >= 4
    depth: 1
    downstream: true
    confirms: never

  - failure_mode: CPU busy
    says: "{it} is burning CPU: it uses {tree_cpu}"
    holds: tree_cpu > 0.85 and not known(cpu)
    harm: slows
    explained_by: [traffic surge]
    confirms: never
    about: (cpu|load)

  - failure_mode: thread leak
    says: "{it} has {tree_threads} threads"
    holds: tree_threads > 500 and not known(threads)
    harm: risk
    confirms: never
    about: thread

  - failure_mode: socket leak
    says: "{it} leaves sockets open: {close_wait} are in CLOSE_WAIT"
    holds: close_wait > 200
    harm: risk
    about: (socket|close wait|connection)

  - failure_mode: zombie processes
    says: "{it} does not collect its children: {zombies} are zombies"
    holds: zombies > 50
    harm: risk
    about: zombie

  - failure_mode: permission denied
    says: "{it} is denied permission to a file or a folder that it needs"
    advice: Compare the owner and the mode of the path with the user that it runs as.
    own_log: 'Permission denied|PermissionError|\bEACCES\b|AccessDeniedException|Operation not permitted|must be writable|(?i:(error number|errno|errcode):? 13\b)'
    once: true
    depth: 3

  - failure_mode: file missing
    says: "{it} is missing a file or a folder that it needs"
    advice: Put it back, or mend the path in its configuration.
    own_log: "FileNotFoundError|NoSuchFileException|FileNotFoundException|\\bENOENT\\b|Errno 2\\] No such file|can't open file|can't find command|couldn't exec"
    once: true
    depth: 3
    explained_by: [bad release, disk not mounted, release deleted]

  - failure_mode: disk not mounted
    says: "The disk {mountpoint} of {it} is no longer mounted"
    advice: "Mount it again with `mount {mountpoint}`. If that fails, the kernel's log says why."
    holds: typical(mounted) == 1 and not mounted == 1 and scraped == 1
    depth: 3
    confirms: corroborated
    about: (mount|filesystem|file system|volume)

  - failure_mode: file size limit reached
    says: "{it} cannot write, because a file has reached its size limit"
    own_log: 'File too large|\bEFBIG\b|File size limit exceeded'
    depth: 3

  - failure_mode: ports exhausted
    says: "{it} has run out of local ports for outgoing connections"
    advice: Have it reuse its connections. `ss -s` on {host} counts them.
    own_log: '(?i)connect.*Cannot assign requested address|EADDRNOTAVAIL'
    depth: 3

  - failure_mode: disk errors
    says: &io_errors "{it} gets input/output errors from its disk"
    advice: &move_off Read the kernel's log on {host}, and move the data off that disk.
    own_log: '\[Errno 5\] Input/output error|EIO: i/o error|I/O error, dev|EXT4-fs error|XFS .*Corruption'
    once: true
    depth: 3

  # A closed terminal says the same, but only once.
  - failure_mode: disk errors
    says: *io_errors
    advice: *move_off
    own_log: 'Input/output error'
    depth: 3

  - failure_mode: disk full
    says: "The disk[ {mountpoint}] of {it} is full[: {disk_free} of {disk_size} is free][, and the largest in it is {largest}], with no space left to write[; {holder} holds {deleted_open} of deleted files open]"
    advice: "Free space, or grow the volume.[ `du -xh -d 2 {mountpoint} | sort -h | tail` shows what fills it.][ Only a restart of {holder} frees the {deleted_open} that it holds.]"
    holds: disk_free / disk_size < 0.01 and disk_free < 1e9
    own_log: 'No space left on device|\bENOSPC\b|Disk quota exceeded'
    depth: 3
    explained_by: [inodes exhausted]
    about: &disk (disk|filesystem|file system|volume|space|storage|mount)

  - failure_mode: disk nearly full
    says: "The disk[ {mountpoint}] of {it} is nearly full: {1 - disk_free / disk_size:share} of {disk_size} is used, and {disk_free} is free[; the largest in it is {largest}][; {holder} holds {deleted_open} of deleted files open]"
    advice: "Free space, or grow the volume.[ `du -xh -d 2 {mountpoint} | sort -h | tail` shows what fills it.][ Only a restart of {holder} frees the {deleted_open} that it holds.]"
    holds: disk_free / disk_size < 0.2 and not (disk_free / disk_size < 0.01 and disk_free < 1e9)
    harm: risk
    about: *disk

  - failure_mode: disk filling
    says: "The disk {mountpoint} of {it} is filling up: {disk_free} is free, against {typical(disk_free)} before"
    advice: "`du -xh -d 2 {mountpoint} | sort -h | tail` shows what fills it."
    holds: disk_free < 0.75 * typical(disk_free) and disk_free / disk_size >= 0.2
    harm: risk
    about: *disk

  - failure_mode: inodes exhausted
    says: "The file system[ {mountpoint}] of {it} has run out of inodes: {inodes_free} of {inodes} are free, so no file can be made"
    advice: "`du --inodes -x {mountpoint} | sort -n | tail` shows the folder with the most files."
    holds: inodes_free / inodes < 0.01
    depth: 3
    about: inode

  - failure_mode: inodes nearly exhausted
    says: "The file system[ {mountpoint}] of {it} is running out of inodes: {inodes_free} of {inodes} are free"
    advice: "`du --inodes -x {mountpoint} | sort -n | tail` shows the folder with the most files."
    holds: inodes_free / inodes < 0.2 and inodes_free / inodes >= 0.01
    harm: risk
    about: inode

  - failure_mode: file system read-only
    says: "The file system[ {mountpoint}] of {it} has become read-only"
    advice: Read the kernel's log on {host} for disk errors before you mount it for writing again.
    holds: disk_read_only == 1 and usual(disk_read_only) == 0
    own_log: 'Read-only file system|\bEROFS\b'
    depth: 3
    about: read ?only

  - failure_mode: disk saturated
    says: "The disk {device} of {it} is {disk_busy} busy"
    advice: "`iotop -oP` shows who reads and writes."
    holds: disk_busy > 0.85
    harm: slows
    about: &io (io\b|iowait|disk (read|write|latency))

  - failure_mode: disk slow
    says: "The disk {device} of {it} is slow, though only {disk_busy} busy[; a read takes {disk_read_time}][; a write takes {disk_write_time}]"
    advice: Read the kernel's log on {host} for disk errors, and see whether the volume is throttled or shared.
    # One stray request on an idle disk holds nobody up.
    holds: (disk_write_time > 0.1 or disk_read_time > 0.1) and disk_busy > 0.05 and disk_busy <= 0.85
    harm: slows
    about: *io

  - failure_mode: waiting for disks
    says: "The CPUs of {it} wait for disks {cpu_waiting} of the time"
    advice: "`iotop -oP` shows who reads and writes."
    holds: cpu_waiting > 0.1
    harm: slows
    depth: 1
    confirms: never
    explained_by: [disk saturated, disk slow, swapping]
    # The usual rules take this time for load.
    about: (cpu|load|iowait)

  - failure_mode: RAID degraded
    says: "The array {device} of {it} has {raid_failed} failed disks"
    holds: raid_failed > 0
    harm: risk
    about: (raid|md\b)

  - failure_mode: RAID degraded
    says: "The array {device} of {it} runs on {raid_active} of its {raid_required} disks"
    advice: "`mdadm --detail /dev/{device}` shows which is missing, or is still being rebuilt."
    holds: raid_active < raid_required and not raid_failed > 0
    harm: risk
    about: (raid|md\b)

  - failure_mode: memory exhausted
    says: "{it} is nearly out of memory: {memory_available} of {memory_total} is available[, and {top_memory} holds most]"
    advice: The kernel will soon kill the largest process. If one has grown steadily, restart it.
    holds: memory_available / memory_total < 0.1
    harm: slows
    depth: 3
    about: *memory

  - failure_mode: swapping
    says: "{it} is swapping: it reads in {swapping:count} pages a second"
    holds: swapping > 200
    harm: slows
    about: *memory

  - failure_mode: swap nearly full
    says: "{it} has nearly filled its swap space: {swap_free} of {swap_total} is free"
    advice: "`grep VmSwap /proc/*/status | sort -nk2 | tail` shows whose memory it holds."
    holds: swap_free / swap_total < 0.2
    harm: risk
    about: swap

  - failure_mode: out of memory
    says: "The kernel of {it} has killed a process[ ({victim})] for lack of memory (OOM kill)"
    advice: "`journalctl -k -g oom` names the victim, and shows who held the memory."
    holds: recent(oom_kills) > 0
    own_log: '(?i)out of memory: Killed process \d+ \((?P<victim>[^)]+)\)'
    once: true
    depth: 3
    about: *memory

  - failure_mode: CPU saturated
    says: "The CPUs of {it} are saturated[: they are {cpu_busy} busy][, and {top_cpu} uses most]"
    advice: "`top -c` on it shows who uses them."
    holds: cpu_busy > 0.85 or (load_per_core > 2 and not known(cpu_busy))
    harm: slows
    about: (cpu|load)

  - failure_mode: CPU stolen
    says: "{it} loses {cpu_stolen} of its CPU time to its hypervisor"
    advice: Move it to another machine, or see whether it has spent its CPU credits.
    holds: cpu_stolen > 0.1
    harm: slows
    depth: 3
    about: (steal|stolen)

  - failure_mode: clock skew
    says: "The clock of {it} is off[ by {abs(clock_ahead)}]"
    advice: "`timedatectl timesync-status` or `chronyc tracking` shows why."
    holds: abs(clock_ahead) > 10
    own_log: '(?i)clock skew|token used before issued|ImmatureSignatureError'
    harm: risk
    about: (clock|ntp|skew|timex)

  - failure_mode: clock skew
    says: "The clock of {it} is off[ by {abs(clock_offset)}]"
    advice: "`timedatectl timesync-status` or `chronyc tracking` shows why."
    holds: abs(clock_offset) > 0.05 and not abs(clock_ahead) > 10
    harm: risk
    about: (clock|ntp|skew|timex)

  - failure_mode: clock not synchronised
    says: "The clock of {it} is not synchronised with a time server"
    holds: clock_synchronised == 0
    harm: risk
    about: (clock|ntp|timex)

  - failure_mode: connection tracking full
    says: "{it} has filled its connection tracking table[ ({tracked} of {tracking_limit})], and drops new connections"
    advice: Raise net.netfilter.nf_conntrack_max.
    holds: tracked / tracking_limit > 0.97
    own_log: 'nf_conntrack: table full'
    depth: 3
    about: conntrack

  - failure_mode: connection tracking nearly full
    says: "{it} tracks {tracked} connections, of its limit of {tracking_limit}"
    advice: Raise net.netfilter.nf_conntrack_max.
    holds: tracked / tracking_limit > 0.8 and tracked / tracking_limit <= 0.97
    harm: risk
    about: conntrack

  - failure_mode: system file table full
    says: "{it} has {system_files} files open, of its limit of {system_file_limit}"
    holds: system_files / system_file_limit > 0.9
    depth: 3
    about: (file ?fd|descriptor)

  - failure_mode: listen queue overflows
    says: "{it} drops {listen_overflows:count} connections a second, because a listen queue is full"
    holds: listen_overflows > 1
    harm: symptom

  - failure_mode: packet loss
    says: "{it} has to send {retransmitted} of its TCP segments again, so the network loses packets"
    holds: retransmitted > 0.05
    harm: slows
    about: (retrans|packet|network)

  - failure_mode: network errors
    says: "The interface {device} of {it} has {network_errors:count} errors a second"
    holds: network_errors > 1
    harm: slows
    about: network

  - failure_mode: link down
    says: "The interface {device} of {it} is down"
    holds: link_up == 0 and typical(link_up) == 1
    about: (network|interface|link)

  - failure_mode: rebooted
    says: "{it} was rebooted at {booted_at}"
    holds: booted_at > 0
    since: booted_at
    harm: change
    about: (reboot|restart|boot)

  - failure_mode: process crashed
    says: "The systemd unit {name} of {it} has failed, and is not running"
    advice: "`systemctl status {name}` shows how it ended."
    holds: unit_failed > 0
    names: name
    confirms: corroborated
    about: (systemd|unit|crash)

  - failure_mode: process not running
    says: "{it} is down: the process {groupname} is not running"
    advice: Start it. Its log should say whether it was stopped or has crashed.
    holds: group_processes == 0 and typical(group_processes) > 0
    explained_by: [process stopped, process crashed, start fails, crash loop, bad release]
    names: groupname
    about: *down
    quotes: true

  - failure_mode: process frozen
    says: "{it} is frozen and hangs: the process {groupname} was suspended by a signal (SIGSTOP) or a debugger, and does not respond"
    advice: Let it go on with `pkill -CONT -x {groupname}`[ on {host}], or restart it.
    holds: group_frozen > usual(group_frozen) and group_awake < typical(group_awake)
    names: groupname
    depth: 3
    about: *down

  - failure_mode: memory leak
    says: "{it} is leaking memory: the process {groupname} has grown from {typical(group_memory)} to {group_memory}"
    holds: group_memory > 1.5 * typical(group_memory) and group_memory > typical(group_memory) + 100e6 and typical(group_memory) > 0
    names: groupname
    harm: risk
    about: (memory|mem\b|rss|leak|oom)

  - failure_mode: CPU busy
    says: "{it} is burning CPU: the process {groupname} uses {group_cpu}, against {usual(group_cpu)} before"
    holds: group_cpu > 0.5 and group_cpu > 5 * usual(group_cpu)
    names: groupname
    harm: slows
    explained_by: [traffic surge]
    about: (cpu|load)

  - failure_mode: file descriptors exhausted
    says: "{it} has run out of file descriptors (too many open files): the process {groupname} holds {group_files} of its limit"
    holds: group_files > 0.97
    explained_by: [connections exhausted]
    names: groupname
    depth: 3
    about: (file|fd|descriptor)

  - failure_mode: thread leak
    says: "{it} is leaking threads: the process {groupname} has {group_threads}, against {typical(group_threads)} before"
    holds: group_threads > 3 * typical(group_threads) + 100
    names: groupname
    harm: risk
    about: thread

  - failure_mode: process leak
    says: "{it} runs {group_processes} processes of {groupname}, against {typical(group_processes)} before: it starts child processes that never end (a leak)"
    holds: group_processes > 3 * typical(group_processes) + 20 or alerted(group_processes)
    harm: risk
    confirms: never
    names: groupname
    explained_by: [bad release, traffic surge]
