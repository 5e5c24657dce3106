# The upstreams of the VTS module and of NGINX Plus. `stub_status` names none.
calls:
  - series: nginx_vts_upstream_request_seconds_total
    callee: {labels: [upstream, backend]}
  - series: nginxplus_upstream_server_state
    callee: {labels: [upstream, server]}
