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
  over_body_limit: increase(prometheus_target_scrapes_exceeded_body_size_limit_total[rate])
  over_label_limit: increase(prometheus_target_scrape_pool_exceeded_label_limits_total[rate])
  over_target_limit: increase(prometheus_target_scrape_pool_exceeded_target_limit_total[rate])
  out_of_bounds: increase(prometheus_target_scrapes_sample_out_of_bounds_total[rate])
  job_targets: {query: prometheus_target_scrape_pool_targets, by: scrape_job}
  jobs: count(prometheus_target_scrape_pool_targets)
  rules: sum(prometheus_rule_group_rules)
  queries_running: prometheus_engine_queries
  query_limit: prometheus_engine_queries_concurrent_max
  invalid_alerts: sum(increase(alertmanager_alerts_invalid_total[rate]))
  silences: 'alertmanager_silences{state="active"}'
  suppressed: 'alertmanager_alerts{state="suppressed"}'

when_well: "{it}[ holds {series} series]"

words: [file]
signs:
  - failure_mode: configuration is broken
    says: "{it} could not reload its configuration, which is invalid, and runs on the old one"
    advice: "`promtool check config {file}` or `amtool check-config {file}` names the line. Do not restart it before that is mended."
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

  - failure_mode: scrape limit exceeded
    says: "{it} drops the scrapes of a job that passes its body_size_limit, its target_limit or a limit on labels (label_limit)"
    holds: recent(over_body_limit) > 0 or recent(over_label_limit) > 0 or recent(over_target_limit) > 0
    harm: risk
    confirms: never
    about: (limit|scrape)
    explained_by: [scrape settings changed]

  - failure_mode: timestamps out of bounds
    says: "{it} rejects samples whose timestamps are too old or too far ahead (out of bounds): a target sends its own, from a wrong clock or in a wrong unit"
    holds: recent(out_of_bounds) > 0
    harm: risk
    confirms: never
    about: (sample|bounds|timestamp|absent)

  - failure_mode: targets dropped
    says: "{it} scrapes {job_targets} targets of the job {scrape_job}, against {typical(job_targets)} before: its configuration, a relabelling rule or its discovery has dropped the others"
    holds: job_targets <= typical(job_targets) / 2 and typical(job_targets) > 0
    harm: risk
    confirms: never
    about: (target|job|absent|missing)
    explained_by: [scrape settings changed, discovery fails]

  - failure_mode: job removed
    says: "{it} scrapes {jobs} jobs, against {typical(jobs)} before: a job was removed from its configuration"
    holds: jobs < typical(jobs)
    harm: risk
    confirms: never
    about: (target|job|absent|missing)
    explained_by: [scrape settings changed]

  - failure_mode: rules lost
    says: "{it} has {rules} rules loaded, against {typical(rules)} before: rule files are missing, or no longer match rule_files"
    holds: rules < 0.8 * typical(rules)
    harm: risk
    confirms: never
    about: (rule|absent|missing)
    explained_by: [scrape settings changed]

  - failure_mode: queries pile up
    says: "{it} is overloaded by queries: {queries_running} run or wait, and it runs {query_limit} at most"
    holds: queries_running >= 0.8 * query_limit or alerted(queries_running)
    harm: risk
    confirms: never
    about: (quer|slow|rule)

  - failure_mode: alerts invalid
    says: "{it} rejects the alerts that it is sent as invalid"
    holds: recent(invalid_alerts) > 0
    harm: risk
    confirms: never
    quotes: true
    about: (alertmanager|notification|invalid)

  - failure_mode: alerts suppressed
    says: "{it} holds back {suppressed} alerts, against {typical(suppressed)} before, by its inhibit rules or its {silences} silences"
    holds: suppressed > 2 * typical(suppressed) + 1
    harm: risk
    confirms: never
    about: (silence|suppress|inhibit|notification)
