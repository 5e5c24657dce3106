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
  connect_failures:
    query: 'label_replace(rate(haproxy_backend_retry_warnings_total[rate]), "backend", "$1", "proxy", "(.+)")'
    unit: per_second
    by: backend
  bad_responses:
    query: 'label_replace(rate(haproxy_backend_response_errors_total[rate]), "backend", "$1", "proxy", "(.+)")'
    unit: per_second
    by: backend
  responses_denied:
    query: 'label_replace(rate(haproxy_backend_responses_denied_total[rate]), "backend", "$1", "proxy", "(.+)")'
    unit: per_second
    by: backend
  client_aborts:
    query: 'label_replace(rate(haproxy_backend_client_aborts_total[rate]), "backend", "$1", "proxy", "(.+)")'
    unit: per_second
    by: backend
  active_servers:
    query: 'label_replace(haproxy_backend_active_servers, "backend", "$1", "proxy", "(.+)")'
    by: backend
  backup_servers:
    query: 'label_replace(haproxy_backend_backup_servers, "backend", "$1", "proxy", "(.+)")'
    by: backend
  servers:
    query: 'count(label_replace(haproxy_server_weight, "backend", "$1", "proxy", "(.+)"))'
    by: backend
  backend_requests:
    query: 'label_replace(rate(haproxy_backend_sessions_total[rate]), "backend", "$1", "proxy", "(.+)")'
    unit: per_second
    by: backend
  server_requests:
    query: 'label_replace(rate(haproxy_server_sessions_total[rate]), "backend", "$1", "proxy", "(.+)")'
    unit: per_second
    by: [backend, server]
  times_down:
    query: 'label_replace(haproxy_server_check_up_down_total, "backend", "$1", "proxy", "(.+)")'
    by: [backend, server]
  check_times_out:
    query: 'label_replace(haproxy_server_check_status{state=~"L4TOUT|L7TOUT"} > 0, "backend", "$1", "proxy", "(.+)")'
    by: [backend, server]
  bad_requests: {query: 'sum(rate(haproxy_frontend_request_errors_total[rate]))', unit: per_second}
  redirect_share:
    query: sum(rate(haproxy_frontend_http_responses_total{code="3xx"}[rate])) / sum(rate(haproxy_frontend_http_responses_total[rate]))
    unit: share
  refused_share:
    query: sum(rate(haproxy_frontend_http_responses_total{code="4xx"}[rate])) / sum(rate(haproxy_frontend_http_responses_total[rate]))
    unit: share

words: [check, file]
when_well: "{it}[ serves {requests:count} requests a second][, and fails {error_share}]"
to_see_more: "{it} was read only from outside. Register its runtime socket as a target of {service}, to see and to drain its servers."

signs:
  - failure_mode: server down
    says: "{it} finds the server {server} of the backend {backend} down, since its health check has failed[; the last one got HTTP {check_code}][ ({check})]"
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
    advice: "Raise it: send `set maxconn frontend {frontend} {2 * frontend_limit:plain}` to its runtime socket."
    holds: frontend_sessions >= frontend_limit
    about: (session|connection)
    explained_by: [slow responses, process frozen]

  - failure_mode: connections exhausted
    says: "{it} has reached its global connection limit (maxconn): {last(sessions)} of {last(session_limit)}"
    advice: "Raise it: send `set maxconn global {2 * last(session_limit):plain}` to its runtime socket."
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
    advice: A restart fails in the same way. Put back the last good configuration, and test it with `haproxy -c -f {file}`.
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

  - failure_mode: connections to servers fail
    says: "{it} retries {connect_failures:count} connections a second to servers of the backend {backend} that refuse them or time out, and that no health check has taken out"
    holds: connect_failures > 3 * typical(connect_failures) + 0.3 and not server_down == 1
    confirms: never
    depth: 1
    downstream: true
    about: (retr|redispatch|connection)

  - failure_mode: responses broken off
    says: "{it} gets {bad_responses:count} responses a second from the backend {backend} that are invalid, too large for its buffer, cut off or past its timeout"
    holds: bad_responses > 3 * typical(bad_responses) + 0.3
    harm: symptom
    about: (response|error|5 ?xx)

  - failure_mode: responses denied
    says: "{it} denies {responses_denied:count} responses a second of the backend {backend}, by an http-response rule in its configuration"
    holds: responses_denied > 3 * typical(responses_denied) + 0.3
    confirms: never
    about: (denied|block|error|5 ?xx)

  - failure_mode: clients give up
    says: "{client_aborts:count} clients a second of {it} abort their requests to the backend {backend} before the answer has come"
    holds: client_aborts > 3 * typical(client_aborts) + 0.5
    harm: risk
    confirms: never
    about: abort
    explained_by: [slow responses, process frozen]

  - failure_mode: bad requests
    says: "{it} gets {bad_requests:count} requests a second that it cannot read: they are invalid, too large for its buffer, in another protocol, or not sent within its timeout"
    holds: bad_requests > 3 * typical(bad_requests) + 1
    harm: risk
    confirms: never
    about: (request errors|4 ?xx|invalid|bad)

  - failure_mode: requests redirected
    says: "{it} answers {redirect_share} of its requests with a redirect (3xx), against {usual(redirect_share)} before"
    holds: redirect_share > 3 * typical(redirect_share) + 0.4
    confirms: never
    depth: 1
    downstream: true
    about: (redirect|3 ?xx)

  - failure_mode: backup server in use
    says: "{it} sends the requests of the backend {backend} to its backup server, since no other is up or they are all marked as backup"
    holds: active_servers == 0 and backup_servers > 0 and typical(active_servers) > 0
    confirms: never
    depth: 1
    downstream: true
    about: *servers
    explained_by: [server down, server in maintenance, health check is wrong]

  - failure_mode: server removed
    says: "{it} has {servers} servers in the backend {backend}, against {typical(servers)} before: one was removed from its configuration"
    holds: servers < typical(servers)
    harm: risk
    confirms: never
    about: (server|backend|traffic|load)

  - failure_mode: uneven load
    says: "{it} sends {server_requests / backend_requests:share} of the requests of the backend {backend} to the server {server}, although {active_servers} are up: its weights, its balance algorithm or sticky sessions load them unevenly"
    holds: active_servers > 1 and backend_requests > 2 and server_requests / backend_requests > 0.9 and typical(server_requests / backend_requests) < 0.7
    harm: risk
    confirms: never
    about: (balanc|uneven|skew|load|traffic|sessions)

  - failure_mode: server flaps
    says: "{it} has taken the server {server} of the backend {backend} down and up again {times_down - typical(times_down):count} times: its health check flaps"
    holds: times_down > typical(times_down) + 1
    confirms: never
    depth: 1
    downstream: true
    about: (flap|health|check)

  - failure_mode: health check times out
    says: "The health check of {it} times out on the server {server} of the backend {backend}: the server is slow, or the check's timeout is too short"
    holds: check_times_out == 1 and server_down == 1
    confirms: never
    depth: 1
    downstream: true
    about: *servers

  - failure_mode: servers ejected on errors
    says: "{it} marks servers down for the errors of ordinary requests, and not by its health check (observe, error-limit and on-error)"
    advice: If a few bad requests can take every server out, raise error-limit, or observe layer4 only.
    own_log: "is DOWN, reason: Health analyze"
    # Where nobody has changed the rule, it does what it is meant to.
    downstream: true
    confirms: never
    about: *servers

  - failure_mode: server made a backup
    says: "{it} keeps {backup_servers} of the servers of the backend {backend} as a backup, against {typical(backup_servers)} before, and sends it no requests while another is up"
    holds: backup_servers > typical(backup_servers) and active_servers > 0
    harm: risk
    confirms: never
    about: (backup|balanc|uneven|traffic)
