# A backend is mostly named for its service, and a server for its host.
calls:
  - series: haproxy_server_current_sessions
    callee: {labels: [proxy, backend, server]}
