name: claim-filling-up
title: A volume claim that may grow is full, or nearly so
detect:
  findings: [claim full, claim nearly full]
diagnose:
  cause: The claim ${labels.persistentvolumeclaim} of ${service} is filling up.
  failure_mode: claim full
  checks:
    - name: Its storage class lets it grow
      probe: kubernetes_claim
      field: growable
      value: true
    - name: It is not being resized already
      probe: kubernetes_claim
      field: satisfied
      value: true
action:
  - action: grow_claim
    args: {factor: 1.5}
cooldown: 6h
escalate: More room only buys time if nothing ever removes the data. See what has grown.
