name: redis-memory-limit
title: Redis is at its memory limit and refuses writes
detect:
  findings: [memory limit reached]
  matchers: technology="redis"
diagnose:
  cause: ${service} has reached maxmemory, and evicts nothing.
  failure_mode: memory limit reached
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: memory limit reached}
      value: true
action:
  - action: raise_redis_limit
    args: {limit: maxmemory, factor: 2}
cooldown: 30m
escalate: A higher limit buys time. If the data goes on growing, look for keys that never expire.
