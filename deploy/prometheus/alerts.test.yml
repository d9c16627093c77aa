# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: a healthy server, with a backup at each step
    interval: 5m
    input_series:
      - series: 'up{job="strongroom", instance="a"}'
        values: 1x600
      - series: 'strongroom_unreadable_figures{job="strongroom", instance="a"}'
        values: 0x600
      - series: 'strongroom_backup_success_timestamp_seconds{job="strongroom", instance="a"}'
        values: 1+300x600
      - series: 'strongroom_backup_max_age_seconds{job="strongroom", instance="a"}'
        values: 129600x600
      - series: 'strongroom_backup_failed{job="strongroom", instance="a"}'
        values: 0x600
      - series: 'strongroom_scrub_success_timestamp_seconds{job="strongroom", instance="a"}'
        values: 1x600
      - series: 'strongroom_scrub_max_age_seconds{job="strongroom", instance="a"}'
        values: 3888000x600
      - series: 'strongroom_scrub_damaged{job="strongroom", instance="a"}'
        values: 0x600
      - series: 'strongroom_snapshot_finished_timestamp_seconds{job="strongroom", instance="a"}'
        values: 1+300x600
      - series: 'strongroom_master_key_exported{job="strongroom", instance="a"}'
        values: 1x600
      - series: 'strongroom_stored_bytes{job="strongroom", instance="a"}'
        values: 500x600
      - series: 'strongroom_disk_free_bytes{job="strongroom", instance="a", place="store"}'
        values: 500x600
      - series: 'strongroom_disk_size_bytes{job="strongroom", instance="a", place="store"}'
        values: 1000x600
      - series: 'strongroom_device_state{job="strongroom", instance="a", state="retired"}'
        values: 0x600
      - series: 'strongroom_audit_dropped_events_total{job="strongroom", instance="a"}'
        values: 3x600
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2d
        exp_samples: []

  - name: two replicas whose backups have stopped give one alert
    interval: 5m
    input_series:
      - series: 'strongroom_backup_success_timestamp_seconds{job="strongroom", instance="a"}'
        values: 1x600
      - series: 'strongroom_backup_max_age_seconds{job="strongroom", instance="a"}'
        values: 129600x600
      - series: 'strongroom_backup_success_timestamp_seconds{job="strongroom", instance="b"}'
        values: 1x600
      - series: 'strongroom_backup_max_age_seconds{job="strongroom", instance="b"}'
        values: 129600x600
    promql_expr_test:
      - expr: *firing
        eval_time: 35h
        exp_samples: []
      - expr: *firing
        eval_time: 37h
        exp_samples:
          - {labels: '{alertname="StrongroomBackupOverdue"}', value: 1}
    alert_rule_test:
      - alertname: StrongroomBackupOverdue
        eval_time: 48h
        exp_alerts:
          - exp_labels: {job: strongroom, severity: critical}
            exp_annotations:
              summary: The last good backup is 1d 23h 59m 59s old.
              description: The admin page and the log give the cause.

  - name: times that a wrong clock put years ahead do not pass for recent ones
    interval: 5m
    input_series:
      - series: 'strongroom_backup_success_timestamp_seconds{job="strongroom", instance="a"}'
        values: 99999999x600
      - series: 'strongroom_backup_max_age_seconds{job="strongroom", instance="a"}'
        values: 129600x600
      - series: 'strongroom_scrub_success_timestamp_seconds{job="strongroom", instance="a"}'
        values: 99999999x600
      - series: 'strongroom_scrub_max_age_seconds{job="strongroom", instance="a"}'
        values: 3888000x600
      - series: 'strongroom_snapshot_finished_timestamp_seconds{job="strongroom", instance="a"}'
        values: 99999999x600
    promql_expr_test:
      - expr: *firing
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="StrongroomBackupOverdue"}', value: 1}
          - {labels: '{alertname="StrongroomScrubOverdue"}', value: 1}
          - {labels: '{alertname="StrongroomSnapshotOverdue"}', value: 1}

  - name: a new installation has an hour for its key, and a day for its backup
    interval: 5m
    input_series:
      - series: 'strongroom_backup_success_timestamp_seconds{job="strongroom", instance="a"}'
        values: 0x600
      - series: 'strongroom_backup_max_age_seconds{job="strongroom", instance="a"}'
        values: 3600x600
      - series: 'strongroom_master_key_exported{job="strongroom", instance="a"}'
        values: 0x600
    promql_expr_test:
      - expr: *firing
        eval_time: 55m
        exp_samples: []
      - expr: *firing
        eval_time: 23h
        exp_samples:
          - {labels: '{alertname="StrongroomKeyNotExported"}', value: 1}
      - expr: *firing
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="StrongroomKeyNotExported"}', value: 1}
          - {labels: '{alertname="StrongroomBackupMissing"}', value: 1}

  - name: a backup that passes at its next try is no alert
    interval: 5m
    input_series:
      - series: 'strongroom_backup_failed{job="strongroom", instance="a"}'
        values: 1 1 1 0x9 1x12
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 45m
        exp_samples: []
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StrongroomBackupFailing"}', value: 1}

  - name: scrubs and snapshots
    interval: 5m
    input_series:
      - series: 'strongroom_scrub_damaged{job="strongroom", instance="a"}'
        values: 0 2x3 0x600
      - series: 'strongroom_scrub_success_timestamp_seconds{job="strongroom", instance="a"}'
        values: 1x600
      - series: 'strongroom_scrub_max_age_seconds{job="strongroom", instance="a"}'
        values: 3600x600
      - series: 'strongroom_snapshot_finished_timestamp_seconds{job="strongroom", instance="a"}'
        values: 1x600
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="StrongroomDamageFound"}', value: 1}
      - expr: *firing
        eval_time: 23h
        exp_samples: []
      - expr: *firing
        eval_time: 26h
        exp_samples:
          - {labels: '{alertname="StrongroomScrubOverdue"}', value: 1}
          - {labels: '{alertname="StrongroomSnapshotOverdue"}', value: 1}

  - name: a disk fills
    interval: 5m
    input_series:
      - series: 'strongroom_disk_free_bytes{job="strongroom", instance="a", place="backup"}'
        values: 110x11 90x11 20x11
      - series: 'strongroom_disk_size_bytes{job="strongroom", instance="a", place="backup"}'
        values: 1000x36
    promql_expr_test:
      - expr: *firing
        eval_time: 55m
        exp_samples: []
      - expr: *firing
        eval_time: 115m
        exp_samples:
          - {labels: '{alertname="StrongroomDiskLow"}', value: 1}
      - expr: *firing
        eval_time: 130m
        exp_samples:
          - {labels: '{alertname="StrongroomDiskLow"}', value: 1}
          - {labels: '{alertname="StrongroomDiskNearlyFull"}', value: 1}

  - name: the store grows
    interval: 5m
    input_series:
      - series: 'strongroom_stored_bytes{job="strongroom", instance="a"}'
        values: 0+10x100
      - series: 'strongroom_disk_free_bytes{job="strongroom", instance="a", place="store"}'
        values: 9000-10x100
    promql_expr_test:
      - expr: *firing
        eval_time: 5h
        exp_samples: []
      - expr: *firing
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="StrongroomStoreOutgrowsDisk"}', value: 1}

  - name: a server loses its catalogue, and then stops
    interval: 5m
    input_series:
      - series: 'up{job="strongroom", instance="a"}'
        values: 1x6 0x6
      - series: 'strongroom_unreadable_figures{job="strongroom", instance="a"}'
        values: 3x6 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="StrongroomFiguresUnreadable"}', value: 1}
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="StrongroomDown"}', value: 1}

  - name: devices and the audit log
    interval: 5m
    input_series:
      - series: 'strongroom_device_state{job="strongroom", instance="a", device="gpu0", state="retired"}'
        values: 0 1x6
      - series: 'strongroom_audit_dropped_events_total{job="strongroom", instance="a"}'
        values: 0 0 4x5
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="StrongroomDeviceRetired"}', value: 1}
          - {labels: '{alertname="StrongroomAuditGap"}', value: 1}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StrongroomDeviceRetired"}', value: 1}
