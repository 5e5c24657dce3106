# HAProxy: its built-in metrics, those of haproxy_exporter, `show stat` and its log.
recognised_by:
  metrics: [haproxy_up, haproxy_process_nbthread]
  programs: '(?i)haproxy'
tier: proxy
exporter: [haproxy_up]
settings: ['haproxy_(process_max_connections|frontend_limit_sessions|server_limit_sessions|frontend_limit_session_rate)']
figures:
  requests:
    query:
      - sum(rate(haproxy_frontend_http_responses_total[rate]))
      - sum(rate(haproxy_frontend_sessions_total[rate]))
    unit: per_second
    means: traffic
  error_share:
    query: sum(rate(haproxy_frontend_http_responses_total{code="5xx"}[rate])) / sum(rate(haproxy_frontend_http_responses_total[rate]))
    unit: share
    means: errors
  server_down:
    query:
      - label_replace(haproxy_server_status{state="DOWN"}, "backend", "$1", "proxy", "(.*)")
      - 1 - haproxy_server_up
    by: [backend, server]
  server_withdrawn:
    query: label_replace(haproxy_server_status{state=~"MAINT|DRAIN"} > 0, "backend", "$1", "proxy", "(.*)")
    by: [backend, server]
  check_code:
    query: 'label_replace(haproxy_server_check_code > 0, "backend", "$1", "proxy", "(.+)")'
    unit: plain
    by: [backend, server]
  check_without_tls:
    query: 'label_replace(haproxy_server_check_status{state=~"L6RSP|L6TOUT"}, "backend", "$1", "proxy", "(.+)")'
    by: [backend, server]
  server_weight:
    query: 'label_replace(haproxy_server_weight, "backend", "$1", "proxy", "(.+)")'
    by: [backend, server]
  server_error_share:
    query: >-
      sum(label_replace(rate(haproxy_server_http_responses_total{code="5xx"}[rate]), "backend", "$1", "proxy", "(.+)"))
      / sum(label_replace(rate(haproxy_server_http_responses_total[rate]), "backend", "$1", "proxy", "(.+)"))
    unit: share
    by: [backend, server]
  server_sessions:
    query: 'label_replace(haproxy_server_current_sessions, "backend", "$1", "proxy", "(.+)")'
    by: [backend, server]
  server_limit:
    query: 'label_replace(haproxy_server_limit_sessions > 0, "backend", "$1", "proxy", "(.+)")'
    by: [backend, server]
  backend_error_share:
    query: >-
      sum(label_replace(rate(haproxy_backend_http_responses_total{code="5xx"}[rate]), "backend", "$1", "proxy", "(.+)"))
      / sum(label_replace(rate(haproxy_backend_http_responses_total[rate]), "backend", "$1", "proxy", "(.+)"))
    unit: share
    by: backend
  servers_up:
    query:
      - label_replace(haproxy_backend_active_servers + haproxy_backend_backup_servers, "backend", "$1", "proxy", "(.+)")
      - haproxy_backend_current_server
    by: backend
  queued:
    query: 'label_replace(haproxy_backend_current_queue, "backend", "$1", "proxy", "(.+)")'
    by: backend
  frontend_sessions:
    query: 'label_replace(haproxy_frontend_current_sessions, "frontend", "$1", "proxy", "(.+)")'
    by: frontend
  frontend_limit:
    query: 'label_replace(haproxy_frontend_limit_sessions, "frontend", "$1", "proxy", "(.+)")'
    by: frontend
  frontend_open:
    query: 'label_replace(haproxy_frontend_status{state="UP"}, "frontend", "$1", "proxy", "(.+)")'
    by: frontend
  denied:
    query: 'label_replace(rate(haproxy_frontend_requests_denied_total[rate]), "frontend", "$1", "proxy", "(.+)")'
    unit: per_second
    by: frontend
  session_rate:
    query: 'label_replace(rate(haproxy_frontend_sessions_total[rate]), "frontend", "$1", "proxy", "(.+)")'
    unit: per_second
    by: frontend
  session_rate_limit:
    query: 'label_replace(haproxy_frontend_limit_session_rate > 0, "frontend", "$1", "proxy", "(.+)")'
    by: frontend
  turned_away:
    query: >-
      label_replace(rate(haproxy_frontend_denied_connections_total[rate])
      + rate(haproxy_frontend_denied_sessions_total[rate]), "frontend", "$1", "proxy", "(.+)")
    unit: per_second
    by: frontend
  sessions: haproxy_process_current_connections
  session_limit: haproxy_process_max_connections
  started_at: {query: haproxy_process_start_time_seconds, unit: time}

words: [check]
when_well: "{it}[ serves {requests:count} requests a second][, and fails {error_share}]"
to_see_more: "{it} was read only from outside. Register its runtime socket as a target of {service}, to see and to drain its servers."

signs:
  - failure_mode: server down
    says: "{it} finds the server {server} of the backend {backend} down, since its health check fails[ with HTTP {check_code}][ ({check})]"
    advice: Look at that server, and at the health check's path and port.
    holds: server_down == 1
    depth: 1
    downstream: true
    confirms: never
    explained_by: [server in maintenance]
    about: &servers (server|backend|health|down)

  - failure_mode: health check is wrong
    says: "{it} takes the server {server} of the backend {backend} for down, because its health check gets HTTP {check_code}: the server answers, and does not have or allow what the check asks for"
    advice: Compare the path and the headers of `option httpchk` with what the server offers.
    holds: server_down == 1 and check_code > 400 and check_code < 500
    about: *servers
    explained_by: [bad release]

  # Unlike the other refusals, this one does not show that the path or a header is at fault.
  - failure_mode: server rejects what the proxy sends
    says: "{it} takes the server {server} of the backend {backend} for down, because it answers the health check with HTTP 400: it cannot read what is sent, as with send-proxy to a server that does not expect the PROXY protocol, or plain HTTP to a TLS port"
    advice: Compare `send-proxy` and `ssl` on the server's line, and the request of `option httpchk`, with what the server expects.
    holds: server_down == 1 and check_code == 400
    confirms: never
    about: *servers
    explained_by: [bad release]

  - failure_mode: TLS handshake fails
    says: "{it} takes the server {server} of the backend {backend} for down, because the TLS handshake of its health check fails"
    advice: See whether the server speaks TLS at all, and whether its certificate is the one that the configuration expects.
    holds: server_down == 1 and check_without_tls == 1
    confirms: corroborated
    about: *servers

  - failure_mode: no servers left
    says: "{it} has no server left[ in the backend {backend}], and answers 503"
    holds: servers_up == 0 and not typical(servers_up) == 0
    own_log: "has no server available"
    harm: symptom
    about: *servers

  - failure_mode: server in maintenance
    says: "{it} has the server {server} of the backend {backend} disabled: somebody put it into maintenance or drained it"
    advice: "If the work is done, send `set server {backend}/{server} state ready` to its runtime socket."
    holds: server_withdrawn == 1 or (server_weight == 0 and typical(server_weight) > 0 and not server_down == 1)
    about: *servers

  - failure_mode: one server fails
    says: "{it} gets errors for {server_error_share} of the requests to the server {server} of the backend {backend}, and still sends it traffic"
    advice: "Drain it: send `set server {backend}/{server} state drain` to its runtime socket."
    holds: server_error_share > 0.5 and error_share < 0.6 * server_error_share and not backend_error_share > 0.7 * server_error_share and servers_up > 1
    depth: 1
    downstream: true
    about: (error|5 ?xx)

  - failure_mode: requests queue
    says: "{it} queues {queued} requests for the backend {backend}, whose servers are at their connection limit (maxconn)[ of {server_limit}]"
    advice: Either the servers are slow, or their maxconn is too low.
    holds: queued > 0
    downstream: true
    confirms: corroborated
    about: (queue|pending|session|saturat)

  - failure_mode: connections exhausted
    says: "{it} has reached the connection limit (maxconn) of its frontend {frontend}: {frontend_sessions} of {frontend_limit}"
    advice: "Raise it: send `set maxconn frontend {frontend} NUMBER` to its runtime socket."
    holds: frontend_sessions >= frontend_limit
    about: (session|connection)
    explained_by: [slow responses, process frozen]

  - failure_mode: connections exhausted
    says: "{it} has reached its global connection limit (maxconn): {last(sessions)} of {last(session_limit)}"
    advice: "Raise it: send `set maxconn global NUMBER` to its runtime socket."
    holds: last(sessions) >= last(session_limit)
    about: (session|connection)
    explained_by: [slow responses, process frozen]

  - failure_mode: rate limited
    says: "{it} is at the rate limit of its frontend {frontend}, which accepts only {session_rate_limit} sessions a second and lets the others wait"
    advice: Raise `rate-limit sessions` in its configuration.
    holds: session_rate > 0.7 * session_rate_limit or (session_rate_limit > 0 and typical(session_rate) > session_rate_limit)
    confirms: corroborated
    explained_by: [traffic surge]
    about: (session|rate)

  - failure_mode: connections rejected
    says: "{it} rejects {turned_away:count} connections a second on its frontend {frontend}, by a tcp-request rule in its configuration that denies them"
    holds: turned_away > 3 * usual(turned_away) + 0.5
    confirms: corroborated
    about: (denied|block|secur|connection)

  - failure_mode: frontend disabled
    says: "{it} has its frontend {frontend} stopped or disabled"
    advice: "Send `enable frontend {frontend}` to its runtime socket."
    holds: frontend_open == 0
    about: frontend

  - failure_mode: access forbidden
    says: "{it} denies {denied:count} requests a second on its frontend {frontend}, by a rule in its configuration"
    holds: denied > 3 * usual(denied) + 0.5
    about: (denied|block|secur)

  - failure_mode: configuration does not load
    says: "{it} cannot load its configuration, which is invalid"
    advice: A restart fails in the same way. Put back the last good configuration, and test it with `haproxy -c -f FILE`.
    own_log: '\[ALERT\].*(parsing \[|Fatal errors found in configuration|found in configuration file)'
    # After a reload that failed, it runs on as before.
    unless: running == 1 or (up == 1 and not running == 0)
    once: true
    depth: 3

  - failure_mode: dependency times out
    says: "{it} answers 504, because its servers take longer than its `timeout server`"
    own_log: ' 504 \d+ .* sH[-NIDV]{2} '
    depth: 1
    downstream: true
    confirms: never

  - failure_mode: requests routed nowhere
    says: "{it} answers 503, because its configuration gives requests no backend"
    advice: Compare the frontend's default_backend and use_backend rules with their last good version.
    own_log: ' (?P<frontend>\w+)~? \w+/<NOSRV> -1/-1/-1/-1/\d+ 503 '
    unless: servers_up == 0 or server_down == 1 or server_withdrawn == 1
    confirms: never
    depth: 1
