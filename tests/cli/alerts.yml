# For `promtool test rules`: which of the sample alerts fire, and when.
rule_files: [../../src/dist/samples/alerts.yml]
tests:
  - name: a restart and a passing backlog raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="mq",instance="a"}', values: 1x20 0 1x20}
      - {series: 'mq_broker_joined{job="mq",instance="a"}', values: 1x20 0 1x20}
      - {series: 'mq_cluster_partitions{job="mq",instance="a"}', values: 10x40}
      - {series: 'mq_cluster_partitions_offline{job="mq",instance="a"}', values: 0x20 1 0x20}
      - {series: 'mq_cluster_partitions_unwritable{job="mq",instance="a"}', values: 0x40}
      - {series: 'mq_cluster_partitions_under_replicated{job="mq",instance="a"}', values: 0x20 9x4 0x20}
      - {series: 'mq_replicas_damaged{job="mq",instance="a"}', values: 0x20 1 0x20}
      - {series: 'mq_elections_total{job="mq",instance="a"}', values: 0x20 10 20x20}
      - {series: 'mq_unclean_elections_total{job="mq",instance="a"}', values: 1x20 0x20}
      - {series: 'mq_failed_appends_total{job="mq",instance="a"}', values: 0x40}
      - {series: 'mq_disk_size_bytes{job="mq",instance="a"}', values: 1000x40}
      - {series: 'mq_disk_free_bytes{job="mq",instance="a"}', values: 900-5x40}
      - {series: 'mq_flush_duration_seconds_bucket{job="mq",instance="a",le="0.25"}', values: 0+999x40}
      - {series: 'mq_flush_duration_seconds_bucket{job="mq",instance="a",le="1"}', values: 0+1000x40}
      - {series: 'mq_flush_duration_seconds_bucket{job="mq",instance="a",le="+Inf"}', values: 0+1000x40}
      - {series: 'mq_greatest_lag_records{job="mq",instance="a"}', values: 900000-1000x40}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 40m, exp_samples: []}

  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="mq",instance="b"}', values: 0x40}
      - {series: 'mq_broker_joined{job="mq",instance="a"}', values: 0x40}
      - {series: 'mq_cluster_partitions{job="mq",instance="a"}', values: 10x40}
      - {series: 'mq_cluster_partitions_offline{job="mq",instance="a"}', values: 0x40}
      - {series: 'mq_cluster_partitions_unwritable{job="mq",instance="a"}', values: 2x40}
      - {series: 'mq_cluster_partitions_under_replicated{job="mq",instance="a"}', values: 9x40}
      - {series: 'mq_cluster_partitions_under_replicated{job="mq",instance="c"}', values: 9x40}
      - {series: 'mq_replicas_damaged{job="mq",instance="a"}', values: 1x40}
      - {series: 'mq_elections_total{job="mq",instance="a"}', values: 0+5x40}
      - {series: 'mq_unclean_elections_total{job="mq",instance="a"}', values: 0x30 1x10}
      - {series: 'mq_failed_appends_total{job="mq",instance="a"}', values: 0+1x40}
      - {series: 'mq_disk_size_bytes{job="mq",instance="a"}', values: 1000x40}
      - {series: 'mq_disk_free_bytes{job="mq",instance="a"}', values: 400-5x40}
      - {series: 'mq_disk_size_bytes{job="mq",instance="c"}', values: 1000x40}
      - {series: 'mq_disk_free_bytes{job="mq",instance="c"}', values: 50x40}
      - {series: 'mq_flush_duration_seconds_bucket{job="mq",instance="a",le="0.25"}', values: 0+900x40}
      - {series: 'mq_flush_duration_seconds_bucket{job="mq",instance="a",le="1"}', values: 0+1000x40}
      - {series: 'mq_flush_duration_seconds_bucket{job="mq",instance="a",le="+Inf"}', values: 0+1000x40}
      - {series: 'mq_greatest_lag_records{job="mq",instance="a"}', values: 200000+1000x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="MqDaemonDown"}', value: 1}
          - {labels: '{alertname="MqNoCoordinator"}', value: 1}
          - {labels: '{alertname="MqPartitionsOffline"}', value: 1}
          - {labels: '{alertname="MqUnderReplicated"}', value: 1}
          - {labels: '{alertname="MqReplicaDamaged"}', value: 1}
          - {labels: '{alertname="MqUncleanElection"}', value: 1}
          - {labels: '{alertname="MqLeadersFlapping"}', value: 1}
          - {labels: '{alertname="MqWritesRefused"}', value: 1}
          - {labels: '{alertname="MqDiskFilling"}', value: 2}
          - {labels: '{alertname="MqSlowDisk"}', value: 1}
          - {labels: '{alertname="MqGroupFallingBehind"}', value: 1}
