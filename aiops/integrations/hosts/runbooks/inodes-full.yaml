name: inodes-full
title: A file system is running out of inodes
detect:
  findings: [inodes exhausted, inodes nearly exhausted]
  alerts:
    - HostInodesMayFillIn24Hours
    - HostOutOfInodes
    - KubePersistentVolumeInodesFillingUp
    - NodeFilesystemAlmostOutOfFiles
    - NodeFilesystemFilesFillingUp
diagnose:
  cause: The file system that holds the registered folder has too many files.
  failure_mode: inodes exhausted
  checks:
    - name: At least 80% of the inodes are used
      probe: disk_usage
      field: inodes_used_percent
      op: ">="
      value: 80
action:
  - action: clean_disk
verify:
  - name: Less than 80% of the inodes are used
    probe: disk_usage
    field: inodes_used_percent
    op: "<"
    value: 80
cooldown: 30m
escalate: >-
  Find the folder with the most files with `du --inodes -x`. Session files, mail queues and caches
  are the usual ones. Deleting a few large files does not help.
