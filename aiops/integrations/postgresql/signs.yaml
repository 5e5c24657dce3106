# PostgreSQL: its statistics, the same through postgres_exporter, and its SQLSTATE classes.
recognised_by:
  metrics: [pg_up]
  programs: '(?i)postgres|postmaster|^pg$'
  ports: [5432]
  clients: '(?i)psycopg|asyncpg|postgres|\bpq:|pgx|PG::|Npgsql|connection to server at|\.s\.PGSQL'
tier: backend
exporter: [pg_up]
settings: ['pg_settings_(.+)']
figures:
  connections: {query: [sum(pg_stat_database_numbackends), sum(pg_stat_activity_count)], means: saturation}
  max_connections: pg_settings_max_connections
  reserved_connections: pg_settings_superuser_reserved_connections
  role_connections:
  role_limit:
  active: 'sum(pg_stat_activity_count{state="active"})'
  statement_age: {query: 'pg_stat_activity_max_tx_duration{state="active"}', unit: seconds}
  idle_transaction_age: {query: 'pg_stat_activity_max_tx_duration{state=~"idle in transaction.*"}', unit: seconds}
  exclusive_locks: 'sum(pg_locks_count{mode=~"accessexclusivelock|exclusivelock|sharerowexclusivelock"})'
  commits: {query: 'sum(rate(pg_stat_database_xact_commit[rate]))', unit: per_second, means: traffic}
  rollbacks: {query: 'sum(rate(pg_stat_database_xact_rollback[rate]))', unit: per_second}
  refusals: {query: 'sum(rate(pg_stat_database_xact_rollback[rate]))', unit: per_second}
  deadlocks: sum(increase(pg_stat_database_deadlocks[rate]))
  conflicts: sum(increase(pg_stat_database_conflicts[rate]))
  rows_scanned: {query: 'sum(rate(pg_stat_database_tup_returned[rate]))', unit: per_second}
  spilled: {query: 'sum(rate(pg_stat_database_temp_bytes[rate]))', unit: bytes}
  read_only: pg_settings_default_transaction_read_only
  is_replica: pg_replication_is_replica
  replica_lag: {query: [pg_replication_lag_seconds, pg_replication_lag], unit: seconds}
  slot_active: {query: [pg_replication_slots_active, pg_replication_slot_slot_is_active], by: slot_name}
  slot_holds: {query: pg_replication_slots_pg_wal_lsn_diff, unit: bytes, by: slot_name}
  archive_failures: increase(pg_stat_archiver_failed_count[rate])
  waiting_for_standby:
  prepared_age: {unit: seconds}
  databases: {query: pg_stat_database_numbackends, by: datname}
  transaction_id_age:
  started_at: {query: pg_postmaster_start_time_seconds, unit: time}
  listens_at: {query: pg_static, by: server}
  new_connections: {query: 'sum(rate(pg_stat_database_sessions[rate]))', unit: per_second}
  sessions_killed: {query: 'sum(rate(pg_stat_database_sessions_killed[rate]))', unit: per_second}
  rows_deleted: {query: 'sum(rate(pg_stat_database_tup_deleted[rate]))', unit: per_second}
  rows_updated: {query: 'sum(rate(pg_stat_database_tup_updated[rate]))', unit: per_second}
  rows_inserted: {query: 'sum(rate(pg_stat_database_tup_inserted[rate]))', unit: per_second}
  disk_reads: {query: 'sum(rate(pg_stat_database_blks_read[rate]))', unit: per_second}
  forced_checkpoints: [pg_stat_bgwriter_checkpoints_req_total, pg_stat_checkpointer_num_requested_total]
  checksum_failures: sum(increase(pg_stat_database_checksum_failures[rate]))
  size: {query: pg_database_size_bytes, unit: bytes, by: datname}

words: [top_user, process_title, titled]
when_well: "{it}[ has {connections} of {max_connections} connections in use]"
to_see_more: "{it} was read only from outside. Add a postgresql connection and a database target for {service}, to see its sessions and locks."

signs:
  - failure_mode: connections exhausted
    says: "{it} is out of connections and turns clients away[: its limit (max_connections) is {last(max_connections)}][, and {top_user} holds most][; long queries pile up, with {last(active) / (last(active) > 0.5 * last(connections)):count} running at once][; {titled} of its processes are “{process_title}”][; {hoarder} opens connections and does not close them (a leak)]"
    advice: "`SELECT usename, application_name, state, count(*) FROM pg_stat_activity GROUP BY 1, 2, 3` shows who holds them. End the idle ones, or put a pooler in front."
    holds: >-
      (last(connections) >= last(max_connections) - last(reserved_connections) - 1
      or (up == 0 and last(connections) / last(max_connections) > 0.8)) and not running == 0
    callers_log: "too many clients already|remaining connection slots are reserved"
    depth: 3
    about: &connections connection
    by_clients: load
    explained_by: [blocked by an idle transaction, blocked by a statement, blocked queries, waiting for a standby]

  - failure_mode: connection limit of a role
    says: "{it} turns away[ {role},] a role or a database that has too many connections for its own limit[ of {role_limit}]"
    advice: "Raise it with `ALTER ROLE {role} CONNECTION LIMIT -1`, or have the client use fewer."
    holds: role_connections >= role_limit
    callers_log: 'too many connections for (role|database) "(?P<role>[^"]+)"'
    depth: 3
    about: *connections
    explained_by: [blocked by an idle transaction, blocked by a statement, blocked queries, waiting for a standby]

  - failure_mode: connections nearly exhausted
    says: "{it} has {connections} of its {max_connections} connections (max_connections) in use[, most of them by {top_user}][; {hoarder} opens connections and does not close them (a leak)]"
    advice: "`SELECT usename, application_name, state, count(*) FROM pg_stat_activity GROUP BY 1, 2, 3` shows who holds them."
    holds: connections / max_connections > 0.75
    harm: risk
    explained_by: [connections exhausted, blocked by an idle transaction, blocked by a statement, blocked queries, waiting for a standby]
    about: *connections
    by_clients: load

  - failure_mode: blocked by an idle transaction
    says: "{it} is blocked by a transaction left idle: it has been open for {idle_transaction_age}, and other queries wait for its locks"
    advice: "`SELECT pid, usename, query FROM pg_stat_activity WHERE state LIKE 'idle in%'` names the session, and pg_terminate_backend ends it."
    holds: >-
      idle_transaction_age > 3 and not (lock_waiters == 0 and statement_age > 3) and not blocker_idle == 0
      and (recent(statement_age) > 0.4 or exclusive_locks > usual(exclusive_locks) or rollbacks > 3 * usual(rollbacks) + 0.3)
    since: ago(idle_transaction_age)
    explained_by: [deadlocks]
    depth: 3
    confirms: corroborated
    about: &locks (lock|block|idle|transaction)
    by_clients: load

  - failure_mode: blocked queries
    says: "{it} has queries blocked, waiting for a lock that another session holds"
    advice: "`SELECT pid, pg_blocking_pids(pid), query FROM pg_stat_activity WHERE wait_event_type = 'Lock'` shows who waits for whom."
    holds: >-
      exclusive_locks > usual(exclusive_locks) and statement_age > 2 and not lock_waiters == 0
    callers_log: "canceling statement due to lock timeout|could not obtain lock on|LockNotAvailable"
    own_log: 'still waiting for \w+Lock'
    # Who holds the lock is still to be found.
    confirms: never
    about: *locks

  - failure_mode: statement timeouts
    says: "{it} cancels queries that run past their statement timeout"
    advice: See whether they wait for a lock or have lost an index, or whether statement_timeout was lowered.
    callers_log: "canceling statement due to statement timeout"
    depth: 1
    explained_by: [slow queries, table scans, lock contention]
    confirms: never

  - failure_mode: deadlocks
    says: "{it} aborts transactions that deadlock each other"
    advice: Its log has both statements. Have them take their locks in one order.
    holds: recent(deadlocks) > 0
    callers_log: "deadlock detected"
    depth: 3
    about: dead ?lock
    by_clients: statements
    confirms: corroborated

  - failure_mode: serialisation failures
    says: "{it} aborts transactions that conflict with each other or with recovery"
    holds: recent(conflicts) > 0
    callers_log: "could not serialize access|conflict with recovery"
    about: conflict
    confirms: corroborated
    by_clients: statements

  - failure_mode: read-only
    says: "{it} is read-only, and refuses writes"
    advice: "If it is the primary, reset default_transaction_read_only for the system, the database and the role. If it is a standby, point its clients at the primary."
    holds: read_only == 1 and not usual(read_only) == 1
    callers_log: "in a read-only transaction|ReadOnlySqlTransaction|during recovery"
    depth: 3
    about: read ?only
    explained_by: [replica misconfigured]
    upstream: true

  - failure_mode: authentication fails
    says: "{it} refuses the login[ of {role}]: authentication fails[. That goes for several users ({users}), so a rule of the whole server, such as one that now requires TLS, is likelier than a password]"
    advice: The password, the role or pg_hba.conf was changed on one side only.
    callers_log:
      - 'authentication failed for user "(?P<role>[^"]+)"'
      - 'role "(?P<role>[^"]+)" (does not exist|is not permitted to log in)'
      - "no pg_hba.conf entry|pg_hba.conf rejects connection|no password supplied"
    of_one_client: true
    confirms: corroborated
    depth: 3

  - failure_mode: permission denied
    says: "{it} denies its client permission[ for {object}]: a privilege is missing or was revoked"
    advice: Grant the privilege again.
    callers_log: 'permission denied for (?P<object>\w+ "?[\w.]+"?)|InsufficientPrivilege|violates row-level security policy'
    of_one_client: true
    depth: 3

  - failure_mode: database unavailable
    says: "{it} does not have, or does not open, the database[ {database}] that its client asks for"
    callers_log: 'database "(?P<database>[^"]+)" (does not exist|is not currently accepting connections)'
    of_one_client: true
    depth: 3

  - failure_mode: schema mismatch
    says: "The schema of {it} does not fit its client: [{object} ]is missing"
    advice: A migration has not run, or has run ahead of the code.
    callers_log: '(?P<object>(relation|column|function|type|schema) "?[\w.]+"?)(\([^)]*\)| of relation "[^"]+")? does not exist'
    of_one_client: true
    depth: 3

  - failure_mode: constraint violated
    says: "{it} rejects writes that violate a constraint[ ({constraint})]"
    advice: See whether the constraint is new, or a sequence was set back.
    callers_log: 'violates (unique|foreign key|check|not-null|exclusion) constraint( "(?P<constraint>[^"]+)")?'
    depth: 3
    by_clients: statements

  - failure_mode: sequence exhausted
    says: "{it} has run out of numbers: a sequence or an integer column has reached its maximum"
    advice: Widen the column and its sequence to bigint.
    callers_log: "reached maximum value of sequence|integer out of range"
    depth: 3

  - failure_mode: statements rejected
    says: "{it} rejects its client's statements"
    callers_log: 'psycopg2?\.errors\.\w+|PSQLException: ERROR|asyncpg\.exceptions\.|\bpq: |\(SQLSTATE \w{5}\)|PG::\w+: ERROR'
    of_one_client: true
    depth: 1
    confirms: never
    last_resort: true

  - failure_mode: sessions terminated
    says: "{it} ends its clients' sessions"
    advice: See whether it was restarted, or whether a timeout or a person ends them.
    callers_log: "terminating connection (due to|because of)"
    depth: 1
    confirms: never
    explained_by: [service down, sessions killed]

  - failure_mode: backends crash
    says: "{it} has had a backend crash or be killed[ (signal {signal})]: each time, it ends all sessions and goes through crash recovery"
    advice: Its log names the statement that was running. Signal 9 comes from the OOM killer, a watchdog or a person, so see `journalctl -k -g oom`[ on {host}].
    own_log: 'process \(PID \d+\) was terminated by signal (?P<signal>\d+)'
    callers_log: "because of crash of another server process|the database system is in recovery mode"
    unless: running == 0
    depth: 3
    confirms: corroborated
    about: (restart|crash|down|exporter)
    explained_by: [disk full, inodes exhausted, disk errors, out of memory, cgroup out of memory]

  - failure_mode: starting or stopping
    says: "{it} does not take connections: the database system is {phase}"
    advice: Its log shows how far it has come. A smart shutdown waits for the last session to end.
    callers_log: "the database system is (?P<phase>starting up|shutting down|in recovery mode|not yet accepting connections|not accepting connections)"
    explained_by: [process stopped, process crashed, process not running, backends crash]

  - failure_mode: disk full
    says: "The disk of {it} is full, with no space left to write"
    advice: Free space, but never by deleting from pg_wal. An unused replication slot or a failing archive keeps WAL.
    callers_log: "could not (extend|write to|create) .*file.*No space left|DiskFull"
    depth: 3
    explained_by: [inodes exhausted]

  - failure_mode: out of memory
    says: "{it} is out of memory, or of room in its lock table"
    callers_log: "out of shared memory|could not resize shared memory|errors.OutOfMemory"
    depth: 3

  - failure_mode: data corrupt
    says: "{it} has corrupt or missing data on disk"
    advice: Copy the data folder before you try anything.
    holds: recent(checksum_failures) > 0
    callers_log: 'invalid page in block|could not read block|could not open file "base/|contains unexpected zero page|could not locate a valid checkpoint'
    depth: 3

  - failure_mode: transaction id wraparound
    says: "{it} is close to transaction id wraparound[: its oldest id is {transaction_id_age} old]"
    advice: End old transactions, drop unused replication slots, and run `VACUUM FREEZE`.
    holds: transaction_id_age > 2e9
    callers_log: "to avoid wraparound data loss"
    depth: 3
    about: wraparound

  - failure_mode: waiting for a standby
    says: "{it} cannot commit: {waiting_for_standby} sessions hang, waiting for a synchronous replication standby"
    advice: Bring the standby back, or empty synchronous_standby_names and reload.
    holds: waiting_for_standby > 0
    depth: 3
    confirms: corroborated
    explained_by: [process stopped, process crashed, process frozen, start fails]

  - failure_mode: table scans
    says: "{it} runs slow queries that scan {rows_scanned:count} rows a second, against {usual(rows_scanned):count} before, as when an index is missing"
    advice: Read the plans of its busiest statements with EXPLAIN.
    holds: rows_scanned > 20 * typical(rows_scanned) + 2e5
    harm: slows
    depth: 3
    about: (slow|scan)
    by_clients: statements

  - failure_mode: sorts spill to disk
    says: "{it} writes {spilled} of temporary files a second"
    holds: spilled > 20e6
    harm: slows
    about: temp
    fills_disk: true

  - failure_mode: transactions fail
    says: "{it} rolls back {rollbacks:count} transactions a second, against {usual(rollbacks):count} before: its clients' statements fail, or they end without a commit"
    advice: Its log has the error.
    holds: rollbacks > 4 * usual(rollbacks) + 0.5
    harm: symptom
    about: rollback
    by_clients: statements

  - failure_mode: replication slot unused
    says: "The replication slot {slot_name} of {it} is inactive[, and keeps {slot_holds} of WAL]"
    advice: "Bring its consumer back, or drop the slot with pg_drop_replication_slot."
    holds: slot_active == 0
    harm: risk
    about: (slot|wal|replica)
    fills_disk: true

  - failure_mode: archiving fails
    says: "{it} cannot archive its WAL"
    advice: Run archive_command by hand as the server's user. Until it works, WAL piles up.
    holds: recent(archive_failures) > 0
    quotes: true
    own_log: "archive command failed"
    harm: risk
    about: (archiv|wal)
    fills_disk: true

  - failure_mode: configuration does not load
    says: "{it} cannot start, because its configuration is invalid"
    advice: A restart fails in the same way. Mend the line that its log names.
    own_log: 'FATAL: +(configuration file ".*" contains errors|could not load .*pg_hba.conf|could not load (server certificate|private key))|could not access the server configuration file'
    # After a reload that failed, it runs on as before.
    unless: running == 1 or (up == 1 and not running == 0)
    once: true
    depth: 3
    quotes: true

  - failure_mode: data folder unusable
    says: "{it} cannot start, because its data folder has wrong permissions or is locked"
    own_log: 'FATAL: +(data directory ".*" has (invalid permissions|wrong ownership)|lock file "postmaster.pid" already exists|database files are incompatible)'
    once: true
    depth: 3

  - failure_mode: blocked by a prepared transaction
    says: "{it} is blocked by a prepared (two-phase) transaction that nobody has committed for {prepared_age}, and that still holds its locks"
    advice: "`SELECT * FROM pg_prepared_xacts` names it. End it with COMMIT PREPARED or ROLLBACK PREPARED."
    holds: prepared_age > 3 and lock_waiters > 0 and not known(blocker_idle)
    depth: 3
    about: *locks

  - failure_mode: TLS handshake fails
    says: "{it} and its client cannot agree on TLS: one requires it, and the other does not offer it"
    callers_log: "server does not support SSL|SSL is not enabled on the server|connection requires a valid client certificate"
    of_one_client: true

  - failure_mode: temporary files too large
    says: "{it} cancels queries whose temporary files pass temp_file_limit"
    callers_log: "temporary file size exceeds temp_file_limit"
    by_clients: statements
    depth: 3

  - failure_mode: connection churn
    says: "{it} gets {new_connections:count} new connections a second, against {typical(new_connections):count} before: a client connects anew for each request, and does not reuse or pool its connections (churn)"
    holds: new_connections > 3 * typical(new_connections) + 2
    harm: risk
    confirms: never
    about: (connections? (received|opened|total|rate)|churn|sessions|global status connections)
    by_clients: statements
    explained_by: [traffic surge, authentication fails, connections exhausted]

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

  - failure_mode: cache too small
    says: "{it} reads {disk_reads:count} pages a second from disk, against {usual(disk_reads):count} before: what its queries read does not fit its cache (shared_buffers)"
    holds: disk_reads > 20 * typical(disk_reads) + 1000
    harm: risk
    confirms: never
    about: (cache|buffer|hit|blks)
    explained_by: [table scans]
    by_clients: statements

  - failure_mode: sessions killed
    says: "{it} has {sessions_killed:count} of its clients' sessions a second killed by an administrator or a job (pg_terminate_backend)"
    holds: sessions_killed > 3 * typical(sessions_killed) + 0.2
    confirms: never
    about: (kill|terminat|session)
    explained_by: [service down, starting or stopping]

  - failure_mode: checkpoints too frequent
    says: "{it} was forced into {forced_checkpoints - typical(forced_checkpoints):count} checkpoints ahead of their time: it writes more WAL than max_wal_size allows, or a job runs CHECKPOINT"
    holds: forced_checkpoints > typical(forced_checkpoints) + 2
    harm: risk
    confirms: never
    about: (checkpoint|wal)
    explained_by: [mass update, mass insert, mass delete]

  - failure_mode: database grows
    says: "The database {datname} of {it} has grown from {usual(size)} to {size}[, while it inserts up to {recent(rows_inserted):count} and updates up to {recent(rows_updated):count} rows a second; each update leaves a dead row until a vacuum]"
    holds: size > 1.5 * usual(size) + 10e6
    harm: risk
    confirms: never
    about: (size|grow|bloat)
    explained_by: [mass update, mass insert]
    fills_disk: true

  - failure_mode: query storm
    says: "{it} runs {commits:count} transactions a second, against {typical(commits):count} before: a client polls, retries or sends many small queries for each request (N+1)"
    holds: commits > 6 * typical(commits) + 30
    harm: risk
    confirms: never
    about: (commit|transaction|quer|xact)
    by_clients: statements
    explained_by: [traffic surge]
