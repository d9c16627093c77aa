# Alert rules for Strongroom. Name this file under `rule_files` in prometheus.yml.
#
# Every replica reports the same backups, scrubs and key, so those rules take one value for each
# job. Give each installation a job of its own, with a name that begins with "strongroom".
#
# An age is taken either way, so that a time which a wrong clock put far ahead silences no alert.
groups:
  - name: strongroom
    rules:
      - alert: StrongroomDown
        expr: up{job=~"strongroom.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics."
          description: Check that the server runs, and that Prometheus has its metrics token.

      - alert: StrongroomFiguresUnreadable
        expr: strongroom_unreadable_figures > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't read its catalogue, its store or a disk."
          description: The alerts on those figures can't fire meanwhile. Run `strongroom doctor`.

      - alert: StrongroomBackupMissing
        expr: max by (job) (strongroom_backup_success_timestamp_seconds) == 0
        for: 1d
        labels: {severity: critical}
        annotations:
          summary: No good backup has ever been made.
          description: Set STRONGROOM_BACKUP_TO, or run `strongroom backup`.

      - alert: StrongroomBackupOverdue
        expr: |
          abs(time() - max by (job) (strongroom_backup_success_timestamp_seconds > 0))
            > min by (job) (strongroom_backup_max_age_seconds)
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: The last good backup is {{ $value | humanizeDuration }} old.
          description: The admin page and the log give the cause.

      - alert: StrongroomBackupFailing
        expr: max by (job) (strongroom_backup_failed) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The last backup failed, met damage or could not prune.
          description: The admin page and the log give the cause.

      - alert: StrongroomDamageFound
        expr: max by (job) (strongroom_scrub_damaged) > 0
        labels: {severity: critical}
        annotations:
          summary: The last scrub found damage in {{ $value }} places.
          description: Run `strongroom scrub --repair-from BACKUP`.

      - alert: StrongroomScrubOverdue
        expr: |
          abs(time() - max by (job) (strongroom_scrub_success_timestamp_seconds))
            > min by (job) (strongroom_scrub_max_age_seconds)
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: No scrub has passed for too long.
          description: Run `strongroom scrub`, and check STRONGROOM_SCRUB_DAYS.

      - alert: StrongroomSnapshotOverdue
        expr: abs(time() - max by (job) (strongroom_snapshot_finished_timestamp_seconds)) > 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The store has had no snapshot of the catalogue for a day.
          description: A rebuild would use old paths. Run `strongroom snapshot`.

      - alert: StrongroomKeyNotExported
        expr: max by (job) (strongroom_master_key_exported) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The present master key has not been exported.
          description: No backup opens without it. Run `strongroom key export FILE`.

      - alert: StrongroomDiskLow
        expr: strongroom_disk_free_bytes / strongroom_disk_size_bytes < 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.place }} disk has {{ $value | humanizePercentage }} free.
          description: Make room on it.

      - alert: StrongroomDiskNearlyFull
        expr: strongroom_disk_free_bytes / strongroom_disk_size_bytes < 0.03
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.place }} disk has {{ $value | humanizePercentage }} free.
          description: Uploads or backups are about to fail. Make room on it.

      - alert: StrongroomStoreOutgrowsDisk
        expr: |
          deriv(strongroom_stored_bytes[1d]) * 7 * 86400
            > ignoring (place) strongroom_disk_free_bytes{place="store"}
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: At the last day's rate, the store fills its disk within a week.
          description: The admin page shows which spaces hold the most.

      - alert: StrongroomDeviceRetired
        expr: strongroom_device_state{state="retired"} > 0
        labels: {severity: warning}
        annotations:
          summary: The device {{ $labels.device }} is no longer used.
          description: It gave a wrong result, or needs a restart. See `strongroom devices`.

      - alert: StrongroomAuditGap
        expr: increase(strongroom_audit_dropped_events_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Events were left out of the audit log.
          description: Search the audit log for audit.dropped.
