name: idle-transaction-blocks
title: A transaction that was left idle blocks other sessions
detect:
  findings: [blocked by an idle transaction]
diagnose:
  cause: A session of ${service} holds a lock in a transaction that it has left open.
  failure_mode: blocked by an idle transaction
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: blocked by an idle transaction}
      value: true
action:
  - action: end_session
    args: {which: blocking, older_than: 2s}
cooldown: 15m
escalate: A time limit for idle transactions keeps it from coming back.
