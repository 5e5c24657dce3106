name: disk-full
title: A disk is nearly full
detect:
  findings: [disk full, disk nearly full]
  alerts:
    - DiskFull
    - DiskAlmostFull
    - DiskSpaceLow
    - HostDiskMayFillIn24Hours
    - HostDiskWillFillIn24Hours
    - HostOutOfDiskSpace
    - KubePersistentVolumeFillingUp
    - NodeFilesystemAlmostOutOfSpace
    - NodeFilesystemSpaceFillingUp
diagnose:
  cause: The disk that holds the registered folder is nearly full.
  failure_mode: disk full
  checks:
    - name: At least 80% of the space is used
      probe: disk_usage
      field: used_percent
      op: ">="
      value: 80
action:
  - action: clean_disk
verify:
  - name: Less than 80% of the space is used
    probe: disk_usage
    field: used_percent
    op: "<"
    value: 80
cooldown: 30m
escalate: >-
  If cleaning frees too little, run the probe deleted_open_files: a deleted file keeps its space
  until the process that holds it is restarted. Otherwise grow the volume.
