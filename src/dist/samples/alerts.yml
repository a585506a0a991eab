# Sample alerts for Prometheus; mq-metrics(7) explains the metrics. Name this file under
# `rule_files`, and scrape all of a cluster's daemons as the job "mq". The headings that the advice
# names are in mq-operations(7).
groups:
  - name: mq
    rules:
      - alert: MqDaemonDown
        expr: up{job="mq"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log, and start it again."

      - alert: MqNoCoordinator
        expr: mq_broker_joined == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no coordinator, so nothing fails over. Its log says why."

      - alert: MqPartitionsOffline
        expr: max by (job) (mq_cluster_partitions_offline + mq_cluster_partitions_unwritable) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions take no writes. Start the brokers that mq-replicate brokers shows as down."

      - alert: MqUnderReplicated
        expr: max by (job) (mq_cluster_partitions_under_replicated) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions lack a replica. mq-replicate status --check names them."

      - alert: MqReplicaDamaged
        expr: mq_replicas_damaged > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has damage that no other replica has mended. See mq-log(1)."

      - alert: MqUncleanElection
        expr: increase(mq_unclean_elections_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Committed records may have been lost. The log of {{ $labels.instance }} names the partitions."

      # One restart moves each of a broker's partitions twice.
      - alert: MqLeadersFlapping
        expr: sum by (job) (increase(mq_elections_total[30m])) > 6 * max by (job) (mq_cluster_partitions)
        labels: {severity: warning}
        annotations:
          summary: "Leaders keep changing. The coordinator's log says which broker comes and goes."

      - alert: MqWritesRefused
        expr: increase(mq_failed_appends_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} refuses records. See 'A full disk'."

      - alert: MqDiskFilling
        expr: |
          mq_disk_free_bytes / mq_disk_size_bytes < 0.1
          or mq_disk_free_bytes / mq_disk_size_bytes < 0.4 and predict_linear(mq_disk_free_bytes[1h], 6 * 3600) < 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full, or will be in six hours. See 'A full disk'."

      - alert: MqSlowDisk
        expr: histogram_quantile(0.99, rate(mq_flush_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Flushes on {{ $labels.instance }} take over 250 ms, and every write waits for one."

      # With --metrics-names, mq_group_lag_records in its place gives an alert for each group.
      - alert: MqGroupFallingBehind
        expr: mq_greatest_lag_records > 100000 and deriv(mq_greatest_lag_records[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A group is far behind, and losing ground. mq-offsets list shows which."
