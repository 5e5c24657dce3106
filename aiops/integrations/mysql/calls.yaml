# With the exporter's --collect.info_schema.processlist.
calls:
  - series: mysql_info_schema_processlist_processes_by_user
    caller: {labels: mysql_user}
    guess: true
  - series: mysql_info_schema_processlist_processes_by_host
    caller: {labels: client_host}
    guess: true
