# Redis and Valkey: INFO, the same through redis_exporter, and the prefixes of their errors.
recognised_by:
  metrics: [redis_exporter_scrapes_total, redis_connected_clients]
  programs: '(?i)redis|valkey|keydb'
  ports: [6379]
  clients: '(?i)redis|valkey|jedis|lettuce'
tier: backend
exporter: [redis_exporter_scrapes_total, redis_connected_clients]
settings: ['redis_config_(.+)']
figures:
  up_at_first_try: redis_up
  used_memory: {query: redis_memory_used_bytes, unit: bytes, means: saturation}
  maxmemory: {query: redis_memory_max_bytes, unit: bytes}
  client_memory: {query: redis_mem_clients_normal, unit: bytes}
  largest_reply_buffer: {query: redis_client_recent_max_output_buffer_bytes, unit: bytes}
  no_eviction: 'count(redis_instance_info{maxmemory_policy="noeviction"})'
  evicts_any_key: 'count(redis_instance_info{maxmemory_policy=~"allkeys.*"})'
  evictions: {query: 'rate(redis_evicted_keys_total[rate])', unit: per_second}
  oom_errors: {query: 'rate(redis_errors_total{err="OOM"}[rate])', unit: per_second}
  readonly_errors: {query: 'rate(redis_errors_total{err="READONLY"}[rate])', unit: per_second}
  misconf_errors: {query: 'rate(redis_errors_total{err="MISCONF"}[rate])', unit: per_second}
  noreplicas_errors: {query: 'rate(redis_errors_total{err="NOREPLICAS"}[rate])', unit: per_second}
  auth_errors: {query: 'sum(rate(redis_errors_total{err=~"NOAUTH|WRONGPASS"}[rate]))', unit: per_second}
  noperm_errors: {query: 'rate(redis_errors_total{err="NOPERM"}[rate])', unit: per_second}
  wrongtype_errors: {query: 'rate(redis_errors_total{err="WRONGTYPE"}[rate])', unit: per_second}
  busy_errors: {query: 'rate(redis_errors_total{err="BUSY"}[rate])', unit: per_second}
  noscript_errors: {query: 'rate(redis_errors_total{err="NOSCRIPT"}[rate])', unit: per_second}
  failed_calls: {query: 'rate(redis_commands_failed_calls_total[rate]) + rate(redis_commands_rejected_calls_total[rate]) > 0', unit: per_second, by: cmd}
  refusals: {query: 'sum(rate(redis_errors_total[rate]))', unit: per_second}
  clients: redis_connected_clients
  maxclients: [redis_config_maxclients, redis_max_clients]
  rejected: {query: 'rate(redis_rejected_connections_total[rate])', unit: per_second}
  blocked_clients: redis_blocked_clients
  paused:
  commands: {query: 'rate(redis_commands_processed_total[rate])', unit: per_second, means: traffic}
  command_time: {query: 'rate(redis_commands_duration_seconds_total[rate]) > 0.01', unit: share, by: cmd}
  keys: sum(redis_db_keys)
  # A command has no counter until its first call.
  flushes: 'sum(redis_commands_total{cmd=~"flushall|flushdb"}) or 0 * sum(redis_commands_total{cmd="info"})'
  miss_share:
    query: rate(redis_keyspace_misses_total[rate]) / (rate(redis_keyspace_misses_total[rate]) + rate(redis_keyspace_hits_total[rate]))
    unit: share
  save_ok: redis_rdb_last_bgsave_status
  aof_ok: redis_aof_last_write_status
  loading: redis_loading_dump_file
  is_replica: 'count(redis_instance_info{role="slave"}) or 0 * count(redis_instance_info)'
  link_to_primary: redis_master_link_up
  replicas: redis_connected_slaves
  cluster_ok: redis_cluster_state
  fragmentation: redis_mem_fragmentation_ratio
  started_at: {query: redis_start_time_seconds, unit: time}
  listens_at: {query: redis_instance_info, by: tcp_port}
  lasting_keys: sum(redis_db_keys) - sum(redis_db_keys_expiring)
  expiries: {query: 'rate(redis_expired_keys_total[rate])', unit: per_second}
  time_to_live: {query: 'max(redis_db_avg_ttl_seconds > 0)', unit: seconds}
  new_connections: {query: 'rate(redis_connections_received_total[rate])', unit: per_second}
  calls: {query: 'rate(redis_commands_total[rate]) > 30', unit: per_second, by: cmd}
  sent: {query: 'rate(redis_net_output_bytes_total[rate])', unit: bytes}
  full_resyncs: redis_replica_resyncs_full
  script_memory: {query: redis_memory_used_scripts_bytes + redis_memory_used_lua_bytes, unit: bytes}

words: [primary]
when_well: "{it}[ holds {used_memory}][ for {clients} clients]"
to_see_more: "{it} was read only from outside. Add a redis connection and a database target for {service}, to see its own state."

signs:
  - failure_mode: memory limit reached
    says: "{it} is at its[ {maxmemory}] memory limit (maxmemory) and refuses writes"
    advice: "Raise the limit with `redis-cli[ -h {host}][ -p {port}] CONFIG SET maxmemory {1.5 * maxmemory:plain}`, or let it evict. `redis-cli[ -h {host}][ -p {port}] --bigkeys` shows what fills it."
    holds: >-
      maxmemory > 0 and not is_replica == 1 and ((used_memory > maxmemory and not evicts_any_key == 1)
      or (used_memory / maxmemory > 0.9 and oom_errors > 0)
      or (used_memory / maxmemory > 0.98 and no_eviction == 1)) and not (evictions > 0 and not oom_errors > 0)
    callers_log: "OOM command not allowed|command not allowed when used memory"
    unless: maxmemory == 0
    depth: 3
    explained_by: [client buffers fill memory, script cache fills memory]
    about: &memory (memory|mem\b|oom)
    by_clients: load

  - failure_mode: client buffers fill memory
    says: "{it} is out of memory (maxmemory {maxmemory}), because its clients' buffers hold {client_memory}: a client or a subscriber does not read its replies"
    advice: "`redis-cli[ -h {host}][ -p {port}] CLIENT LIST` shows it by its omem. End it with CLIENT KILL, and set client-output-buffer-limit."
    # A client that has just written a large value has a large buffer too, and there the data is at fault.
    holds: >-
      client_memory > maxmemory / 2 and largest_reply_buffer > client_memory / 10 and maxmemory > 0
      and used_memory / maxmemory > 0.9 and (used_memory - client_memory) / maxmemory < 0.7
    depth: 3
    about: *memory
    by_clients: load

  - failure_mode: memory nearly full
    says: "{it} uses {used_memory} of its {maxmemory} memory limit (maxmemory)"
    advice: "`redis-cli[ -h {host}][ -p {port}] --bigkeys` shows what fills it."
    holds: maxmemory > 0 and used_memory / maxmemory > 0.85
    harm: risk
    explained_by: [memory limit reached, keys evicted, client buffers fill memory, script cache fills memory, keys never expire, values grow]
    about: *memory

  - failure_mode: keys evicted
    says: &evicts "{it} is at its {maxmemory} memory limit (maxmemory), and evicts {evictions:count} keys a second"
    advice: &raise "Raise maxmemory, or find what has grown with `redis-cli[ -h {host}][ -p {port}] --bigkeys`."
    holds: evictions > 1 and evictions >= 3 * usual(evictions)
    harm: slows
    depth: 3
    about: (evict|memory)
    by_clients: load

  # Many a cache evicts all day, and with no history nothing shows that this one did not.
  - failure_mode: keys evicted
    says: *evicts
    advice: *raise
    holds: evictions > 1 and not known(usual(evictions))
    harm: slows
    depth: 3
    confirms: never
    about: (evict|memory)
    by_clients: load

  - failure_mode: connections exhausted
    says: "{it} has reached its limit of[ {maxclients}] client connections (maxclients), and rejects new ones[; {hoarder} opens connections and does not close them (a leak)]"
    advice: "`redis-cli[ -h {host}][ -p {port}] CLIENT LIST` shows who holds them. Raise the limit with `redis-cli[ -h {host}][ -p {port}] CONFIG SET maxclients {2 * last(maxclients):plain}`."
    holds: clients >= maxclients or rejected > 0 or (up == 0 and not running == 0 and last(clients) / last(maxclients) > 0.9)
    callers_log: "max number of clients"
    depth: 3
    about: &connections (connection|client)
    by_clients: load

  - failure_mode: connections nearly exhausted
    says: "{it} has {clients} client connections[ of its limit of {maxclients}][, against {usual(clients)} before]"
    advice: "`redis-cli[ -h {host}][ -p {port}] CLIENT LIST` shows who holds them."
    holds: clients / maxclients > 0.8 or clients > 5 * usual(clients) + 50 or alerted(clients)
    harm: risk
    explained_by: [connections exhausted]
    about: *connections
    by_clients: load

  - failure_mode: read-only
    says: "{it} is a read-only replica[ of {primary}], and refuses its clients' writes"
    advice: "If it should be the primary, run `redis-cli[ -h {host}][ -p {port}] REPLICAOF NO ONE`. Otherwise point its clients at the primary."
    holds: readonly_errors > 0 or (is_replica == 1 and usual(is_replica) == 0 and typical(is_replica) == 0)
    callers_log: "write against a read only (replica|slave)|READONLY "
    depth: 3
    about: (master|primary|read ?only)
    explained_by: [replica misconfigured, no primary]
    upstream: true

  - failure_mode: no primary
    says: "{it} has become a replica, as all the other known servers of {service} are: no primary is among them, and none takes writes"
    advice: "Choose the one with the newest data. `redis-cli[ -h {host}][ -p {port}] REPLICAOF NO ONE` makes this one the primary."
    holds: is_replica == 1 and typical(is_replica) == 0 and siblings(is_replica) == 1 and not siblings(known(is_replica)) == 0
    depth: 3
    # The new primary may be a server that nobody watches yet.
    confirms: never
    about: (master|primary|read ?only)

  - failure_mode: cannot save
    says: "{it} cannot save its data to disk, and so refuses writes (MISCONF)"
    advice: "Its log says why the snapshot fails. Free the disk, or mend the folder's permissions, and run `redis-cli[ -h {host}][ -p {port}] BGSAVE`."
    holds: misconf_errors > 0 or aof_ok == 0
    callers_log: "MISCONF"
    depth: 3
    explained_by: [disk full, file system read-only, inodes exhausted]
    about: &saving (backup|rdb|aof|save|persist)

  - failure_mode: snapshots fail
    says: "{it} cannot save its snapshot (RDB) to disk"
    advice: "Its log says why. Free the disk, or mend the folder's permissions, and run `redis-cli[ -h {host}][ -p {port}] BGSAVE`."
    holds: save_ok == 0
    own_log: "Failed opening the (temp )?RDB file|Background saving error|Can't save in background|Write error (while )?saving DB"
    confirms: corroborated
    explained_by: [disk full, file system read-only, inodes exhausted]
    about: *saving

  - failure_mode: too few replicas
    says: "{it} refuses writes, because it has fewer replicas[ ({replicas})] than min-replicas-to-write"
    advice: "Bring a replica back, or lower the setting with `redis-cli[ -h {host}][ -p {port}] CONFIG SET min-replicas-to-write 0`."
    holds: noreplicas_errors > 0
    callers_log: "NOREPLICAS|Not enough good (replicas|slaves)"
    depth: 3
    explained_by: [process stopped, process crashed, process frozen, start fails]

  # Before the next, which the primary's words in this line would fit.
  - failure_mode: primary refuses its replica
    says: "{it} has lost its replication link, because its primary refuses its password (masterauth)"
    advice: Make masterauth and masteruser of the replica fit the primary's requirepass or ACL.
    own_log: "Unable to AUTH to MASTER|(MASTER aborted replication|from (master|primary)).*(NOAUTH|WRONGPASS)"
    harm: risk
    depth: 3
    about: (replica|slave|master link|link)

  - failure_mode: authentication fails
    says: "{it} rejects its clients' password (authentication fails)"
    advice: "Its password or an ACL user was changed on one side only. `redis-cli[ -h {host}][ -p {port}] ACL LOG` shows who is refused."
    holds: auth_errors > 0.2
    callers_log: "NOAUTH|WRONGPASS|invalid username-password pair|redis.*AuthenticationError|AUTH <password> called without|Authentication required"
    of_one_client: true
    confirms: corroborated
    depth: 3

  - failure_mode: permission denied
    says: "{it} denies its clients a command or a key: their ACL user has no permission"
    advice: "`redis-cli[ -h {host}][ -p {port}] ACL LOG` shows what was denied, and to whom."
    holds: noperm_errors > 0.2
    callers_log: "NOPERM|has no permissions to"
    of_one_client: true
    confirms: corroborated
    depth: 3

  - failure_mode: wrong key type
    says: "{it} has a key of the wrong type for the command that its clients send (WRONGTYPE)"
    advice: "Something has overwritten the key. `redis-cli[ -h {host}][ -p {port}] TYPE KEY` shows what it holds now."
    holds: wrongtype_errors > 0.2
    callers_log: "WRONGTYPE|holding the wrong kind of value"
    depth: 3
    by_clients: statements

  - failure_mode: commands fail
    says: "{it} fails its clients' commands[: {cmd}, {failed_calls}]"
    holds: failed_calls > 0.5 and not failed_calls < 3 * usual(failed_calls)
    depth: 1
    confirms: never
    callers_log: 'redis\.exceptions\.\w*(Response|ExecAbort)Error|JedisDataException|RedisCommandExecutionException|ReplyError: '
    last_resort: true
    by_clients: statements

  - failure_mode: bad value
    says: "{it} holds a value that its clients' command cannot work on"
    callers_log: "value is not (an integer|a valid float)|increment or decrement would overflow"
    by_clients: statements

  - failure_mode: unknown command
    says: "{it} does not know a command or a script that its clients send"
    holds: noscript_errors > 1
    callers_log: "NOSCRIPT|ERR unknown command|ResponseError: unknown command"
    of_one_client: true
    confirms: corroborated

  - failure_mode: blocked by a script
    says: "{it} is busy with a Lua script that does not end, and blocks every other command"
    advice: "End it with `redis-cli[ -h {host}][ -p {port}] SCRIPT KILL`."
    holds: busy_errors > 0
    callers_log: "BUSY (Redis|Valkey) is busy"
    own_log: "Slow script detected"
    depth: 3
    by_clients: statements

  - failure_mode: slow commands
    says: "{it} spends {command_time} of its time in the slow command {cmd}, which blocks all others"
    advice: "`redis-cli[ -h {host}][ -p {port}] SLOWLOG GET 10` shows the commands, and who sent them."
    holds: command_time > 0.2
    harm: slows
    depth: 3
    about: (slow|latenc|cpu)
    by_clients: statements

  - failure_mode: too busy to answer
    says: "{it} is too busy to answer in time: it uses {tree_cpu}, as when a slow command such as KEYS, or a script, blocks all others"
    advice: "`redis-cli[ -h {host}][ -p {port}] SLOWLOG GET 10` shows the commands, and who sent them."
    holds: tree_cpu > 0.5 and (scrape_hangs == 1 or (up == 0 and scrape_time > 0.9)) and not loading == 1
    # It does not answer, so its slow log could not be read.
    confirms: never
    explained_by: [slow commands, blocked by a script]
    about: (down|up\b|slow|latenc|cpu)
    by_clients: statements

  - failure_mode: clients paused
    says: "{it} keeps[ {blocked_clients}] clients blocked and waiting, as under CLIENT PAUSE"
    advice: "`redis-cli[ -h {host}][ -p {port}] CLIENT LIST` shows what they wait for, and `redis-cli[ -h {host}][ -p {port}] CLIENT UNPAUSE` ends a pause."
    holds: paused == 1 or (not paused == 0 and blocked_clients > 0 and typical(blocked_clients) == 0 and usual(commands) > 0)
    confirms: corroborated
    about: block

  - failure_mode: loading data
    says: "{it} is loading its data from disk, and refuses commands until it has finished"
    holds: loading == 1
    callers_log: "(Redis|Valkey) is loading the dataset|BusyLoadingError"
    depth: 3

  - failure_mode: keys lost
    says: "{it} has had its keys wiped: a client ran FLUSHDB or FLUSHALL[, and {keys} keys are left]"
    advice: Find the client, and take that right away from it with `ACL SETUSER NAME -flushdb -flushall`.
    holds: flushes > typical(flushes)
    harm: slows
    confirms: corroborated
    about: (keys|hit|miss)

  - failure_mode: keys lost
    says: "{it} has lost its data, as by a flush or a restart: it holds {keys} keys, against {typical(keys)} before"
    holds: typical(keys) > 100 and keys < 0.2 * typical(keys)
    harm: slows
    confirms: corroborated
    about: (keys|hit|miss)

  - failure_mode: cache misses
    says: "{it} misses {miss_share} of its look-ups, against {usual(miss_share)} before"
    holds: miss_share > usual(miss_share) + 0.4
    harm: risk
    explained_by: [keys lost, keys evicted, keys expire early]
    # Why the keys are not there is still to be found.
    confirms: never
    about: (hit|miss)

  - failure_mode: replication broken
    says: "{it} has lost the replication link to its primary[ at {primary}]"
    advice: See whether the primary is up, and whether masterauth still fits. The replica's log says which.
    holds: link_to_primary == 0
    quotes: true
    own_log: "Error condition on socket for SYNC|MASTER aborted replication|Unable to connect to MASTER"
    harm: risk
    explained_by: [primary refuses its replica, client buffers overflow, service down, process stopped, process crashed, process not running, process frozen, start fails, read-only]
    about: &replication (replica|slave|master link|link)

  - failure_mode: primary unreachable
    says: "{it} refuses reads, because it has lost its primary (MASTERDOWN)"
    callers_log: "MASTERDOWN"
    explained_by: &primary_gone [primary refuses its replica, service down, process stopped, process crashed, process not running, process frozen, start fails, read-only]

  - failure_mode: replica lost
    says: "{it} has lost a replica: {replicas} are connected, against {typical(replicas)} before"
    holds: replicas < typical(replicas)
    harm: risk
    confirms: never
    explained_by: [replication broken, client buffers overflow, primary refuses its replica, two primaries, service down, process stopped, process crashed, process not running, process frozen]
    about: *replication

  - failure_mode: two primaries
    says: "{it} was a replica and has been promoted, while its former primary still takes writes"
    advice: Decide which of the two keeps its data, and make the other its replica with `REPLICAOF HOST PORT`.
    holds: is_replica == 0 and typical(is_replica) == 1 and siblings(is_replica) == 0
    harm: risk
    # In a cluster, the other primaries may be those of other shards.
    confirms: never
    depth: 3
    about: *replication

  - failure_mode: cluster down
    says: "The cluster of {it} is down: some of its hash slots are not served"
    advice: "`redis-cli[ -h {host}][ -p {port}] CLUSTER NODES` shows which primary has failed."
    holds: cluster_ok == 0
    callers_log: "CLUSTERDOWN"
    explained_by: *primary_gone
    about: cluster

  - failure_mode: configuration does not load
    says: "{it} cannot start, because its configuration is invalid"
    advice: A restart fails in the same way. Mend the line that its log names.
    own_log: "FATAL CONFIG FILE ERROR|Bad directive or wrong number of arguments|Fatal error, can't open config file"
    once: true
    depth: 3
    quotes: true

  - failure_mode: data file corrupt
    says: "{it} cannot start, because its data file is corrupt"
    advice: Copy the file, and then try `redis-check-aof --fix FILE` or `redis-check-rdb FILE`.
    own_log: "Bad file format reading the append only file|Wrong signature trying to load DB|Short read or OOM loading DB|Wrong RDB checksum"
    once: true
    depth: 3

  - failure_mode: memory fragmented
    says: "{it} takes {fragmentation} times the {used_memory} that its data needs"
    holds: fragmentation > 2 and used_memory > 200e6
    harm: risk
    about: fragment

  - failure_mode: protected mode
    says: "{it} runs in protected mode, and turns away every client that is not on its own machine"
    advice: Give it a password, or turn protected-mode off.
    callers_log: "running in protected mode"
    depth: 3

  - failure_mode: database unavailable
    says: "{it} does not have the database number that its client selects"
    callers_log: "DB index is out of range"
    of_one_client: true
    depth: 3

  - failure_mode: client buffers overflow
    says: "{it} closes the connections of clients that pass its buffer limit (client-output-buffer-limit or client-query-buffer-limit)"
    own_log: "overcoming of output buffer limits|reached max query buffer length|Evicting client"
    by_clients: statements
    depth: 3

  - failure_mode: keys never expire
    says: "{it} is filling with keys that have no TTL and never expire: {lasting_keys} of its {keys}, against {usual(lasting_keys)} before[; it uses {used_memory}][ of {maxmemory + 0 / maxmemory:bytes}]"
    advice: "`redis-cli[ -h {host}][ -p {port}] --scan` shows their names. Have the client that writes them set an expiry."
    holds: lasting_keys > 2 * usual(lasting_keys) + 300 and lasting_keys > keys / 2 and used_memory > 1.2 * usual(used_memory) and not (evictions > 0 or oom_errors > 0 or used_memory / maxmemory > 0.98 and maxmemory > 0)
    harm: risk
    confirms: never
    depth: 3
    about: (memory|mem\b|keys|ttl|expir)
    by_clients: statements

  - failure_mode: values grow
    says: "{it} has grown from {usual(used_memory)} to {used_memory} with hardly more keys ({keys}): a few big keys hold it, such as a list, a set or a hash that grows without bound"
    advice: "`redis-cli[ -h {host}][ -p {port}] --bigkeys` shows what fills it."
    holds: used_memory > 1.5 * usual(used_memory) + 4e6 and keys < 1.3 * typical(keys) + 50 and not (client_memory > used_memory / 4 or script_memory > used_memory / 4 or evictions > 0 or oom_errors > 0 or used_memory / maxmemory > 0.98 and maxmemory > 0)
    harm: risk
    confirms: never
    depth: 3
    about: *memory
    by_clients: statements

  - failure_mode: keys expire early
    says: "The keys of {it} expire too soon: {expiries:count} a second, against {usual(expiries):count} before[, and their TTL is {time_to_live}, down from {typical(time_to_live)}]"
    advice: "Compare the TTL that its clients set with the last good one, and mind its unit."
    holds: expiries > 5 * typical(expiries) + 0.5
    harm: risk
    confirms: never
    depth: 3
    about: (expir|ttl|keys|hit|miss)
    by_clients: statements

  - failure_mode: connection churn
    says: "{it} gets {new_connections:count} new connections a second, against {typical(new_connections):count} before: a client connects anew for each request, and does not reuse or pool its connections (churn)"
    holds: new_connections > 3 * typical(new_connections) + 2
    harm: risk
    confirms: never
    about: (connections? (received|opened|total|rate)|churn|sessions|global status connections)
    by_clients: statements
    explained_by: [traffic surge, authentication fails, connections exhausted]

  - failure_mode: commands surge
    says: "{it} gets {calls:count} {cmd} commands a second[, against {typical(commands):count} commands in all before]: a client polls, retries or loops"
    holds: calls > 4 * typical(commands) + 20
    harm: risk
    confirms: never
    about: (command|ops|cpu)
    by_clients: statements
    explained_by: [traffic surge]

  - failure_mode: large replies
    says: "{it} sends {sent} a second, against {usual(sent)} before, for about as many commands: its clients read large values (big keys)"
    holds: sent > 10 * typical(sent) + 1e6 and commands < 2 * typical(commands) + 10
    harm: risk
    confirms: never
    about: (net|bytes|bandwidth|output)
    by_clients: statements

  - failure_mode: replica resyncs in a loop
    says: "{it} has sent its replicas all its data {full_resyncs - typical(full_resyncs):count} times: they need a full resync again and again"
    advice: "Compare repl-backlog-size, repl-timeout and the replicas' client-output-buffer-limit with the rate of writes."
    holds: full_resyncs > typical(full_resyncs) + 2
    harm: risk
    confirms: never
    about: (replica|slave|sync)
    explained_by: [client buffers overflow, crash loop]

  - failure_mode: script cache fills memory
    says: "The cache of Lua scripts of {it} has grown to {script_memory}[, with a memory limit (maxmemory) of {maxmemory + 0 / maxmemory:bytes}]: a client loads a new script for each call, and none is ever evicted"
    advice: "Free it with `redis-cli[ -h {host}][ -p {port}] SCRIPT FLUSH`, and have the client pass its values as arguments."
    holds: script_memory > used_memory / 2 and script_memory > 5e6
    depth: 3
    about: *memory
    by_clients: statements
