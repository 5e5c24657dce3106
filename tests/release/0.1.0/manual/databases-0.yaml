connections:
  - name: replica
    kind: mysql
    config: {host: db2.example.com, username: aiops_read}
    secrets: {password: "${env:DB_READ_PASSWORD}"}
  - name: replica-write
    kind: mysql
    access: write
    config: {host: db2.example.com, username: aiops_write}
    secrets: {password: "${env:DB_WRITE_PASSWORD}"}
targets:
  - name: orders-replica
    kind: database
    service: orders-db
    connection: replica
    write_connection: replica-write
    config: {protected_users: [backup]}
