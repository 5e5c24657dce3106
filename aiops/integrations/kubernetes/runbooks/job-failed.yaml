name: job-failed
title: A run of a Job has failed
detect:
  findings: [job failed]
diagnose:
  cause: The latest run of ${service} has failed.
  failure_mode: job failed
  checks:
    - name: No later run has made up for it
      probe: kubernetes_job
      field: succeeded
      value: false
action:
  - action: rerun_job
cooldown: 6h
escalate: Run it again only if it is safe to run twice, and if what held it up has passed.
