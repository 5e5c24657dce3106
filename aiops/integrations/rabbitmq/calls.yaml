# Micrometer's metrics of the Java client.
calls:
  - series: rabbitmq_acknowledged_published_total
    callee: {technology: rabbitmq}
