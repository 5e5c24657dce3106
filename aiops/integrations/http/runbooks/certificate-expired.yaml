name: certificate-expired
title: A TLS certificate has expired
detect:
  alerts:
    - BlackboxProbeFailed
    - BlackboxSslCertificateExpired
    - BlackboxSslCertificateWillExpireVerySoon
    - CertificateExpired
    - ProbeFailed
diagnose:
  cause: The certificate that the endpoint serves has expired, so clients refuse to connect.
  failure_mode: certificate expired
  checks:
    - name: Its last day has passed
      probe: certificate
      field: days_left
      op: "<="
      value: 0
escalate: >-
  Renew it, and reload every server and load balancer that serves it. Do not turn off verification in
  the clients. Then find out why neither the renewal nor the earlier warning worked.
