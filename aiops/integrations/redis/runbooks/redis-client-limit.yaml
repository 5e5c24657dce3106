name: redis-client-limit
title: Redis is at its limit of clients
detect:
  findings: [connections exhausted]
  matchers: technology="redis"
diagnose:
  cause: ${service} has reached maxclients.
  failure_mode: connections exhausted
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: connections exhausted}
      value: true
action:
  - action: raise_redis_limit
    args: {limit: maxclients, factor: 2}
cooldown: 30m
escalate: If the count goes on rising, a client leaks connections.
