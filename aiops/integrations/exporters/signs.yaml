# Whether a thing answers at all: Prometheus's view, its exporter's, ours and its callers'.
everywhere: scraped
exporter: ['.+_exporter_build_info', '.+_exporter_scrapes_total']
families:
  alive: '[a-z]+_up'
  failed: '[a-z]+_exporter_last_scrape_error'
figures:
  scraped: {query: up, means: errors}
  up: $alive
  scrape_time: {query: scrape_duration_seconds, unit: seconds}
  samples: scrape_samples_scraped
  exporter_error: {query: '$failed{err!=""}', by: err}
  samples_kept: scrape_samples_post_metric_relabeling
  # For a technology to give.
  up_at_first_try:
  # The look itself gives these.
  exported:
  answers:
  refuses_us:
  exporter_runs:
  exporter_frozen:
  callers_well:
  scrape_refused:
  scrape_hangs:
  targets_answering:
  scrape_interval: {unit: seconds}
  earlier_interval: {unit: seconds}

signs:
  - failure_mode: service down
    says: "{it} is down and refuses connections"
    advice: See whether its process runs on {host}, and what its log said last.
    holds: not exported and scraped == 0 and scrape_refused == 1 and not answers == 1
    callers_log:
      - '(?i)connection refused|ECONNREFUSED|actively refused'
      - 'Communications link failure|The connection attempt failed|UnableToConnect on'
      - '(?i)No such file or directory.*(\.sock|\.s\.PGSQL)|(\.sock|\.s\.PGSQL).*No such file or directory'
      - "Can't connect to (local )?(MySQL )?server .*\\((111|2)\\b"
    # The last scrape may be older than its end.
    unless: answers == 1 or (((exported and up == 1) or (scraped == 1 and not exported)) and not running == 0)
    otherwise: cannot reach a dependency
    depth: 1
    confirms: corroborated
    about: &down (down|missing|up\b|unreachable|unavailable|absent|dead|stopped|crash|not running)
    explained_by: [host down]
    quotes: true

  - failure_mode: service down
    says: "{it} is down: it does not answer[ its scrape ({scrape_error})]"
    advice: See whether its process runs on {host}, and what its log said last.
    holds: not exported and scraped == 0 and not known(scrape_refused) and not answers == 1
    depth: 1
    confirms: corroborated
    about: *down
    explained_by: [host down]
    quotes: true

  - failure_mode: service down
    says: "{it} is down, or turns connections away: its exporter runs, and cannot reach it"
    advice: See whether its process runs on {host}, and what its log said last.
    holds: exported and up == 0 and not answers == 1
    depth: 1
    confirms: corroborated
    about: *down
    explained_by: [not responding]
    quotes: true

  - failure_mode: not listening
    says: "{it} runs, but refuses connections at the address that its clients use[: it listens on port {ports}]"
    advice: Compare the address and the port in its configuration with its clients'. `ss -ltnp` on {host} shows where it listens.
    holds: >-
      running == 1 and ago(started_at) > 3 and jumps(started_at) < 3 and not (scraped == 1 and not exported)
      and (refuses_us == 1 or (not exported and scraped == 0 and scrape_refused == 1 and not answers == 1))
    confirms: never
    about: *down
    explained_by: [frontend disabled, in maintenance mode, starting or stopping, process stopped, process crashed, start fails]
    upstream: true

  - failure_mode: not responding
    says: "{it} is not responding: calls to it hang and time out"
    advice: See whether its process is frozen, starved of CPU, or stuck in one long piece of work.
    holds: scraped == 0 and scrape_hangs == 1 and not (scrape_time < 0.25 or answers == 1 or exporter_frozen > 0 or callers_well == 1)
    callers_log: '(?i)timed? ?out|TimeoutError|ETIMEDOUT|deadline exceeded|timeout (expired|reading|writing|connecting)'
    otherwise: dependency times out
    depth: 1
    downstream: true
    confirms: corroborated
    about: *down
    explained_by: [host down]

  # Where the exporter does not try again, a slow scrape is a wait for the server.
  - failure_mode: not responding
    says: "{it} is not responding: it hangs, and its exporter's calls to it time out"
    advice: See whether its process is frozen, starved of CPU, or stuck in one long piece of work.
    holds: up_at_first_try == 0 and scrape_time > 0.9 and scrape_time > 5 * typical(scrape_time) and not answers == 1
    depth: 1
    downstream: true
    confirms: corroborated
    about: *down

  - failure_mode: drops connections
    says: "{it} closes connections without an answer"
    advice: Its own log should say why; a crash, a restart and a connection limit all look like this.
    callers_log: '(?i)connection reset by peer|ECONNRESET|prematurely closed|RemoteDisconnected|closed the connection unexpectedly|Connection closed by server|socket hang up|server has gone away|Lost connection to'
    depth: 1
    downstream: true
    confirms: never
    explained_by: [service down, not responding, backends crash]

  - failure_mode: exporter down
    says: >-
      The exporter of {it} is down[ ({scrape_error})], so only its metrics are missing; nothing shows a fault in {service} itself
    advice: Start the exporter that serves {instance}.
    holds: exported and (exporter_runs == 0 or (scraped == 0 and not scrape_refused == 0))
    harm: risk
    about: *down
    explained_by: [host down]

  - failure_mode: exporter frozen
    says: >-
      The exporter of {it} was suspended by a signal and hangs, so only its metrics are missing; nothing shows a fault in {service} itself
    advice: Restart the exporter that serves {instance}.
    holds: exporter_frozen > 0
    harm: risk
    about: *down

  - failure_mode: exporter hangs
    says: >-
      The exporter of {it} hangs and its scrapes time out, so only its metrics are missing; nothing shows a fault in {service} itself
    advice: Restart the exporter that serves {instance}.
    holds: exported and scraped == 0 and scrape_hangs == 1 and not scrape_time < 0.25 and (answers == 1 or callers_well == 1)
    harm: risk
    confirms: never
    explained_by: [exporter frozen]
    about: *down

  - failure_mode: exporter cannot connect
    says: >-
      The exporter of {it} cannot connect or log in to it, so only its metrics are missing; {service} itself answers
    advice: Check the address and the password that the exporter was given.
    # The last scrape may be older than its start.
    holds: exported and up == 0 and answers == 1 and not ago(started_at) < 30
    harm: risk
    explained_by: [starting or stopping, loading data, backends crash, crash loop, drops connections, connections exhausted]
    about: (down|up\b|exporter|missing)

  - failure_mode: scrape fails
    says: "{it} answers, but its metrics cannot be scraped[: {scrape_error}]"
    advice: Get {instance}'s metrics by hand, and compare the reply with the job's scrape settings.
    holds: >-
      scraped == 0 and (scrape_refused + scrape_hangs == 0 or (not exported and answers == 1))
    harm: risk
    about: *down
    explained_by: [scrape settings changed, sample limit exceeded, scrape limit exceeded]
    confirms: never

  - failure_mode: scrape timeout too short
    says: "The scrapes of {it} are given up after {scrape_time}[, and take {typical(scrape_time)} as a rule]: their timeout is set too short"
    advice: Compare the job's scrape_timeout with its last good value, and mind its unit.
    holds: scraped == 0 and scrape_hangs == 1 and scrape_time < 0.25
    harm: risk
    about: *down
    explained_by: [scrape settings changed]
    confirms: never

  - failure_mode: too many series
    says: "The series that {it} exposes have grown from {typical(samples)} to {samples}, as when a label has unbounded values (high cardinality)"
    advice: Get {instance}'s metrics by hand, and see which label has a new value for each request or user.
    holds: samples > 3 * typical(samples) + 300 and typical(samples) > 0
    harm: risk
    about: (cardinality|series|sample)
    explained_by: [bad release]
    confirms: never

  - failure_mode: host down
    says: "The host {it} is down or cut off: none of its scrape targets answers"
    advice: Reach it through its console or its provider's.
    holds: scraped == 0 and targets_answering == 0 and not answers == 1 and not known(load)
    depth: 3
    confirms: corroborated
    about: *down

  - failure_mode: series dropped
    says: "Prometheus drops {samples - samples_kept:count} of the {samples} series of {it} by a relabelling rule (metric_relabel_configs), so only its metrics are missing"
    holds: samples_kept / samples < 0.9 * typical(samples_kept / samples) and scraped == 1
    harm: risk
    confirms: never
    about: (absent|missing|no traffic|no data|sample)
    explained_by: [scrape settings changed]

  - failure_mode: scraped less often
    says: "Prometheus now scrapes {it} only every {scrape_interval}, against {earlier_interval} before (scrape_interval), so a rule with a short range finds too few samples"
    holds: scrape_interval > 2.5 * earlier_interval and scraped == 1
    harm: risk
    confirms: never
    about: (absent|missing|no traffic|no data|interval)
    explained_by: [scrape settings changed]

  - failure_mode: series gone
    says: "{it} is scraped, but exposes only {samples} series, against {typical(samples)} before: metrics were removed or renamed, or a collector fails"
    holds: samples < 0.5 * usual(samples) and scraped == 1 and not up == 0 and not jumps(started_at) > 0
    harm: risk
    confirms: never
    depth: 1
    about: (absent|no data|sample)
    explained_by: [bad release]

  - failure_mode: slow scrapes
    says: "The scrapes of {it} take {scrape_time}, against {typical(scrape_time)} before"
    holds: scraped == 1 and alerted(scrape_time)
    harm: risk
    confirms: never
    depth: 1
    about: scrape
    explained_by: [too many series]
