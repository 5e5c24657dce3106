# The windows are seconds long, so that a demo is quick. Real ones are minutes.
groups:
  - name: shop
    rules:
      - alert: ServiceDown
        expr: up{job="shop"} == 0
        for: 2s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} does not answer"

      - alert: DiskFull
        expr: volume_used_bytes / volume_size_bytes > 0.9
        for: 1s
        labels: {severity: warning}
        annotations:
          summary: "The volume of {{ $labels.service }} is {{ $value | humanizePercentage }} full"

      - alert: MemoryHigh
        expr: process_resident_memory_bytes{job="shop"} > 120e6
        for: 1s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} holds {{ $value | humanize }}B of memory"

      - alert: HighErrorRate
        expr: |
          sum by (service) (rate(http_request_duration_seconds_count{status=~"5.."}[5s]))
            / sum by (service) (rate(http_request_duration_seconds_count[5s])) > 0.25
        for: 2s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} fails {{ $value | humanizePercentage }} of its requests"

      - alert: PaymentsDeclined
        expr: |
          sum by (service) (rate(payment_charges_total{outcome="declined"}[5s]))
            / sum by (service) (rate(payment_charges_total[5s])) > 0.5
        for: 1s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of cards are declined"

      - alert: StaleSuggestions
        expr: visits_unindexed > 3
        labels: {severity: warning}
        annotations:
          summary: "The suggestions of {{ $labels.service }} miss the latest visits"

      - alert: SlowPages
        expr: |
          sum by (service) (rate(http_request_duration_seconds_sum{service="storefront"}[5s]))
            / sum by (service) (rate(http_request_duration_seconds_count[5s])) > 0.5
        for: 5s
        labels: {severity: warning}
        annotations:
          summary: "A page of the shop takes {{ $value | humanizeDuration }}"
