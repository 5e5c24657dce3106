# nginx: stub_status through its exporter, and the messages of its error log.
recognised_by:
  metrics: [nginx_up, nginx_http_connections]
  programs: '(?i)nginx|openresty'
tier: proxy
exporter: [nginx_up]
figures:
  up_at_first_try: nginx_up
  requests: {query: 'sum(rate(nginx_http_requests_total[rate]))', unit: per_second, means: traffic}
  error_share:
    query: sum(rate(nginx_http_requests_total{status=~"5.."}[rate])) / sum(rate(nginx_http_requests_total[rate]))
    unit: share
    means: errors
  latency:
    query: sum(rate(nginx_http_request_duration_seconds_sum[rate])) / sum(rate(nginx_http_request_duration_seconds_count[rate]))
    unit: seconds
    means: latency
  connections: nginx_connections_active
  dropped: {query: 'rate(nginx_connections_accepted[rate]) - rate(nginx_connections_handled[rate])', unit: per_second}
  reading: nginx_connections_reading
  idle_connections: nginx_connections_waiting
  accepted: {query: 'rate(nginx_connections_accepted[rate])', unit: per_second}

when_well: "{it}[ serves {requests:count} requests a second][ on {connections} connections]"

signs:
  - failure_mode: configuration does not load
    says: "{it} cannot load its configuration, which is invalid"
    advice: A restart fails in the same way. Put back the last good configuration, test it with `nginx -t`, and then start it.
    own_log: '\[emerg\] .*( in /\S+:\d+|open\(\) "[^"]*\.conf" failed|no "events" section)'
    # After a reload that failed, it runs on as before.
    unless: running == 1 or (up == 1 and not running == 0)
    once: true
    depth: 3

  - failure_mode: certificate does not load
    says: "{it} cannot load the TLS certificate or the key in its configuration"
    advice: A restart fails in the same way. Put back a certificate and a key that belong together, and test with `nginx -t`.
    own_log: '\[emerg\] .*(cannot load certificate|SSL_CTX_use_|key values mismatch)'
    # After a reload that failed, it runs on as before.
    unless: running == 1 or (up == 1 and not running == 0)
    once: true
    depth: 3

  - failure_mode: connections exhausted
    says: "{it} has too few worker_connections[ ({limit})], and drops new connections"
    advice: Raise worker_connections, or find who holds connections open with `ss -tn`.
    holds: dropped > 0.2
    own_log: '(?P<limit>\d+) worker_connections are not enough'
    depth: 3
    about: connection
    explained_by: [slow responses, process frozen]

  - failure_mode: connections pile up
    says: "{it} holds {connections} connections, against {usual(connections)} before"
    holds: connections > 5 * usual(connections) + 50 or alerted(connections)
    harm: symptom
    about: connection

  - failure_mode: no live upstreams
    says: "{it} has no live upstream server left, and answers 502"
    own_log: "no live upstreams"
    harm: symptom

  - failure_mode: rate limited
    says: "{it} rejects requests by its own rate limit[ (zone {zone})]"
    advice: Raise the limit_req or limit_conn setting, or find the client that floods it.
    own_log: 'limiting (requests|connections).* by zone "(?P<zone>[^"]+)"'
    depth: 3
    explained_by: [traffic surge]

  - failure_mode: request too large
    says: "{it} rejects request bodies that are larger than client_max_body_size (413)"
    own_log: "client intended to send too large"
    depth: 3

  - failure_mode: upstream header too large
    says: "{it} answers 502, because its upstream's headers are too big for proxy_buffer_size"
    own_log: "upstream sent too big header"
    depth: 3
    explained_by: [bad release]

  - failure_mode: upstream speaks another protocol
    says: "{it} does not understand its upstream: the protocol or the TLS settings do not fit"
    own_log: "upstream sent (invalid|no valid)|while SSL handshaking to upstream"

  - failure_mode: access forbidden
    says: "{it} forbids requests (403) by a rule in its configuration"
    own_log: "access forbidden by rule|directory index of .* is forbidden"
    depth: 3

  - failure_mode: authentication fails
    says: "{it} rejects its clients' credentials (401)"
    own_log: 'user "[^"]*"(: password mismatch| was not found in)'

  - failure_mode: redirect loop
    says: "{it} has a rewrite or redirection cycle in its configuration"
    own_log: "rewrite or internal redirection cycle"
    depth: 3

  - failure_mode: file missing
    says: "{it} cannot find the files that it should serve (404)"
    own_log: '\[error\].*(open\(\) "[^"]*" failed \(2:|"[^"]*" is not found)'
    confirms: never
    depth: 1

  - failure_mode: wrong protocol
    says: "{it} expects TLS on a port to which its clients speak plain HTTP"
    callers_log: "plain HTTP request was sent to HTTPS port"
    depth: 3

  - failure_mode: slow clients
    says: "{it} is held by {last(reading)} slow clients that never finish sending their request headers (slowloris)"
    advice: "Lower client_header_timeout, and limit the connections of one address with limit_conn."
    holds: last(reading) > 5 * typical(reading) + 20
    confirms: never
    depth: 3
    about: connection

  - failure_mode: idle connections pile up
    says: "{it} holds {idle_connections} idle keep-alive connections, against {usual(idle_connections)} before: a client opens them and leaves them open"
    holds: idle_connections > 5 * typical(idle_connections) + 40
    harm: slows
    confirms: never
    about: connection

  - failure_mode: keep-alive is off
    says: "{it} gets a new connection for each request, {accepted:count} a second against {typical(accepted):count} before: keep-alive is off, or its clients do not reuse connections"
    holds: accepted > 0.9 * requests and accepted > 2 and typical(accepted / requests) < 0.5
    harm: risk
    confirms: never
    about: (connection|accept|keep)
