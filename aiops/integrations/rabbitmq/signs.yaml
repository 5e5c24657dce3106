# RabbitMQ: its own Prometheus plugin, rabbitmq_exporter, its log and AMQP's reply codes.
recognised_by:
  metrics: [rabbitmq_build_info, rabbitmq_up]
  programs: '(?i)rabbit'
  ports: [5672]
  clients: '(?i)pika|amqp|kombu|rabbit'
tier: backend
exporter: [rabbitmq_up]
settings: ['rabbitmq_(resident_memory_limit_bytes|disk_space_available_limit_bytes)']
figures:
  memory_alarm: [rabbitmq_alarms_memory_used_watermark, rabbitmq_node_mem_alarm]
  broker_memory: {query: [rabbitmq_process_resident_memory_bytes, rabbitmq_node_mem_used], unit: bytes, means: saturation}
  watermark: {query: [rabbitmq_resident_memory_limit_bytes, rabbitmq_node_mem_limit], unit: bytes}
  disk_alarm: [rabbitmq_alarms_free_disk_space_watermark, rabbitmq_node_disk_free_alarm]
  space: {query: [rabbitmq_disk_space_available_bytes, rabbitmq_node_disk_free], unit: bytes}
  space_limit: {query: [rabbitmq_disk_space_available_limit_bytes, rabbitmq_node_disk_free_limit], unit: bytes}
  open_files: [rabbitmq_process_open_fds, rabbitmq_fd_used]
  file_limit: [rabbitmq_process_max_fds, rabbitmq_fd_available]
  ready: {query: sum(rabbitmq_queue_messages_ready), by: queue}
  unacknowledged: {query: [sum(rabbitmq_queue_messages_unacked), sum(rabbitmq_queue_messages_unacknowledged)], by: queue}
  acknowledged: {query: 'sum(rate(rabbitmq_global_messages_acknowledged_total[rate]))', unit: per_second}
  published: {query: 'sum(rate(rabbitmq_global_messages_received_total[rate]))', unit: per_second}
  redelivered:
    query:
      - sum(rate(rabbitmq_global_messages_redelivered_total[rate]))
      - sum(rate(rabbitmq_queue_messages_redelivered_total[rate]))
    unit: per_second
  overflowed: {query: 'sum(rate(rabbitmq_global_messages_dead_lettered_maxlen_total[rate]))', unit: per_second}
  expired: {query: 'sum(rate(rabbitmq_global_messages_dead_lettered_expired_total[rate]))', unit: per_second}
  given_up:
    query: >-
      sum(rate(rabbitmq_global_messages_dead_lettered_rejected_total[rate]))
      + (sum(rate(rabbitmq_global_messages_dead_lettered_delivery_limit_total[rate])) or 0 * sum(rabbitmq_connections))
    unit: per_second
  failed_logins: {query: 'sum(rate(rabbitmq_auth_attempts_failed_total[rate]))', unit: per_second}
  consumers: {query: sum(rabbitmq_queue_consumers), by: queue}
  unroutable:
    query: >-
      sum(rate(rabbitmq_global_messages_unroutable_dropped_total[rate]))
      + sum(rate(rabbitmq_global_messages_unroutable_returned_total[rate]))
    unit: per_second
  connections: rabbitmq_connections
  channels: rabbitmq_channels
  cut_off: [rabbitmq_unreachable_cluster_peers_count, rabbitmq_partitions]
  started_at: {query: 'timestamp(rabbitmq_erlang_uptime_seconds) - rabbitmq_erlang_uptime_seconds', unit: time}
  new_connections: {query: 'rate(rabbitmq_connections_opened_total[rate])', unit: per_second}
  new_channels: {query: 'rate(rabbitmq_channels_opened_total[rate])', unit: per_second}
  queues: rabbitmq_queues
  queued_bytes: {query: sum(rabbitmq_queue_messages_bytes), unit: bytes, by: queue}
  empty_gets: {query: 'sum(rate(rabbitmq_global_messages_get_empty_total[rate]))', unit: per_second}
  uncommitted: sum(rabbitmq_channel_messages_uncommitted) + sum(rabbitmq_channel_acks_uncommitted)
  prefetch: max(rabbitmq_consumer_prefetch)

when_well: "{it}[ has {ready} messages waiting][, and {connections} connections]"

signs:
  - failure_mode: memory alarm
    says: "{it} has raised its memory alarm and blocks all publishers[: it uses {broker_memory}, and its high watermark is {watermark}]"
    advice: Let the consumers catch up, or raise the limit with `rabbitmqctl set_vm_memory_high_watermark 0.6`.
    holds: memory_alarm > 0 or broker_memory > watermark
    own_log: "memory resource limit alarm set"
    callers_log: "(?i)blocked.*low on memory"
    unless: memory_alarm == 0
    once: true
    depth: 3
    about: (memory|alarm)

  - failure_mode: disk alarm
    says: "{it} has raised its disk alarm and blocks all publishers[: {space} of disk space is free, and its limit is {space_limit}]"
    advice: Free space. If the limit is too high for that disk, `rabbitmqctl set_disk_free_limit 50MB` sets RabbitMQ's default.
    holds: disk_alarm > 0 or space < space_limit
    own_log: "disk resource limit alarm set"
    callers_log: "(?i)blocked.*low on disk"
    unless: disk_alarm == 0
    once: true
    depth: 3
    explained_by: [disk full]
    about: (disk|alarm)

  - failure_mode: in maintenance mode
    says: "{it} is in maintenance mode: it was drained, has closed its listeners, and accepts no clients"
    advice: Once the work on it is done, `rabbitmq-upgrade revive`[ on {host}] lets clients in again.
    own_log: 'being put into maintenance \(drain\) mode|Suspended all listeners'
    callers_log: "(?i)CONNECTION_FORCED.*maintenance mode"
    unless: connections > 0
    once: true
    depth: 3

  - failure_mode: publishers blocked
    says: "{it} blocks its publishers, as it does under a memory or disk alarm"
    callers_log: "ConnectionBlockedTimeout|Blocked connection timeout"
    confirms: never

  - failure_mode: no consumers
    says: "{it} has no consumer[ on the queue {queue}], and {ready} messages wait in a growing backlog"
    advice: Start the service that consumes it.
    holds: consumers == 0 and ready > 0 and (typical(consumers) > 0 or ready > 2 * usual(ready) + 20)
    harm: risk
    upstream: true
    explained_by: [service down, process stopped, process crashed, process not running, process frozen, start fails, crash loop, authentication fails, heartbeats missed, acknowledgement too late, messages dead-lettered, queue leak, consumer polls]
    about: &queues (queue|consumer|message|backlog)
    confirms: never
    by_clients: statements

  - failure_mode: consumer on a new queue
    says: "{it} now has a consumer on another queue, {queue}, which had none before"
    advice: Compare the queue that the consumer reads with the one that its publishers fill.
    holds: consumers > 0 and typical(consumers > 0) == 0 and typical(connections > 0) == 1
    harm: change

  - failure_mode: consumer added
    says: "{it} has another consumer[ on the queue {queue}]: {consumers}, against {typical(consumers)} before"
    advice: "`rabbitmqctl list_consumers` names them."
    holds: consumers > typical(consumers) and typical(consumers) > 0
    harm: change

  - failure_mode: queue backlog
    says: "{it} has a backlog of {ready} messages[ in the queue {queue}], against {usual(ready)} before: its {consumers} consumers do not keep up"
    advice: See whether the consumers are slow or stuck, and add more.
    holds: consumers > 0 and (ready > 2 * usual(ready) + 10 or alerted(ready))
    confirms: never
    harm: risk
    upstream: true
    explained_by: [process frozen, messages unacknowledged, messages redelivered, messages dead-lettered, flood of messages, heartbeats missed]
    about: *queues

  - failure_mode: flood of messages
    says: "{it} is flooded by its publishers: they send up to {recent(published)}, against {typical(published)} before, and {ready} messages wait[ in the queue {queue}]"
    advice: "`rabbitmqctl list_connections peer_host recv_oct` shows who sends them. Slow that one down, or add consumers."
    holds: consumers > 0 and ready > 2 * usual(ready) + 10 and recent(published) > 3 * typical(published) + 10
    harm: risk
    depth: 3
    explained_by: [traffic surge]
    about: *queues
    confirms: never

  - failure_mode: messages unacknowledged
    says: "{it} has {unacknowledged} messages[ in the queue {queue}] that consumers took and have not acknowledged"
    advice: The consumers are stuck. `rabbitmqctl list_consumers` names them.
    holds: >-
      unacknowledged > 3 * usual(unacknowledged) + 40
      or (unacknowledged > 0 and ready + unacknowledged > usual(ready + unacknowledged) + 5 and acknowledged == 0)
    harm: risk
    upstream: true
    explained_by: [process frozen, messages redelivered, transaction never committed]
    about: *queues
    confirms: never
    by_clients: statements

  - failure_mode: messages redelivered
    says: "{it} redelivers {redelivered:count} messages a second: a consumer rejects and requeues them, or dies on them, in a loop"
    advice: The consumer's log says why. A dead-letter exchange or a delivery limit ends such a loop.
    holds: redelivered > 3 * usual(redelivered) + 0.5 and not redelivered < acknowledged
    harm: risk
    depth: 3
    explained_by: [heartbeats missed, acknowledgement too late]
    about: *queues
    confirms: never
    by_clients: statements

  - failure_mode: messages dead-lettered
    says: "{it} dead-letters {given_up:count} messages a second, which a consumer rejects"
    advice: The consumer's log says why. They are lost, unless the queue has a dead-letter exchange.
    holds: given_up > 3 * usual(given_up) + 0.2
    harm: risk
    depth: 3
    about: *queues
    confirms: never
    by_clients: statements

  - failure_mode: heartbeats missed
    says: "{it} closes the connection of a client that has missed its heartbeats, as when a consumer blocks for too long"
    advice: Have the client do its long work beside its connection's thread, or give it a longer heartbeat.
    own_log: "missed heartbeats from client"
    once: true
    harm: risk
    depth: 3
    confirms: never
    by_clients: statements

  - failure_mode: acknowledgement too late
    says: "{it} closes the channel of a consumer that has not acknowledged a message within its consumer_timeout"
    own_log: "delivery acknowledgement on channel \\d+ timed out"
    once: true
    harm: risk
    depth: 3
    confirms: never
    by_clients: statements

  - failure_mode: messages dropped
    says: "{it} drops {overflowed:count} messages a second, because a queue has reached its length limit (max-length)"
    holds: overflowed > 3 * usual(overflowed) + 0.2
    harm: risk
    about: *queues

  - failure_mode: messages expire
    says: "{it} drops {expired:count} messages a second, whose time to live (TTL) ends before they are consumed"
    holds: expired > 3 * usual(expired) + 0.2
    harm: risk
    about: *queues
    confirms: never

  - failure_mode: messages unroutable
    says: "{it} drops unroutable messages[ ({unroutable})]: a queue or a binding is missing"
    advice: "`rabbitmqctl list_bindings` shows what is bound."
    holds: unroutable > 3 * usual(unroutable) + 0.2
    callers_log: "UnroutableError|NO_ROUTE|NOT_FOUND - no (queue|exchange)"
    about: (unrout|message)
    by_clients: statements

  - failure_mode: messages rejected
    says: "{it} rejects messages: a queue has reached its length limit"
    callers_log: "NackError|message\\(s\\) NACKed"
    explained_by: [process stopped, process crashed, process frozen, start fails]
    upstream: true

  # These two come before a refused login, as which a client reports them.
  - failure_mode: virtual host missing
    says: "A client of {it} asks for the virtual host {vhost}, which does not exist"
    advice: "Compare the client's address with `rabbitmqctl list_vhosts`."
    callers_log: 'NOT_ALLOWED - vhost (?P<vhost>\S+) not found'
    of_one_client: true
    depth: 3

  - failure_mode: connections exhausted
    says: "{it} has reached a limit of connections or channels[; {hoarder} opens connections and does not close them (a leak)]"
    callers_log: "connection limit .*is reached|reached the maximum allowed (user|node) limit|NoFreeChannels"
    depth: 3
    by_clients: load

  - failure_mode: authentication fails
    says: "{it} refuses its client's login, or its access to a virtual host or a queue (authentication or permission)"
    advice: "`rabbitmqctl list_users` and `rabbitmqctl list_permissions` show what is allowed."
    holds: failed_logins > 3 * usual(failed_logins) + 0.2
    confirms: corroborated
    callers_log: "ACCESS_REFUSED|ProbableAuthenticationError|ProbableAccessDeniedError|PLAIN login refused|NOT_ALLOWED - (access to )?vhost"
    of_one_client: true
    depth: 3

  - failure_mode: message too large
    says: "{it} refuses a message of {bytes_sent} bytes, which is larger than its max_message_size of {bytes_allowed}"
    advice: Send smaller ones, or raise max_message_size in its configuration.
    callers_log: 'message size (?P<bytes_sent>\d+) is larger than (configured )?max size (?P<bytes_allowed>\d+)'
    depth: 3
    by_clients: statements

  - failure_mode: declarations differ
    says: "{it} refuses a declaration or an acknowledgement of its client (PRECONDITION_FAILED)"
    callers_log: "PRECONDITION_FAILED"
    of_one_client: true

  - failure_mode: connection leak
    says: "{it} has {connections} connections and {channels} channels, against {usual(connections)} and {usual(channels)} before"
    holds: connections > 5 * usual(connections) + 100 or channels > 5 * usual(channels) + 500 or alerted(connections) or alerted(channels)
    harm: risk
    about: (connection|channel)
    by_clients: load

  - failure_mode: cluster partitioned
    says: "{it} cannot reach[ {cut_off} of] its cluster's other nodes"
    advice: "`rabbitmqctl cluster_status` shows which."
    holds: cut_off > 0
    own_log: "running_partitioned_network"
    about: (partition|cluster|node)

  - failure_mode: connection churn
    says: "{it} gets {new_connections:count} new connections a second, against {typical(new_connections):count} before: a client connects anew for each request, and does not reuse or pool its connections (churn)"
    holds: new_connections > 3 * typical(new_connections) + 1
    harm: risk
    confirms: never
    about: (connections? (received|opened|total|rate)|churn|sessions|global status connections)
    by_clients: statements
    explained_by: [traffic surge, authentication fails, connections exhausted]

  - failure_mode: channel churn
    says: "{it} gets {new_channels:count} new channels a second, against {typical(new_channels):count} before: a client opens one for each message, or loses each to an error"
    holds: new_channels > 3 * typical(new_channels) + 1 and new_channels > 2 * new_connections
    harm: risk
    confirms: never
    about: (churn|channels opened)
    by_clients: statements
    explained_by: [connection leak, declarations differ, authentication fails, messages unroutable]

  - failure_mode: queue leak
    says: "{it} has {queues} queues, against {usual(queues)} before: a client declares new queues and never deletes them (a leak)"
    holds: queues > 2 * typical(queues) + 10
    harm: risk
    confirms: never
    depth: 3
    about: (queues|backlog|messages|memory)
    by_clients: statements

  - failure_mode: queue deleted
    says: "{it} has {queues} queues, against {typical(queues)} before: one was deleted, or has expired"
    holds: queues < typical(queues)
    harm: change
    about: queues

  - failure_mode: large messages
    says: "The messages[ in the queue {queue}] of {it} are large: {queued_bytes / (ready + unacknowledged):bytes} each, and {queued_bytes} in all"
    holds: queued_bytes > 2e6 and ready + unacknowledged > 0 and queued_bytes / (ready + unacknowledged) > 1e5 and not typical(queued_bytes) > queued_bytes / 5
    harm: risk
    confirms: never
    depth: 3
    about: (bytes|size|large|memory)
    by_clients: statements
    fills_disk: true

  - failure_mode: consumer polls
    says: "A client of {it} polls an empty queue {empty_gets:count} times a second with basic.get, in place of consuming"
    holds: empty_gets > 3 * typical(empty_gets) + 2
    harm: risk
    confirms: never
    about: (get|poll|consumer)
    by_clients: statements

  - failure_mode: transaction never committed
    says: "{it} holds {uncommitted} messages or acknowledgements in a transaction that its client never commits"
    holds: uncommitted > 3 * typical(uncommitted) + 4
    harm: risk
    confirms: never
    depth: 3
    about: (commit|backlog|messages|unack)
    by_clients: statements

  - failure_mode: publishers stopped
    says: "{it} gets no messages any more, against {typical(published):count} a second before: its publishers have stopped"
    holds: published == 0 and usual(published) > 0.5
    harm: risk
    confirms: never
    about: (publish|received)
    upstream: true
    explained_by: [memory alarm, disk alarm, in maintenance mode, not listening, authentication fails, service down, requests fail, no traffic]

  - failure_mode: prefetch changed
    says: "A consumer of {it} now has a prefetch of {prefetch}, against {typical(prefetch)} before (0 is unlimited)"
    holds: prefetch != typical(prefetch) and consumers > 0 and typical(consumers) > 0
    harm: change
    about: prefetch
