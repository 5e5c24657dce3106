name: blocked-queries
title: Queries wait behind a long statement
detect:
  alerts:
    - MySQLInnoDBLockWaits
    - MysqlHighThreadsRunning
    - PostgresqlBlockedQueries
    - PostgresqlTooManyLocksAcquired
    - PostgresHasTooManyLocks
diagnose:
  cause: A long statement holds a lock that other sessions wait for.
  failure_mode: blocked by a statement
  checks:
    - name: A session has waited for a lock for at least 30 seconds
      probe: database_locks
      field: longest_wait_seconds
      op: ">="
      value: 30
    - name: One session is at the head of the queue
      probe: database_locks
      field: blockers
      value: 1
    - name: That session is running a statement
      probe: database_locks
      field: idle_blockers
      value: 0
action:
  - action: kill_query
    args: {blocking: anything, older_than: 30s}
verify:
  - name: No session has waited for 30 seconds
    probe: database_locks
    field: longest_wait_seconds
    op: "<"
    value: 30
cooldown: 15m
escalate: >-
  Read the statement before you approve. A migration may be better left to finish, and a large write
  can take as long to roll back as it has run. If it comes back, stop the job that sends it.
