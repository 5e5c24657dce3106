# Any service that is instrumented with a client library, and what any program writes in its log.
everywhere: instrumented
recognised_by:
  programs: '^(gunicorn|uwsgi|uvicorn|python[\d.]*|java|node|ruby|puma|php-fpm.*|dotnet)$'
settings: ['process_(max_fds)']
families:
  # Counters of requests served, with the HTTP status in a label.
  served:
    - 'flask_http_request_total|django_http_responses_total_by_status_total'
    - 'http_server_requests_seconds_count|http_server_request_duration_seconds_count'
    - 'http_server_duration_(?:milli)?seconds_count'
    - '(?:\w+_)?(?:requests?|responses?)(?:_count)?_total'
    - '(?:\w+_)?requests?_(?:duration|latency)(?:_seconds)?_count'
    - '(?:\w+_)?requests?_seconds_count|tomcat_requestcount_total'
    - &not_served '!^(promhttp|prometheus|alertmanager|haproxy|nginx|redis|rabbitmq|memcached|mysql|pg|node|nodejs|go|net)_|client|outbound|outgoing|upstream|django_http_(ajax|requests_(before|body|unknown)|responses_(before|body|streaming))'
  # Those that count their errors apart.
  counted: ['(\w+)_requests_total', '!^(promhttp|prometheus|alertmanager|haproxy|nginx|redis|nodejs)|client|outbound|outgoing|upstream']
  timed:
    - '(flask_http_request_duration_seconds|http_server_requests_seconds|http_server_request_duration_seconds|django_http_requests_latency_seconds_by_view_method|grpc_server_handling_seconds)_sum'
    - '((?:\w+_)?(?:requests?|responses?|http)_(?:duration_|latency_|time_|processing_)?seconds|(?:\w+_)?request_latency)_sum'
    - *not_served
  # Micrometer's "active" timers are gauges of the calls that have not ended.
  sent: ['((?:\w+_)?(?:client|outbound|outgoing)_\w*seconds)_sum', '!_active_seconds']
  busy:
    - '(?:\w+_)?(?:requests?_in_?(?:progress|flight)|in_?(?:progress|flight)_requests|active_requests)'
    - '(?:http_server_requests_active|jetty_server_dispatches_open)_seconds_(?:active_|g)?count'
    - '!^(promhttp|nodejs)_|client|outbound|outgoing'
figures:
  requests:
    query:
      - sum(rate($served[rate]))
      - sum(rate(grpc_server_handled_total[rate]))
    unit: per_second
    means: traffic
  error_share:
    query:
      - >-
        (sum(rate($served{status=~"5.."}[rate]) or rate($served{code=~"5.."}[rate])
        or rate($served{status_code=~"5.."}[rate]) or rate($served{http_status=~"5.."}[rate])
        or rate($served{http_status_code=~"5.."}[rate])
        or rate($served{http_response_status_code=~"5.."}[rate]))
        or 0 * sum($served{status=~"[1-5].."} or $served{code=~"[1-5].."} or $served{status_code=~"[1-5].."}
        or $served{http_status=~"[1-5].."} or $served{http_status_code=~"[1-5].."}
        or $served{http_response_status_code=~"[1-5].."})) / sum(rate($served[rate]))
      - sum(rate($counted_request_errors_total[rate])) / sum(rate($counted_requests_total[rate]))
      - sum(rate($counted_requests_failed_total[rate])) / sum(rate($counted_requests_total[rate]))
      - sum(rate($counted_errors_total[rate])) / sum(rate($counted_requests_total[rate]))
      - >-
        sum(rate(grpc_server_handled_total{grpc_code=~"Unknown|Internal|Unavailable|DeadlineExceeded|DataLoss"}[rate]))
        / sum(rate(grpc_server_handled_total[rate]))
      # Tomcat's own count, by Micrometer and by jmx_exporter. It has the 4xx in it, so it comes last.
      - sum(rate(tomcat_global_error_total[rate])) / sum(rate(tomcat_global_request_seconds_count[rate]))
      - sum(rate(tomcat_errorcount_total[rate])) / sum(rate(tomcat_requestcount_total[rate]))
    unit: share
    means: errors
  refused_share:
    query: >-
      (sum(rate($served{status=~"4.."}[rate]) or rate($served{code=~"4.."}[rate])
      or rate($served{status_code=~"4.."}[rate]) or rate($served{http_status_code=~"4.."}[rate])
      or rate($served{http_response_status_code=~"4.."}[rate]))
      or 0 * sum(rate($served[rate]))) / sum(rate($served[rate]))
    unit: share
  latency:
    query:
      - sum(rate($timed_sum[rate])) / sum(rate($timed_count[rate]))
      - >-
        sum(rate(http_server_duration_milliseconds_sum[rate]))
        / sum(rate(http_server_duration_milliseconds_count[rate])) / 1000
      - sum(rate(tomcat_processingtime_total[rate])) / sum(rate(tomcat_requestcount_total[rate])) / 1000
    unit: seconds
    means: latency
  client_latency:
    query: sum(rate($sent_sum[rate])) / sum(rate($sent_count[rate]))
    unit: seconds
    means: waiting
  exceptions: {query: 'sum(rate(django_http_exceptions_total_by_type_total[rate]))', unit: per_second, by: type}
  in_progress: sum($busy)
  cpu:
    query:
      - rate(process_cpu_seconds_total[rate])
      - rate(jvm_cpu_time_seconds_total[rate])
      - rate(process_cpu_time_ns_total[rate]) / 1000000000
      # An older Micrometer gives only a share of all the cores.
      - process_cpu_usage * system_cpu_count
    unit: cores
    means: saturation
  memory: {query: process_resident_memory_bytes, unit: bytes, means: saturation}
  open_files: [process_open_fds, process_files_open_files]
  file_limit: [process_max_fds, process_files_max_files]
  threads: [go_goroutines, jvm_threads_live_threads, jvm_threads_current, sum(jvm_thread_count), process_threads]
  started_at: {query: process_start_time_seconds, unit: time}
  heap:
    query:
      - sum(jvm_memory_used_bytes{area="heap"})
      - sum(jvm_memory_bytes_used{area="heap"})
      - sum(jvm_memory_used_bytes{jvm_memory_type="heap"})
    unit: bytes
  heap_limit:
    query:
      - sum(jvm_memory_max_bytes{area="heap"} > 0)
      - sum(jvm_memory_bytes_max{area="heap"} > 0)
      - sum(jvm_memory_limit_bytes{jvm_memory_type="heap"})
    unit: bytes
  # Pauses. The cycles of ZGC and Shenandoah run beside the program, and often while it is well.
  gc_share:
    query:
      - sum(rate(jvm_gc_pause_seconds_sum[rate]))
      - sum(rate(jvm_gc_collection_seconds_sum{gc!~".* Cycles"}[rate]))
      - sum(rate(jvm_gc_duration_seconds_sum{jvm_gc_name!~".* Cycles"}[rate]))
      - sum(rate(nodejs_gc_duration_seconds_sum[rate]))
      - rate(go_gc_duration_seconds_sum[rate])
    unit: share
  gc_cycles:
    query:
      - sum(rate(jvm_gc_concurrent_phase_time_seconds_sum[rate]))
      - sum(rate(jvm_gc_collection_seconds_sum{gc=~".* Cycles"}[rate]))
      - sum(rate(jvm_gc_duration_seconds_sum{jvm_gc_name=~".* Cycles"}[rate]))
    unit: share
  # Python does not time its collections. A full one visits every object.
  full_collections: {query: 'rate(python_gc_collections_total{generation="2"}[rate])', unit: per_second}
  deadlocked_threads: [jvm_threads_deadlocked, jvm_threads_deadlocked_threads]
  blocked_threads:
    - jvm_threads_states_threads{state="blocked"}
    - jvm_threads_state{state="BLOCKED"}
    # OpenTelemetry has no series for a state that no thread is in.
    - sum(jvm_thread_count{jvm_thread_state="blocked"}) or 0 * sum(jvm_thread_count)
  loop_lag: {query: [nodejs_eventloop_lag_p99_seconds, nodejs_eventloop_lag_seconds], unit: seconds}
  pool_waiting:
    - sum(hikaricp_connections_pending)
    - sum(hikaricp_pending_threads)
    - sum(db_client_connection_pending_requests)
    - sum(db_client_connections_pending_requests)
    - sum(rate(go_sql_wait_count_total[rate]))
  pool_limit:
    - sum(hikaricp_connections_max)
    - sum(hikaricp_max_connections)
    - sum(db_client_connection_max)
    - sum(db_client_connections_max)
    - sum(go_sql_max_open_connections)
  # Each of Tomcat's connectors has a pool of its own.
  workers_busy:
    query: [tomcat_threads_busy_threads, tomcat_threadpool_currentthreadsbusy, jetty_threads_busy]
    by: [name, port]
  # With virtual threads, Tomcat gives -1 for both.
  worker_limit:
    query: [tomcat_threads_config_max_threads > 0, tomcat_threadpool_maxthreads > 0, jetty_threads_config_max]
    by: [name, port]
  awaiting_workers: {query: jetty_threads_jobs, by: [name, port]}
  open_breakers: {query: 'resilience4j_circuitbreaker_state{state=~"open|forced_open"}', by: name}
  # From what changed.
  released_at: {unit: time}
  went_back_at: {unit: time}
  left_behind_at: {unit: time}
  setting_changed_at: {unit: time}
  settings_changed_at: {unit: time}
  flipped_at: {unit: time}

words: [pid, deploy, release, previous_release, own_release, siblings_release, setting, gauge, old, new, changed, when, difference, points_at]
when_well: "{it}[ serves {requests:count} requests a second][ in {latency}][, and fails {error_share}]"

signs:
  - failure_mode: requests fail
    says: "{it} fails {error_share} of its requests"
    advice: Its log should have the error.
    holds: error_share > 0.03 and not error_share < 2 * usual(error_share)
    harm: symptom
    about: (error|5xx|5 ?xx|fail|availab|success|burn|slo\b|500)

  - failure_mode: requests refused
    says: "{it} answers {refused_share} of its requests with a 4xx status[, against {usual(refused_share)} before]"
    holds: refused_share > 0.1 and refused_share > 3 * usual(refused_share)
    harm: symptom
    about: (error|4xx|4 ?xx|fail)
    # A 4xx is about what was sent.
    explained_by: [configuration changed]
    upstream: true

  - failure_mode: slow responses
    says: "{it} is slow: it takes {latency} to answer, against {usual(latency)} before"
    advice: See in its log, or in a trace, what it waits for.
    holds: latency > 3 * usual(latency) and latency > usual(latency) + 0.1
    harm: symptom
    about: (slow|latenc|duration|p9\d|response time|apdex)

  - failure_mode: no traffic
    says: "{it} gets almost no requests: {requests}, against {typical(requests)} before"
    # A request is counted as it ends, so those that hang look like none.
    holds: typical(requests) > 0.5 and requests < 0.05 * typical(requests) and not in_progress > 5 * usual(in_progress) + 6
    harm: symptom
    about: (traffic|throughput|no requests)
    explained_by: [server made a backup, server removed, uneven load]
    upstream: true

  - failure_mode: one replica fails
    says: "{it} fails {error_share} of its requests, while its healthiest sibling fails {siblings(error_share)}"
    advice: Take it out of the load balancer, and compare its release and its settings with a sibling's.
    holds: error_share > 0.15 and siblings(error_share) < 0.02
    depth: 1
    downstream: true
    confirms: never
    explained_by: [bad release]

  - failure_mode: one replica is slow
    says: "{it} is slow: it takes {latency} to answer, while its fastest sibling takes {siblings(latency)}"
    advice: Take it out of the load balancer, and compare its load and its settings with a sibling's.
    holds: latency > 5 * siblings(latency) and latency > siblings(latency) + 0.2
    harm: slows
    depth: 1
    downstream: true
    confirms: never
    explained_by: [bad release]

  - failure_mode: unhandled exceptions
    says: "{it} fails requests with the exception {type} ({exceptions})"
    holds: exceptions > 0.03 * requests and error_share > 0.03 and not exceptions < 3 * usual(exceptions)
    depth: 1
    downstream: true
    confirms: never
    explained_by: [bad release]

  - failure_mode: traffic surge
    says: "{it} is overloaded by a surge of traffic: {requests}, against {typical(requests)} before"
    advice: Find who sends it, and limit them or add replicas.
    holds: requests > 3 * typical(requests) and requests > typical(requests) + 15
    harm: slows
    confirms: corroborated
    about: (traffic|surge|spike|load|request rate|throughput)

  - failure_mode: requests pile up
    says: "{it} has {in_progress} requests stuck in progress, against {usual(in_progress)} before"
    holds: in_progress > 5 * usual(in_progress) + 6
    harm: symptom
    about: (progress|flight|saturat|queue|traffic|throughput|no requests)

  - failure_mode: memory leak
    says: "{it} is leaking memory: it has grown from {usual(memory)} to {memory}"
    advice: Take a heap profile before a restart wipes it. If it began with a release, go back to the one before.
    holds: (alerted(memory) or (memory > 1.4 * usual(memory) and memory > usual(memory) + 40e6)) and memory > 0.9 * recent(memory)
    harm: risk
    about: (memory|mem\b|rss|leak|heap|oom)
    explained_by: [traffic surge]

  - failure_mode: out of memory
    says: "{it} has run out of memory[, at {memory}]"
    advice: A restart frees it for now. Raise its limit, or find what grows.
    own_log: '\bMemoryError\b|OutOfMemoryError|Cannot allocate memory|\bENOMEM\b|std::bad_alloc|heap out of memory|runtime: out of memory|Allowed memory size of'
    once: true
    depth: 3

  - failure_mode: heap exhausted
    says: "{it} has filled its heap: {heap} of {heap_limit}[, and spends {gc_share} of its time collecting garbage]"
    advice: Take a heap dump with `jcmd {pid} GC.heap_dump /tmp/heap.hprof`[ on {host}], and then restart it.
    # ZGC stalls threads and does not pause. The parallel collector leaves up to an eighth empty.
    holds: >-
      (heap / heap_limit > 0.92 and (not gc_share < 0.05 or gc_cycles > 0.6))
      or (heap / heap_limit > 0.85 and gc_share > 0.4)
    harm: slows
    depth: 3
    about: (memory|heap|gc\b|garbage)

  # A JVM with no room left cannot answer a scrape, so the collector's last efforts are never seen.
  - failure_mode: heap exhausted
    says: "{it} stopped answering with its heap nearly full: {last(heap)} of {last(heap_limit)}"
    advice: Take a heap dump with `jcmd {pid} GC.heap_dump /tmp/heap.hprof`[ on {host}], and then restart it.
    holds: scraped == 0 and scrape_hangs == 1 and last(heap) / last(heap_limit) > 0.85
    confirms: never
    about: (memory|heap|gc\b|garbage)
    explained_by: [process frozen, host down]

  - failure_mode: garbage collection
    says: "{it} spends {gc_share} of its time collecting garbage"
    holds: gc_share > 0.15
    harm: slows
    about: (gc\b|garbage)

  - failure_mode: garbage collection
    says: "{it} runs {full_collections:count} full garbage collections a second, against {typical(full_collections):count} before"
    holds: full_collections > 5 * typical(full_collections) + 1
    harm: slows
    confirms: never
    about: (gc\b|garbage)

  - failure_mode: threads deadlocked
    says: "{it} has[ {deadlocked_threads}] threads in a deadlock"
    advice: Take a thread dump with `jstack {pid}`[ on {host}], and then restart it.
    holds: deadlocked_threads > 0
    own_log: 'all goroutines are asleep|Found one Java-level deadlock'
    depth: 3

  # OpenTelemetry does not look for deadlocks, and Micrometer only if it is told to.
  - failure_mode: threads blocked
    says: "{it} has {blocked_threads} threads that wait for a lock: they are in a deadlock, or its holder is stuck"
    advice: Take a thread dump with `jstack {pid}`[ on {host}], which shows who holds the lock.
    holds: blocked_threads >= 10 and not blocked_threads < 5 * usual(blocked_threads)
    downstream: true
    confirms: never
    about: (thread|block|lock|contention)
    explained_by: [threads deadlocked, connection pool exhausted]

  - failure_mode: event loop blocked
    says: "{it} blocks its event loop for {loop_lag} at a time"
    holds: loop_lag > 0.25
    harm: slows

  - failure_mode: CPU busy
    says: "{it} is burning CPU: it uses {cpu}, against {usual(cpu)} before"
    advice: Profile it, to find the loop or the request that does it.
    holds: cpu > 0.3 and cpu > 4 * usual(cpu)
    harm: slows
    explained_by: [traffic surge, garbage collection, heap exhausted]
    about: (cpu|load)

  - failure_mode: file descriptors exhausted
    says: "{it} has run out of file descriptors (too many open files)[: its limit is {last(file_limit)}]"
    advice: If the count grew steadily it is a leak, and a restart ends it for now. Otherwise raise the limit (LimitNOFILE).
    holds: last(open_files) >= last(file_limit) - 2 or last(open_files) / last(file_limit) > 0.97 or (scraped == 0 and scrape_refused == 0 and last(open_files) / last(file_limit) > 0.7)
    own_log: '(?i)too many open files|\bEMFILE\b'
    explained_by: [connections exhausted]
    depth: 3
    about: (file|fd|descriptor)

  - failure_mode: file descriptor leak
    says: "{it} is leaking file descriptors: it holds {open_files} open files[ of its limit of {file_limit}][, against {usual(open_files)} before]"
    advice: "`ls -l /proc/{pid}/fd`[ on {host}] shows what it leaves open. A restart ends it for now."
    holds: open_files / file_limit > 0.8 or open_files > 3 * usual(open_files) + 100 or alerted(open_files)
    harm: risk
    explained_by: [file descriptors exhausted]
    about: (file|fd|descriptor)

  - failure_mode: thread leak
    says: "{it} has {threads} threads[, against {usual(threads)} before]"
    advice: Take a thread dump, to see where they wait.
    holds: threads > 3 * usual(threads) + 100 or alerted(threads)
    harm: risk
    about: (thread|goroutine)
    explained_by: [process frozen, threads deadlocked, threads blocked, blocked by an idle transaction, blocked by a statement, blocked queries, waiting for a standby]

  - failure_mode: cannot start threads
    says: "{it} has reached its limit of threads or processes"
    advice: Look for a leak of threads. Otherwise raise TasksMax or the user's nproc limit.
    own_log: "(?i)can't start new thread|unable to create (new )?native thread|pthread_create failed|fork(\\(\\))?:? (failed|retry|.*Resource temporarily unavailable)|could not fork"
    depth: 3

  - failure_mode: connection pool exhausted
    says: "{it} has used up its connection pool[ of {pool_limit}], and requests wait for a connection"
    advice: Either its database is slow, or it does not give connections back. If the database is well, restart it.
    holds: pool_waiting > 0
    own_log: "(?i)PoolTimeout|couldn't get a connection after|QueuePool limit of size|Connection is not available, request timed out|(connection )?pool (is )?(exhausted|full)|Could not get a resource from the pool|could not obtain a connection from the pool|Timeout acquiring a connection|No connection available|MaxConnectionsError|redis.*ConnectionError: Too many connections"
    downstream: true
    about: (pool|connection)
    confirms: never

  - failure_mode: workers recycled
    says: "{it} restarts its workers all the time, each after its limit of requests (max_requests)"
    advice: Raise the limit, and run several workers, so that one serves while another starts.
    own_log: 'Autorestarting worker after current request|max requests reached|Maximum request limit of \d+ exceeded'
    # Now and then, that is what the limit is for.
    unless: not jumps(started_at) >= 3
    confirms: corroborated
    depth: 3

  - failure_mode: workers exhausted
    says: "{it} has all its workers[ ({worker_limit})] busy or stuck, and new requests wait"
    advice: A thread dump shows what they wait for.
    # Jetty keeps some threads in reserve, which never count as busy.
    holds: workers_busy >= worker_limit or (workers_busy > 0.8 * worker_limit and awaiting_workers > 0)
    own_log: 'WORKER TIMEOUT|reached (pm\.)?max_children|reached MaxRequestWorkers|Task queue depth is|HARAKIRI|RejectedExecutionException'
    downstream: true
    confirms: never
    explained_by: [threads blocked]

  - failure_mode: circuit breaker open
    says: "{it} has opened its circuit breaker[ {name}], and no longer calls that dependency"
    holds: open_breakers > 0
    own_log: '(?i)circuit ?breaker.* (is )?open|CallNotPermittedException'
    depth: 1
    downstream: true
    confirms: never

  - failure_mode: cannot reach a dependency
    says: "{it} cannot connect to a dependency[ at {address}][, although {server} answers: the address or the port in its configuration is wrong, or the network blocks it]"
    advice: Compare the address in its configuration with the server's, and try it from {host}.
    own_log: '(?i)no route to host|network is unreachable|EHOSTUNREACH|ENETUNREACH'
    downstream: true

  - failure_mode: replica misconfigured
    says: "{it} is configured wrongly, or runs other code[: its calls to {server} fail, and those of its siblings do not]"
    advice: Compare its configuration and its release with a sibling's.
    # A refusal that only one replica's log has is tried as this one too.
    own_log: '^ImproperlyConfigured|\.ImproperlyConfigured: '
    depth: 3
    # Its siblings may only still hold connections that they opened earlier.
    confirms: never
    explained_by: [bad release, rollout incomplete]

  - failure_mode: dependency times out
    says: "{it} waits in vain for a dependency: its calls time out"
    own_log: '(?i)upstream request timeout'
    depth: 1
    downstream: true
    confirms: never

  - failure_mode: timeout too short
    says: "{it} gives up on its calls[ to {server}] too soon: they time out although nothing has become slow, so its timeout is set too short"
    advice: Compare the timeout in its configuration or its code with the last good one, and mind its unit.
    # A time-out in a log is tried as this one too.
    own_log: '(?i)timeout must be (greater|positive|>)'
    depth: 3
    confirms: never
    explained_by: [bad release]

  - failure_mode: name does not resolve
    says: "{it} cannot resolve a host name in DNS"
    advice: Check the name in its configuration, and the resolver on {host}.
    own_log: '(?i)name or service not known|temporary failure in name resolution|could not translate host name|no such host|UnknownHostException|\bENOTFOUND\b|EAI_AGAIN|NameResolutionError|nodename nor servname|could not be resolved|No address associated with hostname|gaierror|\blookup \S+( on \S+)?: .*(timeout|misbehaving|refused|unreachable|try again)|DNS resolution failed|name resolver error|(unable to|could not) resolve host|host not found in upstream'
    depth: 3

  - failure_mode: dependency fails
    says: "{it} answers its callers with errors[ (HTTP {status})]"
    advice: If it is not yours, look at its status page.
    callers_log: '(?P<status>5\d\d) Server Error|HTTP Error (?P<status2>5\d\d)|Server error .(?P<status3>5\d\d) |(?i)(responded|returned|answered) (with )?(HTTP |status )?(code )?5\d\d'
    depth: 1
    downstream: true
    confirms: never

  - failure_mode: request rejected
    says: "{it} rejects what {caller} asks of it[ (HTTP {status})], as when its API has changed or a path is gone"
    advice: Compare the call with what it now takes. Either side may have changed.
    callers_log: '(?P<status>40[045689]|41[0345]|42[2-6]) Client Error|HTTP Error (?P<status2>40[045689]|41[0345]|42[2-6])|Client error .(?P<status3>40[045689]|41[0345]|42[2-6]) '
    confirms: never
    by_clients: statements

  - failure_mode: rate limited
    says: "{it} is rate limiting {caller} (HTTP 429, too many requests)"
    advice: Call it less often, or have the quota raised.
    callers_log: '(?i)429 Client Error|HTTP Error 429|429 Too Many Requests'

  - failure_mode: authentication fails
    says: "{it} rejects the credentials of {caller} (HTTP 401 or 403)"
    advice: See whether a key or a token has expired or been changed.
    callers_log: '(?i)40[13] Client Error|HTTP Error 40[13]|401 Unauthorized|403 Forbidden'

  - failure_mode: code does not load
    says: "{it} cannot load its code"
    advice: A restart fails in the same way. Go back to the release before, or install what is missing.
    own_log: '^(ModuleNotFoundError|ImportError|SyntaxError|IndentationError)\b|NoClassDefFoundError|ClassNotFoundException|Cannot find module|error while loading shared libraries'
    once: true
    depth: 3
    explained_by: [bad release, release deleted]

  - failure_mode: new error
    says: "{it} has a new error in its log"
    # Every line of trouble that no other sign knows is tried as this one.
    own_log: '^panic: '
    once: true
    depth: 1
    downstream: true
    confirms: never
    explained_by: [bad release]

  - failure_mode: bad release
    says: "{it} got a new release at {released_at}[ ({previous_release} to {release})][ ({deploy})]"
    advice: Go back to the release before[, {previous_release}].
    # A rollback that deletes the release which it leaves looks like a deploy on the host.
    holds: released_at > 0 and not (went_back_at > released_at and went_back_at < released_at + 120)
    since: released_at
    harm: change
    confirms: corroborated
    about: (deploy|release|rollout|version)
    quotes: true

  - failure_mode: configuration changed
    says: "{changed} of {it} was changed {when}[: {difference}][. It now points at {points_at}]"
    advice: Compare it with its last good version.
    holds: settings_changed_at > 0
    since: settings_changed_at
    harm: change
    about: (config)

  - failure_mode: setting changed
    says: "The setting {setting} of {it} changed from {old} to {new} at {setting_changed_at}"
    advice: If nobody meant it, set {setting} back to {old}.
    holds: setting_changed_at > 0
    since: setting_changed_at
    harm: change
    about: (config|setting)

  - failure_mode: state changed
    says: "{gauge} of {it} went from {old} to {new} at {flipped_at}"
    holds: flipped_at > 0
    since: flipped_at
    harm: change

  - failure_mode: restarted
    says: "{it} restarted at {started_at}"
    advice: See what came with the restart, such as a release or a setting.
    holds: started_at > 0 and not running == 0
    since: started_at
    harm: change
    about: (restart|uptime|reboot)

  - failure_mode: rollout incomplete
    says: "{it} still runs the old release {own_release}, and fails {error_share} of its requests, while a sibling that got {siblings_release} at {left_behind_at} does not: the two versions do not fit the same data (version skew)"
    advice: Finish the rollout or, if the new release writes what the old cannot read, take that back.
    holds: left_behind_at > 0 and error_share > 0.15 and siblings(error_share + 0 * released_at) < 0.02
    since: left_behind_at
    depth: 3
    confirms: never
