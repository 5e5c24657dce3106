allowed_runbooks:
  - {name: service-down, targets: [cart]}        # without targets: any
freeze_windows:
  - name: friday-close
    starts_at: 2030-01-04T17:00+01:00
    ends_at: 2030-01-04T21:00+01:00
    repeat: weekly                               # never, daily or weekly
    time_zone: Europe/Berlin
    environment: production                      # without it: all
    allows_approved: true
settings:
  policy: {medium_auto_from: 0.95, two_people_for_high_risk: true}
