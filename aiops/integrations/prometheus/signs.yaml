# Prometheus and Alertmanager, from their own metrics.
recognised_by:
  metrics: [prometheus_build_info, alertmanager_build_info]
  programs: '^(prometheus|(prometheus-)?alertmanager)$'
tier: monitoring
figures:
  config_loaded: [prometheus_config_last_reload_successful, alertmanager_config_last_reload_successful]
  reloaded_at: {query: prometheus_config_last_reload_success_timestamp_seconds, unit: time}
  rule_failures: {query: 'increase(prometheus_rule_evaluation_failures_total[rate]) > 0', by: rule_group}
  rules_missed: sum(increase(prometheus_rule_group_iterations_missed_total[rate]))
  alertmanagers: prometheus_notifications_alertmanagers_discovered
  alerts_lost: sum(increase(prometheus_notifications_errors_total[rate]))
  notifications_failed: {query: 'sum(increase(alertmanager_notifications_failed_total[rate])) > 0', by: integration}
  storage_failures: >-
    increase(prometheus_tsdb_compactions_failed_total[rate]) + increase(prometheus_tsdb_wal_writes_failed_total[rate])
    + increase(prometheus_tsdb_wal_corruptions_total[rate]) + increase(prometheus_tsdb_reloads_failures_total[rate])
    + increase(prometheus_tsdb_checkpoint_creations_failed_total[rate]) + increase(prometheus_tsdb_head_truncations_failed_total[rate])
  over_limit: increase(prometheus_target_scrapes_exceeded_sample_limit_total[rate])
  samples_rejected: >-
    increase(prometheus_target_scrapes_sample_duplicate_timestamp_total[rate])
    + increase(prometheus_target_scrapes_sample_out_of_order_total[rate])
  series: prometheus_tsdb_head_series
  remote_failures: >-
    sum(increase(prometheus_remote_storage_samples_failed_total[rate]))
    + sum(increase(prometheus_remote_storage_samples_retried_total[rate]))
  discovery_failures: {query: 'sum(increase(prometheus_sd_refresh_failures_total[rate])) > 0', by: mechanism}
  template_failures: increase(prometheus_template_text_expansion_failures_total[rate])
  remote_lag:
    query: max(prometheus_remote_storage_highest_timestamp_in_seconds) - min(prometheus_remote_storage_queue_highest_sent_timestamp_seconds)
    unit: seconds

when_well: "{it}[ holds {series} series]"

signs:
  - failure_mode: configuration is broken
    says: "{it} could not reload its configuration, which is invalid, and runs on the old one"
    advice: "`promtool check config FILE` or `amtool check-config FILE` names the line. Do not restart it before that is mended."
    holds: config_loaded == 0 and not config_fails == 0
    quotes: true
    harm: risk
    about: (config|reload)

  - failure_mode: configuration not reloaded
    says: "{it} still runs on its old configuration: its last reload failed, and the one on disk now passes its test"
    advice: Reload it.
    holds: config_loaded == 0 and config_fails == 0
    harm: risk
    about: (config|reload)

  - failure_mode: scrape settings changed
    says: "{it} loaded a new configuration at {reloaded_at}"
    advice: Compare the job's scrape settings with their last good version.
    holds: reloaded_at > 0
    since: reloaded_at
    harm: change
    about: reload

  - failure_mode: rules fail
    says: "{it} fails to evaluate rules in {rule_group}"
    advice: Its Rules page shows the error.
    holds: recent(rule_failures) > 0
    quotes: true
    harm: risk
    about: rule

  - failure_mode: rules too slow
    says: "{it} skips evaluations, because its rules take longer than their interval"
    holds: recent(rules_missed) > 0
    harm: risk
    about: (rule|slow)

  - failure_mode: alerts not delivered
    says: "{it} cannot deliver its alerts to an Alertmanager"
    holds: recent(alerts_lost) > 0 or (alertmanagers == 0 and typical(alertmanagers) > 0)
    harm: risk
    about: (alertmanager|notification)

  - failure_mode: notifications fail
    says: "{it} fails to send notifications through {integration}"
    advice: Its log has the receiver's answer.
    holds: recent(notifications_failed) > 0
    quotes: true
    harm: risk
    about: notification

  - failure_mode: storage fails
    says: "{it} cannot write or compact its time series database"
    holds: recent(storage_failures) > 0
    quotes: true
    harm: risk
    explained_by: [disk full]
    about: (tsdb|wal|compact)

  - failure_mode: sample limit exceeded
    says: "{it} drops the scrapes of a target that exposes more than its sample_limit"
    holds: recent(over_limit) > 0
    harm: risk
    about: (sample|scrape)

  - failure_mode: samples rejected
    says: "{it} rejects samples that are duplicates or out of order"
    advice: Two targets probably end up with the same labels.
    holds: recent(samples_rejected) > 0
    quotes: true
    harm: risk
    about: (sample|duplicate|order)

  - failure_mode: cardinality explosion
    says: "{it} holds {series} series, against {typical(series)} before"
    advice: Its TSDB status page shows the metric and the label that have grown.
    holds: series > 2 * typical(series) + 10000 or alerted(series)
    explained_by: [too many series]
    harm: risk
    about: (cardinality|series|memory)

  - failure_mode: discovery fails
    says: "{it} cannot refresh its targets through {mechanism} discovery"
    holds: recent(discovery_failures) > 0
    quotes: true
    harm: risk
    about: (discovery|sd\b|target)

  - failure_mode: templates fail
    says: "{it} cannot expand the template of an alert's label or annotation"
    holds: recent(template_failures) > 0
    quotes: true
    harm: risk
    about: template

  - failure_mode: remote write fails
    says: "{it} fails to send samples by remote write[: the receiver answers HTTP {answer}]"
    advice: After a 4xx they are lost. After any other error it tries again, for about two hours.
    holds: recent(remote_failures) > 0
    own_log: '(?:non-recoverable error|Failed to send batch, retrying)(?:.*HTTP status (?P<answer>\d+[\w ]*))?'
    # It writes the same line once a minute at most.
    once: true
    harm: risk
    depth: 3
    about: remote

  - failure_mode: remote write behind
    says: "{it} is {remote_lag} behind with its remote write"
    holds: remote_lag > 120
    quotes: true
    harm: risk
    about: remote
