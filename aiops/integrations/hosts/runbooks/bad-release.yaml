name: bad-release
title: A service on a host fails since its release
detect:
  findings: [bad release]
  matchers: technology=""
diagnose:
  cause: The release of ${service} is at fault.
  failure_mode: bad release
  checks:
    - name: The sign holds
      probe: finding
      args: {failure_mode: bad release}
      value: true
action:
  - action: rollback_release
cooldown: 30m
escalate: Stop the pipeline, or it may deploy the same release again.
