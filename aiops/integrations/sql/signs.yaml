# What the sessions of PostgreSQL and of MySQL show alike, through a read connection.
everywhere: signs
figures:
  lock_waiters:
  lock_wait: {unit: seconds}
  blocker_idle:
  blocker_age: {unit: seconds}
  statement_age: {unit: seconds}
  idle_transaction_age: {unit: seconds}
  is_replica:
  replicating:
  replica_lag: {unit: seconds}
  replication_held: {unit: seconds}

words: [blocker, blocker_user, blocker_statement, end_session, statement, waiting_statement, waits_for, idler, idler_user, replication_error, holder_id, holder_statement, end_holder]
signs:
  - failure_mode: blocked by an idle transaction
    says: >-
      {it} is blocked by a transaction left idle: session {blocker}[ of {blocker_user}] has held a lock for {blocker_age} without committing, and {lock_waiters} sessions wait for it
    advice: Have its owner commit or roll back, or end it with {end_session}, which discards its work.
    holds: lock_waiters > 0 and blocker_idle == 1 and blocker_age > 2
    explained_by: [deadlocks]
    since: ago(lock_wait)
    depth: 3
    about: &locks (lock|block|idle|transaction|wait|threads running)
    by_clients: load

  - failure_mode: blocked by a statement
    says: >-
      {it} is blocked by a long statement: session {blocker}[ of {blocker_user}] has held a lock for {blocker_age}[ (“{blocker_statement}”)], and {lock_waiters} sessions wait for it
    advice: Read the statement first, since a migration may be better left to finish. {end_session} ends it.
    holds: lock_waiters > 0 and blocker_idle == 0 and blocker_age > 2
    explained_by: [table scans, deadlocks]
    since: ago(lock_wait)
    depth: 3
    about: *locks
    by_clients: load

  - failure_mode: blocked queries
    says: "{it} has {lock_waiters} sessions blocked, waiting for a lock[ for up to {lock_wait}][ ({waits_for})][, in “{waiting_statement}”]"
    holds: lock_waiters > 0 and not known(blocker_idle) and not lock_wait < 0.5
    # Who holds the lock is still to be found.
    confirms: never
    about: *locks

  - failure_mode: lock contention
    says: >-
      {it} has {lock_waiters} sessions queued for a lock that short transactions take in turn, as on a hot row[: they wait in “{waiting_statement}”]
    advice: Take that lock last in the transaction, and call nothing else while it is held.
    holds: lock_waiters > 1 and known(blocker_idle) and blocker_age <= 2
    harm: slows
    confirms: never
    explained_by: [deadlocks, table scans]
    by_clients: statements
    about: *locks

  - failure_mode: transaction left idle
    says: "{it} has a transaction left idle and open for {idle_transaction_age}[, in session {idler} of {idler_user}]"
    advice: Have its owner commit or roll back.
    holds: idle_transaction_age > 20
    since: ago(idle_transaction_age)
    harm: risk
    explained_by: [blocked by an idle transaction]
    about: (idle|transaction)
    by_clients: load

  - failure_mode: slow queries
    says: "{it} runs slow queries: the longest has taken {statement_age}[ (“{statement}”)]"
    advice: Read its plan with EXPLAIN. An index may be missing.
    holds: statement_age > 0.7 and not lock_waiters > 0 and not statement_age < 3 * typical(statement_age)
    since: ago(statement_age)
    harm: slows
    confirms: corroborated
    about: (slow|long|quer|duration)
    by_clients: statements

  - failure_mode: replication stopped
    says: "{it} has stopped replicating from its primary[: {replication_error}]"
    advice: See whether the primary is up, and what the replica's log says.
    holds: replicating == 0
    harm: risk
    explained_by: [service down, process stopped, process crashed, process not running]
    about: &replication (replica|slave|lag|standby)

  - failure_mode: replication blocked by a query
    says: "{it} cannot apply what its primary sends, since a long query holds a lock: session {holder_id} has run for {replication_held}[ (“{holder_statement}”)]"
    advice: Move the job that sends it to another replica. {end_holder} ends it.
    holds: replication_held > 5 and replica_lag > 0
    harm: slows
    since: ago(replica_lag)
    depth: 3
    about: *replication

  - failure_mode: replication lag
    says: "{it} lags {replica_lag} behind its primary"
    holds: replica_lag > 20
    harm: risk
    explained_by: [replication stopped, replication blocked by a query]
    about: *replication
