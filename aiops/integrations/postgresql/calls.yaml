# A session's application or user is often named for the service that opened it.
calls:
  - series: pg_stat_activity_count > 0
    caller: {labels: [application_name, usename]}
    guess: true
