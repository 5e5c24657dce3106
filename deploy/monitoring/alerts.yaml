# Alerts about AIOps itself, scraped as the job "aiops". Route them past AIOps, straight to a pager.
# Every web process reports the same figures, hence max().
groups:
  - name: aiops
    rules:
      - alert: AIOpsDown
        expr: absent(up{job="aiops"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No web process of AIOps answers, so alerts are not being taken.
          description: Check the web processes and PostgreSQL, and whether the scrape token has expired.
      - alert: AIOpsInboxLagging
        expr: max(aiops_inbox_lag_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Alerts wait {{ $value | humanizeDuration }} for triage.
          description: Check the triage worker and the scheduler.
      - alert: AIOpsDeliverySetAside
        expr: max(aiops_inbox_set_aside) > 0
        labels: {severity: warning}
        annotations:
          summary: A delivery could not be triaged.
          description: The admin's Deliveries page has the cause, and can retry it.
      - alert: AIOpsQueueStalled
        expr: max by (queue) (aiops_job_wait_seconds) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Jobs of the {{ $labels.queue }} queue wait {{ $value | humanizeDuration }}.
          description: Check that queue's worker, the scheduler and the broker.
      - alert: AIOpsJobsFailing
        expr: max by (queue) (aiops_jobs_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs of the {{ $labels.queue }} queue keep failing.
          description: The admin lists each job with its error.
      - alert: AIOpsIncidentOverdue
        expr: max(aiops_incidents_overdue) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An incident is past its deadline, and nobody has been paged.
          description: Check the scheduler.
      - alert: AIOpsPagingFailing
        expr: max(aiops_channels_failing) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A paging channel fails.
          description: Run aiops doctor.
      - alert: AIOpsOnCallGap
        expr: max(aiops_oncall_warnings) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Within two weeks there is a time at which nobody on call would be paged.
          description: See the On call page.
      - alert: AIOpsConnectionFailing
        expr: max(aiops_connections_failing) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A connection fails, so probes or actions that use it cannot run.
          description: Run aiops doctor.
      - alert: AIOpsTokenBudgetNearlySpent
        expr: sum(max by (model) (aiops_model_tokens_today)) > 0.9 * max(aiops_model_token_budget)
        labels: {severity: warning}
        annotations:
          summary: Nine tenths of today's model tokens are spent.
          description: Past the budget, incidents that need the agent are escalated.
      - alert: AIOpsRemediationPaused
        expr: max(aiops_remediation_paused) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Remediation has been paused for four hours.
          description: An approver can resume it in the console.
