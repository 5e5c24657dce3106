name: replication-stopped
title: A database replica has stopped following its source
detect:
  alerts:
    - MySQLReplicaLag
    - MySQLReplicationLag
    - MySQLReplicationNotRunning
    - MysqlSlaveIoThreadNotRunning
    - MysqlSlaveReplicationLag
    - MysqlSlaveSqlThreadNotRunning
    - PostgresqlReplicationLag
    - PostgresReplicationLag
diagnose:
  cause: The replica no longer receives or applies changes, so its data grows stale.
  failure_mode: replication stopped
  checks:
    - name: It is a replica
      probe: database_replication
      field: is_replica
      value: true
    - name: Replication is not running
      probe: database_replication
      field: running
      value: false
escalate: >-
  Take it out of the pool of readers, and do not fail over to it. Its error says whether it cannot
  connect or cannot apply a change. Skipping that change leaves it with other data than its source.
  Watch the source's disk: a PostgreSQL replication slot keeps all WAL that the replica has not taken.
