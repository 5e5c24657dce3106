name: mysql-replica-lag
title: A MySQL replica lags behind a long query
detect:
  findings: [replication blocked by a query]
  alerts:
    - MySQLReplicaLag
    - MySQLReplicationLag
    - MysqlSlaveReplicationLag
diagnose:
  cause: A long query on the replica holds a lock that replication waits for.
  failure_mode: replication blocked by a query
  checks:
    - name: Replication is running
      probe: database_replication
      field: running
      value: true
    - name: The replica is behind
      probe: database_replication
      field: lag_seconds
      op: ">"
      value: 0
    - name: Replication waits behind a running statement
      probe: database_locks
      field: statements_blocking_replication
      op: ">="
      value: 1
action:
  - action: kill_query
    args: {blocking: replication, older_than: 5s}
verify:
  - name: Replication is running
    probe: database_replication
    field: running
    value: true
  - name: Replication waits for no lock
    probe: database_locks
    field: replication_waits
    value: false
cooldown: 15m
escalate: If the query comes back, find the job that sends it and move it to another replica.
