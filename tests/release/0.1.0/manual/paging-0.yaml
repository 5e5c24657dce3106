teams:
  - name: shop
channels:
  - name: shop-mail
    kind: apprise
    secrets: {url: "mailtos://aiops:${env:SMTP_PASSWORD}@mail.example.com?to=shop@example.com"}
  - name: shop-pager
    kind: pagerduty
    secrets: {routing_key: "${env:PAGERDUTY_KEY}"}
routes:
  - name: shop-critical
    team: shop
    min_severity: critical
    levels:
      - {channels: [shop-pager], wait: 10m}
      - {channels: [shop-mail]}
  - name: fallback
    min_severity: warning
    levels:
      - {channels: [shop-mail]}
