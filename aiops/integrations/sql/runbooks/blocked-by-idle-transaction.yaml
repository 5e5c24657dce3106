name: blocked-by-idle-transaction
title: Queries wait behind a transaction that was left open
detect:
  alerts:
    - MySQLInnoDBLockWaits
    - MysqlHighThreadsRunning
    - PostgresqlBlockedQueries
    - PostgresqlTooManyLocksAcquired
    - PostgresHasTooManyLocks
diagnose:
  cause: A session holds a lock in a transaction that it has left open, and runs nothing.
  failure_mode: blocked by an idle transaction
  checks:
    - name: A session has waited for a lock for at least 30 seconds
      probe: database_locks
      field: longest_wait_seconds
      op: ">="
      value: 30
    - name: The session at the head of the queue is idle
      probe: database_locks
      field: idle_blockers
      op: ">="
      value: 1
escalate: >-
  There is no statement to cancel. Ask the session's owner to commit or roll back, or end the session,
  which discards its work. In PostgreSQL, idle_in_transaction_session_timeout keeps it from recurring.
