calls:
  # With the exporter's --export-client-list.
  - series: redis_connected_client_info
    caller: {labels: [name, host]}
    guess: true
  - series: lettuce_command_completion_seconds_count
    callee: {technology: redis}
