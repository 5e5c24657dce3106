# MySQL and MariaDB: their status, the same through mysqld_exporter, and their error numbers.
recognised_by:
  metrics: [mysql_up]
  programs: '(?i)mysql|mariadb'
  ports: [3306]
  clients: '(?i)mysql|mariadb'
tier: backend
exporter: [mysql_up]
settings: ['mysql_global_variables_(?:timestamp|gtid_.*|pseudo_.*|rand_.*|(.+))']
figures:
  up_at_first_try: mysql_up
  connections: {query: mysql_global_status_threads_connected, means: saturation}
  max_connections: mysql_global_variables_max_connections
  turned_away: 'rate(mysql_global_status_connection_errors_total{error="max_connections"}[rate])'
  queries: {query: 'rate(mysql_global_status_questions[rate])', unit: per_second, means: traffic}
  running_threads: mysql_global_status_threads_running
  row_lock_waits: mysql_global_status_innodb_row_lock_current_waits
  # Where there are two, the second is Oracle's name.
  deadlocks:
    - increase(mysql_global_status_innodb_deadlocks[rate])
    - increase(mysql_info_schema_innodb_metrics_lock_lock_deadlocks_total[rate])
  slow_statements: {query: 'rate(mysql_global_status_slow_queries[rate])', unit: per_second}
  rows_scanned: {query: 'rate(mysql_global_status_handlers_total{handler="read_rnd_next"}[rate])', unit: per_second}
  failed_logins: {query: 'rate(mysql_global_status_aborted_connects[rate])', unit: per_second}
  databases: {query: mysql_info_schema_table_rows, by: schema}
  denials: {query: 'rate(mysql_global_status_access_denied_errors[rate])', unit: per_second}
  read_only: mysql_global_variables_read_only
  prepared: mysql_global_status_prepared_stmt_count
  max_prepared: mysql_global_variables_max_prepared_stmt_count
  is_replica: [count(mysql_slave_status_slave_io_running), count(mysql_slave_status_replica_io_running)]
  replicating:
    - min(mysql_slave_status_slave_io_running * mysql_slave_status_slave_sql_running)
    - min(mysql_slave_status_replica_io_running * mysql_slave_status_replica_sql_running)
  replica_lag: {query: [mysql_slave_status_seconds_behind_master, mysql_slave_status_seconds_behind_source], unit: seconds}
  in_cluster: mysql_global_status_wsrep_ready and mysql_global_variables_wsrep_on == 1
  altered:
    query: 'mysql_global_status_commands_total{command=~"alter_(table|user)|drop_(table|index|db|user)|truncate|rename_table|revoke.*"}'
    by: command
  tables_locked: >-
    mysql_global_status_commands_total{command="lock_tables"}
    - ignoring (command) mysql_global_status_commands_total{command="unlock_tables"}
  log_waits: rate(mysql_global_status_innodb_log_waits[rate])
  started_at: {query: 'timestamp(mysql_global_status_uptime) - mysql_global_status_uptime', unit: time}
  new_connections: {query: 'rate(mysql_global_status_connections[rate])', unit: per_second}
  clients_cut_off: {query: 'rate(mysql_global_status_aborted_clients[rate])', unit: per_second}
  rows_deleted: {query: 'rate(mysql_global_status_handlers_total{handler="delete"}[rate])', unit: per_second}
  rows_updated: {query: 'rate(mysql_global_status_handlers_total{handler="update"}[rate])', unit: per_second}
  rows_inserted: {query: 'rate(mysql_global_status_handlers_total{handler="write"}[rate])', unit: per_second}
  rollbacks: {query: 'rate(mysql_global_status_handlers_total{handler="rollback"}[rate])', unit: per_second}
  disk_reads: {query: 'rate(mysql_global_status_innodb_buffer_pool_reads[rate])', unit: per_second}
  disk_tables: {query: 'rate(mysql_global_status_created_tmp_disk_tables[rate])', unit: per_second}
  sort_passes: {query: 'rate(mysql_global_status_sort_merge_passes[rate])', unit: per_second}
  full_joins: {query: 'rate(mysql_global_status_select_full_join[rate])', unit: per_second}
  table_lock_waits: {query: 'rate(mysql_global_status_table_locks_waited[rate])', unit: per_second}
  table_cache_overflows: {query: 'rate(mysql_global_status_table_open_cache_overflows[rate])', unit: per_second}
  unpurged: [mysql_global_status_innodb_history_list_length, mysql_info_schema_innodb_metrics_transaction_trx_rseg_history_len]
  timed_out:
    query:
      - rate(mysql_global_status_max_statement_time_exceeded[rate])
      - rate(mysql_global_status_max_execution_time_exceeded[rate])
    unit: per_second
  kills: {query: 'rate(mysql_global_status_commands_total{command="kill"}[rate])', unit: per_second}

words: [top_user]
when_well: "{it}[ has {connections} of {max_connections} connections in use]"
to_see_more: "{it} was read only from outside. Add a mysql connection and a database target for {service}, to see its sessions and locks."

signs:
  - failure_mode: connections exhausted
    says: "{it} is out of connections and turns clients away[: its limit (max_connections) is {last(max_connections)}][, and {top_user} holds most][; long queries pile up, with {last(running_threads) / (last(running_threads) > 0.5 * last(connections)):count} running at once][; {hoarder} opens connections and does not close them (a leak)]"
    advice: "`SHOW PROCESSLIST` shows who holds them. Raise the limit with `SET GLOBAL max_connections = {1.5 * last(max_connections):plain}`."
    holds: connections >= max_connections or turned_away > 0 or (up == 0 and not running == 0 and last(connections) / last(max_connections) > 0.8)
    callers_log: '\b1040\b.*Too many connections|(?i:mysql|mariadb|Cannot connect|SQL\w*Exception).*Too many connections'
    depth: 3
    about: &connections connection
    by_clients: load
    explained_by: [blocked by an idle transaction, blocked by a statement, blocked queries, waiting for a standby]

  - failure_mode: connection limit of a role
    says: "{it} turns away a user who has too many connections for their own limit (max_user_connections)"
    advice: Raise it with `ALTER USER '{user}' WITH MAX_USER_CONNECTIONS 0`.
    callers_log: "(?:User '?(?P<user>[\\w.-]+)'? (?:already )?has )?(?:exceeded the 'max_user_connections' resource|more than 'max_user_connections')"
    of_one_client: true
    depth: 3
    explained_by: [blocked by an idle transaction, blocked by a statement, blocked queries, waiting for a standby]

  - failure_mode: quota exhausted
    says: "{it} refuses a user who has used up their hourly quota[ ({quota})]"
    advice: Lift the limit with ALTER USER, or start the count again with `FLUSH USER_RESOURCES`.
    callers_log: "exceeded the '(?P<quota>max_(questions|updates|\\w+_per_hour))' resource"
    of_one_client: true
    depth: 3

  - failure_mode: connections nearly exhausted
    says: "{it} has {connections} of its {max_connections} connections (max_connections) in use[, most of them by {top_user}][; {hoarder} opens connections and does not close them (a leak)]"
    advice: "`SHOW PROCESSLIST` shows who holds them."
    holds: connections / max_connections > 0.75
    harm: risk
    explained_by: [connections exhausted, blocked by an idle transaction, blocked by a statement, blocked queries, waiting for a standby]
    about: *connections
    by_clients: load

  - failure_mode: blocked queries
    says: "{it} has[ {recent(row_lock_waits)}] queries blocked, waiting for a lock that another transaction holds"
    advice: "`SELECT * FROM information_schema.innodb_trx ORDER BY trx_started` shows the oldest transaction, and KILL ends it."
    holds: row_lock_waits > 0 and typical(row_lock_waits) == 0
    callers_log: "Lock wait timeout exceeded"
    # Who holds the lock is still to be found.
    confirms: never
    about: (lock|block|wait)

  - failure_mode: table locked
    says: "{it} has a table locked: a session ran LOCK TABLES, as a dump does, and has not unlocked it, while {running_threads} queries run or wait"
    advice: "`SHOW OPEN TABLES WHERE In_use > 0` names the table, and `SHOW PROCESSLIST` the session."
    holds: tables_locked > typical(tables_locked) and running_threads > typical(running_threads) + 1
    # A session that ends gives up its locks without a word.
    confirms: never
    depth: 3
    about: (lock|block|wait|threads running)

  - failure_mode: queries pile up
    says: "{it} has {running_threads} queries running or blocked at once, against {usual(running_threads)} before"
    advice: "`SHOW PROCESSLIST` shows whether they wait for a table or metadata lock, or are slow."
    holds: running_threads > 2 * typical(running_threads) and running_threads > typical(running_threads) + 1
    harm: slows
    depth: 1
    confirms: never
    about: threads running

  - failure_mode: deadlocks
    says: "{it} aborts transactions that deadlock each other"
    advice: "`SHOW ENGINE INNODB STATUS` has the latest."
    holds: recent(deadlocks) > 0
    callers_log: "Deadlock found when trying to get lock"
    depth: 3
    about: dead ?lock
    by_clients: statements
    confirms: corroborated

  - failure_mode: read-only
    says: "{it} is read-only, and refuses writes"
    advice: "If it is the primary, run `SET GLOBAL read_only = 0`. If it is a replica, point its clients at the primary."
    holds: read_only == 1 and not usual(read_only) == 1 and not is_replica == 1
    callers_log: "running with the --(super-)?read-only|in a READ ONLY transaction"
    depth: 3
    about: read ?only
    explained_by: [replica misconfigured]
    upstream: true

  - failure_mode: authentication fails
    says: "{it} refuses the login[ of {role}]: access is denied, and authentication fails[. That goes for several users ({users}), so a rule of the whole server, such as one that now requires TLS, is likelier than a password]"
    advice: The password or the account was changed on one side only.
    holds: denials > 0.5 and failed_logins > 0.5 and not failed_logins < 3 * usual(failed_logins)
    callers_log: "Access denied for user '(?P<role>[^']*)'@'[^']*' \\(using|[Aa]ccount is locked|password has expired|is not allowed to connect to this"
    of_one_client: true
    confirms: corroborated
    depth: 3

  - failure_mode: permission denied
    says: "{it} denies its client permission: a privilege is missing or was revoked"
    advice: Grant the privilege again.
    holds: denials > 0.5 and not denials < 3 * usual(denials) and not failed_logins > 0.5
    callers_log: "command denied to user|Access denied for user .* to database"
    of_one_client: true
    confirms: corroborated
    depth: 3

  - failure_mode: host blocked
    says: "{it} has blocked its client's host after too many failed connections"
    advice: Run `FLUSH HOSTS`.
    callers_log: "is blocked because of many connection errors"
    depth: 3

  - failure_mode: schema mismatch
    says: "The schema of {it} does not fit its client: a table, a column or the database is missing"
    advice: A migration has not run, or has run ahead of the code.
    callers_log: "Table '[^']+' doesn't exist|Unknown (column|database) '|doesn't have a default value"
    of_one_client: true
    depth: 3

  - failure_mode: constraint violated
    says: "{it} rejects writes that violate a constraint"
    callers_log: "Duplicate entry '.*' for key|a foreign key constraint fails|CONSTRAINT .* failed for|Column '[^']+' cannot be null"
    depth: 3
    by_clients: statements

  - failure_mode: sequence exhausted
    says: "{it} has run out of numbers: an auto-increment column has reached its maximum"
    callers_log: "Out of range value for column|Failed to read auto-increment value"
    depth: 3

  - failure_mode: disk full
    says: "The disk or a table of {it} is full, with no space left to write"
    callers_log: "The table '[^']+' is full|Disk (is )?full|Got error 28"
    depth: 3

  - failure_mode: packet too large
    says: "{it} refuses statements that are larger than max_allowed_packet"
    callers_log: "max_allowed_packet"
    depth: 3
    by_clients: statements

  - failure_mode: statement timeouts
    says: "{it} interrupts queries that run past their time limit"
    holds: timed_out > 3 * typical(timed_out) + 0.2
    callers_log: "max_statement_time exceeded|maximum statement execution time exceeded|Query execution was interrupted"
    depth: 1
    explained_by: [slow queries, table scans]
    confirms: never

  - failure_mode: prepared statements exhausted
    says: "{it} has reached its limit of[ {max_prepared}] prepared statements"
    holds: prepared / max_prepared > 0.95
    callers_log: "max_prepared_stmt_count"
    depth: 3
    about: prepared
    by_clients: statements

  - failure_mode: data corrupt
    says: "{it} has a corrupt table"
    callers_log: "is marked as crashed|page corruption|Incorrect key file for table"
    depth: 3

  - failure_mode: slow queries
    says: "{it} runs slow queries: {slow_statements} pass long_query_time"
    advice: Read them in the slow query log.
    holds: slow_statements > 0 and not slow_statements < 3 * usual(slow_statements)
    harm: slows
    confirms: corroborated
    about: slow
    by_clients: statements

  - failure_mode: table scans
    says: "{it} runs slow queries that scan {rows_scanned:count} rows a second, against {usual(rows_scanned):count} before, as when an index is missing"
    holds: rows_scanned > 20 * typical(rows_scanned) + 2e5
    harm: slows
    depth: 3
    about: (slow|scan)
    by_clients: statements

  - failure_mode: redo log too small
    says: "{it} waits for room in its InnoDB log"
    holds: log_waits > 10
    harm: slows
    about: log waits

  - failure_mode: schema or rights changed
    says: "Somebody ran a statement of the kind {command} on {it}"
    advice: Its binary log or its audit log has the statement.
    holds: altered > typical(altered)
    harm: change
    depth: 1

  - failure_mode: out of the cluster
    says: "{it} is not part of a primary Galera cluster, and refuses queries"
    holds: in_cluster == 0
    callers_log: "WSREP has not yet prepared node"
    about: (wsrep|galera)

  - failure_mode: configuration does not load
    says: "{it} cannot start, because its configuration is invalid"
    advice: A restart fails in the same way. Mend the option that its log names.
    own_log: "\\[ERROR\\].*unknown (variable|option)|Fatal error in defaults handling|Error while setting value"
    once: true
    depth: 3

  - failure_mode: TLS handshake fails
    says: "{it} requires TLS (require_secure_transport), and its client connects without"
    callers_log: "insecure transport are prohibited"
    of_one_client: true
    depth: 3

  - failure_mode: statements rejected
    says: "{it} rejects its client's statements"
    callers_log: '(pymysql\.err|MySQLdb|db\.utils)\.\w+: \([134]\d{3},|mysql\.connector\.errors\.\w+: [134]\d{3} |Error [134]\d{3} \(\w{5}\):'
    last_resort: true
    of_one_client: true
    depth: 1
    confirms: never

  - failure_mode: connection churn
    says: "{it} gets {new_connections:count} new connections a second, against {typical(new_connections):count} before: a client connects anew for each request, and does not reuse or pool its connections (churn)"
    holds: new_connections > 3 * typical(new_connections) + 2
    harm: risk
    confirms: never
    about: (connections? (received|opened|total|rate)|churn|sessions|global status connections)
    by_clients: statements
    explained_by: [traffic surge, authentication fails, connections exhausted]

  - failure_mode: transactions fail
    says: "{it} rolls back {rollbacks:count} transactions a second, against {usual(rollbacks):count} before: its clients' statements fail, or they end without a commit"
    holds: rollbacks > 4 * usual(rollbacks) + 0.5
    harm: symptom
    about: rollback
    by_clients: statements

  - failure_mode: mass delete
    says: "{it} deletes up to {recent(rows_deleted):count} rows a second, against {typical(rows_deleted):count} before: a mass delete, as by a purge job or a statement with no WHERE"
    holds: recent(rows_deleted) > 30 * typical(rows_deleted) + 300
    harm: risk
    confirms: never
    about: (delet|rows|writes?\b|wal|binlog)
    by_clients: statements

  - failure_mode: mass update
    says: "{it} updates up to {recent(rows_updated):count} rows a second, against {typical(rows_updated):count} before: a mass update, as by a backfill or a statement with no WHERE"
    holds: recent(rows_updated) > 30 * typical(rows_updated) + 300
    harm: risk
    confirms: never
    about: (updat|rows|writes?\b|wal|binlog)
    by_clients: statements

  - failure_mode: mass insert
    says: "{it} inserts up to {recent(rows_inserted):count} rows a second, against {typical(rows_inserted):count} before: a bulk load, or a client that writes in a loop"
    holds: recent(rows_inserted) > 30 * typical(rows_inserted) + 300
    harm: risk
    confirms: never
    about: (inser|rows|writes?\b|wal|binlog)
    by_clients: statements
    fills_disk: true

  - failure_mode: cache too small
    says: "{it} reads {disk_reads:count} pages a second from disk, against {usual(disk_reads):count} before: what its queries read does not fit its cache (innodb_buffer_pool_size)"
    holds: disk_reads > 20 * typical(disk_reads) + 1000
    harm: risk
    confirms: never
    about: (cache|buffer|hit|blks)
    explained_by: [table scans]
    by_clients: statements

  - failure_mode: query storm
    says: "{it} runs {queries:count} queries a second, against {typical(queries):count} before: a client polls, retries, misses its cache or sends many small queries for each request (N+1)"
    holds: queries > 5 * typical(queries) + 30
    harm: risk
    confirms: never
    about: (quer|question|qps)
    by_clients: statements
    explained_by: [traffic surge]

  - failure_mode: clients cut off
    says: "{it} loses {clients_cut_off:count} clients a second without a goodbye (aborted): it closes idle connections after wait_timeout, or they end without closing"
    holds: clients_cut_off > 3 * typical(clients_cut_off) + 0.3
    harm: risk
    confirms: never
    about: abort
    explained_by: [sessions killed, packet too large]

  - failure_mode: sessions killed
    says: "{it} has {kills:count} of its clients' queries or sessions a second killed by an administrator or a job (KILL)"
    holds: kills > 3 * typical(kills) + 0.2
    confirms: never
    about: (kill|abort)

  - failure_mode: sorts spill to disk
    says: "The queries of {it} spill to disk[: {disk_tables:count} temporary tables a second][, and {sort_passes:count} merge passes of sorts], which do not fit tmp_table_size or sort_buffer_size"
    holds: disk_tables > 3 * typical(disk_tables) + 2 or sort_passes > 3 * typical(sort_passes) + 1
    harm: risk
    confirms: never
    about: (tmp|temp|sort)
    by_clients: statements
    fills_disk: true

  - failure_mode: joins without an index
    says: "{it} runs {full_joins:count} joins a second that use no index, and scan a whole table for each row"
    holds: full_joins > 3 * typical(full_joins) + 2
    harm: risk
    confirms: never
    about: (join|scan|index)
    by_clients: statements

  - failure_mode: table locks
    says: "{it} makes {table_lock_waits:count} queries a second wait for a lock on a whole table, as with MyISAM or LOCK TABLES"
    holds: table_lock_waits > 3 * typical(table_lock_waits) + 0.3
    harm: slows
    confirms: never
    about: lock

  - failure_mode: table cache too small
    says: "{it} closes and reopens {table_cache_overflows:count} tables a second, because its table_open_cache is too small"
    holds: table_cache_overflows > 3 * typical(table_cache_overflows) + 1
    harm: risk
    confirms: never
    about: (table|open)

  - failure_mode: purge held back
    says: "{it} cannot purge old row versions: its history list has grown from {usual(unpurged)} to {unpurged}, as when a long transaction keeps an old snapshot open"
    holds: unpurged > 5 * typical(unpurged) + 1000 or alerted(unpurged)
    harm: risk
    confirms: never
    about: (history|purge|undo)
    explained_by: [transaction left idle]
    fills_disk: true
