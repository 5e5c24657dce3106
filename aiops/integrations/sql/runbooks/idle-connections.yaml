name: idle-connections
title: Idle sessions use up the connections of a database
detect:
  findings: [connections exhausted]
  matchers: technology=~"postgresql|mysql"
diagnose:
  cause: ${service} has no connection left to give.
  failure_mode: connections exhausted
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: connections exhausted}
      value: true
action:
  - action: end_session
    args: {which: idle, older_than: 5s}
cooldown: 15m
escalate: If they come back, the client that opens them leaks connections, or its pools are too large.
