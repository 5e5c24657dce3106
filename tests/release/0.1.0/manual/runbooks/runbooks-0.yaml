name: mailer-stuck
title: The mailer has stopped sending
detect:
  alerts: [QueueBacklog]
  matchers: service="mailer", env!="dev"
diagnose:
  cause: ${service} runs, but sends nothing.
  failure_mode: worker stuck
  checks:
    - name: Nothing was sent for five minutes
      probe: promql
      args: {query: 'sum(rate(mails_sent_total{service="${service}"}[5m]))'}
      value: 0
    - name: The process runs
      probe: process_status
      value: true
action:
  - action: restart_service
verify:
  - probe: http
    field: ok
    value: true
cooldown: 30m
escalate: If a restart does not help, check the mail provider's status page.
