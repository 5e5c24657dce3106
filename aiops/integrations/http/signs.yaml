# HTTP, TLS and DNS, as the blackbox exporter, an endpoint target and any client see them.
recognised_by:
  metrics: [probe_success]
tier: prober
exporter: [probe_success]
everywhere: signs
figures:
  probe_ok: probe_success
  http_status: {query: probe_http_status_code, unit: plain}
  probe_time: {query: probe_duration_seconds, unit: seconds}
  expires_at: {query: probe_ssl_earliest_cert_expiry, unit: time}
  untrusted:
  resolved: probe_ip_protocol
  wrong_content: probe_failed_due_to_regex
  redirects: probe_http_redirects
  wrong_ip_version:
  nothing_resolves:
  dns_replies: probe_dns_query_succeeded

words: [certificate_problem, missing_issuer]
signs:
  - failure_mode: probe fails
    says: "{it} fails its probe[, and answers HTTP {http_status * http_status / http_status}]"
    advice: Read the log of the server at that address, and of what stands behind it.
    holds: probe_ok == 0 or http_status >= 500
    harm: symptom
    about: (probe|http|down|fail|error)
    explained_by: [wrong content]

  - failure_mode: service down
    says: "{it} is down: its probe gets no connection, or no TLS handshake that it trusts"
    advice: Read the log of the server at that address, and of what stands behind it.
    holds: >-
      probe_ok == 0 and not http_status > 0 and not resolved == 0 and probe_time < 0.9 and not known(dns_replies)
      and not redirects > typical(redirects)
    depth: 1
    downstream: true
    confirms: never
    about: &probe (probe|http|down|fail|error)

  - failure_mode: not responding
    says: "{it} is slow or not responding: its probe hangs, and times out after {probe_time}"
    holds: probe_ok == 0 and not http_status > 0 and probe_time >= 0.9 and not known(dns_replies) and not resolved == 0
    depth: 1
    downstream: true
    confirms: never
    about: *probe

  # A 500, 502 or 504 is more often passed on from what stands behind the address.
  - failure_mode: endpoint unavailable
    says: "{it} is unavailable: it answers its probe with the error HTTP {http_status}"
    advice: Read the log of the server at that address, and of what stands behind it.
    holds: >-
      probe_ok == 0 and (http_status == 503 or (http_status >= 400 and http_status < 500 and http_status != 401
      and http_status != 403 and http_status != 404 and http_status != 410 and http_status != 429))
    depth: 1
    downstream: true
    confirms: never
    about: *probe

  - failure_mode: path not found
    says: "{it} answers its probe with HTTP {http_status}: the path does not exist where the request is sent"
    advice: See whether the route was removed, or whether a proxy sends the request elsewhere or changes its path.
    holds: probe_ok == 0 and (http_status == 404 or http_status == 410)
    depth: 1
    downstream: true
    confirms: never
    about: *probe

  - failure_mode: rate limited
    says: "{it} is rate limiting its clients: it answers its probe with HTTP 429 (too many requests)"
    holds: probe_ok == 0 and http_status == 429
    depth: 1
    downstream: true
    confirms: never
    about: *probe

  - failure_mode: slow responses
    says: "{it} is slow: its probe takes {probe_time}[, against {usual(probe_time)} before]"
    holds: probe_time > 0.8 and not probe_time < 3 * usual(probe_time)
    harm: symptom
    about: (slow|latenc|duration)

  - failure_mode: certificate expired
    says: "The TLS certificate of {it} has expired[, at {last(expires_at)}]"
    advice: Renew it, and reload the server. If the file on disk is already newer, the reload alone does it.
    holds: ago(last(expires_at)) > 0
    callers_log: "(?i)certificate (has|is) expired|CERT_HAS_EXPIRED|CertificateExpiredException"
    otherwise: cannot reach a dependency
    depth: 3
    about: &certificate (cert|ssl|tls)

  - failure_mode: certificate expiring
    says: "The TLS certificate of {it} expires in {-ago(expires_at):seconds}, at {expires_at}"
    advice: Compare the served certificate with the one on disk. If that one is newer, reload the server; if not, read the log of whatever renews it.
    holds: ago(expires_at) > -30 * 86400 and ago(expires_at) <= 0
    harm: risk
    about: *certificate

  - failure_mode: certificate not trusted
    says: "The TLS certificate of {it} is not trusted[: {certificate_problem}][. Either the server leaves the intermediate certificate “{missing_issuer}” out of its chain, or that is a CA which is not trusted here]"
    advice: Check its names, its issuer, and whether the server sends the whole chain.
    holds: untrusted == 1 and not ago(expires_at) > 0
    callers_log: "(?i)certificate verify failed|CERTIFICATE_VERIFY_FAILED|x509: |PKIX path|self.signed certificate|unable to verify the first certificate"
    otherwise: cannot reach a dependency
    confirms: corroborated
    about: *certificate

  - failure_mode: TLS handshake fails
    says: "{it} and its client have no TLS protocol version in common, so the handshake fails"
    advice: Compare the versions that each side allows, such as `ssl_protocols` in nginx.
    callers_log: "(?i)unsupported[ _]protocol|alert[ _]protocol[ _]version|no protocols available|protocol version not supported|version too low"
    otherwise: cannot reach a dependency

  - failure_mode: TLS handshake fails
    says: "{it} answers in plain text where its client expects TLS, so the handshake fails"
    advice: See whether TLS is switched on for that port, and whether the client has the right one.
    callers_log: "(?i)WRONG_VERSION_NUMBER|record layer failure|gave HTTP response to HTTPS client"
    otherwise: cannot reach a dependency

  # The alert does not say why.
  - failure_mode: TLS handshake fails
    says: "{it} refuses the TLS handshake, as when it shares no cipher or protocol version with its client[: {error}]"
    callers_log: "(?i)handshake[ _]failure|no shared cipher|alert[ _]internal[ _]error|unrecognized[ _]name"
    otherwise: cannot reach a dependency
    confirms: never

  - failure_mode: name does not resolve
    says: "The name of {it} does not resolve in DNS"
    advice: Check the record, and the resolver.
    holds: probe_ok == 0 and resolved == 0 and not known(wrong_ip_version)
    depth: 3
    about: (probe|dns|resol|down|fail)

  - failure_mode: resolver down
    says: "None of the names that {it} probes resolves in DNS, so the fault is in its resolver, and not in what it probes"
    advice: Try one of the names with dig on the prober's machine.
    holds: probe_ok == 0 and nothing_resolves == 1
    depth: 3
    confirms: never
    about: (probe|dns|resol|down|fail)

  - failure_mode: probe misconfigured
    says: "The prober {it} does not try {instance}, because it insists on the other IP version (IPv6 or IPv4); nothing shows a fault at that address"
    advice: Compare preferred_ip_protocol and ip_protocol_fallback in its module with the address.
    holds: probe_ok == 0 and wrong_ip_version == 1
    depth: 3
    confirms: never
    about: (probe|dns|resol|down|fail)

  - failure_mode: resolver down
    says: "The DNS server {it} does not answer queries"
    advice: See whether it runs, and whether its port is open for UDP and TCP.
    holds: probe_ok == 0 and dns_replies == 0 and not resolved == 0
    confirms: corroborated
    about: (probe|dns|resol|down|fail)

  # The exporter does not say whether the record is gone, or the server refuses or fails.
  - failure_mode: name does not resolve
    says: "The DNS server {it} answers, but does not resolve the probed name as expected"
    advice: Ask it with dig. NXDOMAIN means that the record is gone; SERVFAIL and REFUSED are the server's own trouble.
    holds: probe_ok == 0 and dns_replies == 1
    depth: 3
    confirms: corroborated
    about: (probe|dns|resol|down|fail)

  - failure_mode: wrong content
    says: "{it} answers, but not with the content that its probe expects"
    holds: wrong_content == 1
    harm: symptom
    about: (probe|content)

  - failure_mode: redirect loop
    says: "{it} redirects in a loop"
    holds: probe_ok == 0 and redirects >= 9
    about: (probe|http|redirect)

  - failure_mode: redirected to a dead end
    says: "{it} now redirects its probe to another address, such as its own with HTTPS, which does not answer"
    advice: "`curl -I {instance}` shows where to."
    holds: probe_ok == 0 and redirects > typical(redirects) and redirects < 9 and not http_status >= 400
    depth: 1
    downstream: true
    confirms: never
    about: *probe

  - failure_mode: client certificate required
    says: "{it} demands a client certificate (mutual TLS), and turns away clients that have none that it trusts"
    advice: If it is not meant to, take `ssl_verify_client on` or `verify required` out of its configuration.
    callers_log: "(?i)no required SSL certificate|alert certificate required|CERTIFICATE_REQUIRED|tls: certificate required|The SSL certificate error|client SSL certificate verify error"
    confirms: corroborated
    depth: 3

  - failure_mode: access forbidden
    says: "{it} demands credentials or forbids access: it answers its probe with HTTP {http_status}"
    holds: probe_ok == 0 and (http_status == 401 or http_status == 403)
    depth: 1
    downstream: true
    confirms: never
    about: *probe
