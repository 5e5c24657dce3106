ranker_queries:
  - name: grpc-latency
    metric: latency
    query: histogram_quantile(0.9, sum by (service, le) (rate(rpc_seconds_bucket[${window}])))
  - {name: cart-backlog, metric: queue_depth, service: cart, query: sum(carts_waiting)}
