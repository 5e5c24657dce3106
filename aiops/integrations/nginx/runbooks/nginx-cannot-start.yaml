name: nginx-cannot-start
title: nginx refuses to start
detect:
  alerts: [NginxDown, NginxInstanceDown]
diagnose:
  cause: nginx exits as it starts, with an emergency message. A restart would fail in the same way.
  failure_mode: start fails
  checks:
    - name: The process manager says that it is not running
      probe: process_status
      field: running
      value: false
    - name: Its journal has an emergency message
      probe: journal_logs
      args: {contains: "[emerg]"}
      field: lines
      op: ">="
      value: 1
escalate: >-
  The message names the file and line, the certificate that cannot be read, or the port that is
  taken. Put back the last good configuration, confirm it with `nginx -t`, then start nginx.
