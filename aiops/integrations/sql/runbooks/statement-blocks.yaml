name: statement-blocks
title: A long statement blocks other sessions
detect:
  findings: [blocked by a statement]
diagnose:
  cause: A long statement in ${service} holds a lock that others wait for.
  failure_mode: blocked by a statement
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: blocked by a statement}
      value: true
action:
  - action: end_session
    args: {which: blocking, older_than: 2s}
cooldown: 15m
escalate: A large write can take as long to roll back as it has run.
