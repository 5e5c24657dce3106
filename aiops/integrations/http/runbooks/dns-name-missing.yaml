name: dns-name-missing
title: A name no longer resolves
detect:
  alerts: [BlackboxProbeFailed, DNSResolutionFailed, DnsProbeFailed, EndpointDown, ProbeFailed]
diagnose:
  cause: DNS says that the endpoint's name does not exist. The service behind it may be healthy.
  failure_mode: dns name missing
  checks:
    - name: The name does not resolve
      probe: dns
      field: resolves
      value: false
escalate: >-
  Ask the zone's own servers with `dig +trace`. If they lack the record, look at the last change to the
  zone and at the domain's expiry date. If they have it, the resolver is at fault, or still holds the
  earlier answer, for as long as the zone's negative TTL.
