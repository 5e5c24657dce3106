# The metrics that show whom an application calls.
calls:
  # The service graph of Tempo and of the OpenTelemetry Collector.
  - series: increase(traces_service_graph_request_total[1h]) > 0
    caller: {labels: client, names_services: true}
    callee: {labels: server, names_services: true}

  # Istio and Linkerd.
  - series: istio_requests_total{reporter="source"}
    caller: &source {labels: source_workload, namespace: source_workload_namespace, names_services: true}
    callee: &destination {labels: destination_workload, namespace: destination_workload_namespace, names_services: true}
  - series: istio_tcp_connections_opened_total{reporter="source"}
    caller: *source
    callee: *destination
  - series: tcp_open_total{direction="outbound",peer="dst"}
    caller: {labels: [deployment, statefulset], namespace: namespace, names_services: true}
    callee: {labels: [dst_deployment, dst_statefulset], namespace: dst_namespace, names_services: true}

  # OpenTelemetry's and Micrometer's clients.
  - series: http_client_request_duration_seconds_count
    callee: &server {labels: [server_address, net_peer_name]}
  - {series: http_client_duration_milliseconds_count, callee: *server}
  - {series: rpc_client_duration_milliseconds_count, callee: *server}
  - {series: db_client_operation_duration_seconds_count, callee: *server}
  - series: http_client_requests_seconds_count
    callee: {labels: [client_name, clientName]}
