name: certificate-expiring
title: A TLS certificate is about to expire
detect:
  alerts:
    - BlackboxSslCertificateWillExpireSoon
    - BlackboxSslCertificateWillExpireVerySoon
    - CertificateExpiringSoon
    - CertManagerCertExpirySoon
    - SSLCertExpiringSoon
diagnose:
  cause: The certificate that the endpoint serves expires within 30 days, and is not renewed.
  failure_mode: certificate expiring
  checks:
    - name: It has at most 30 days left
      probe: certificate
      field: days_left
      op: "<="
      value: 30
    - name: It has not expired yet
      probe: certificate
      field: days_left
      op: ">"
      value: 0
escalate: >-
  Compare the served certificate with the one on disk or in the Secret. If that one is newer, reload
  the server. If not, read the log of certbot or cert-manager: a failed challenge is the usual cause.
