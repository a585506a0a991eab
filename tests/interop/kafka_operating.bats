#!/usr/bin/env bats
# Watching Apache Kafka, and moving from it as mq-operations(7) says.

load helpers
load ../cli/pages

setup_file() {
    kafka_start "$BATS_FILE_TMPDIR/kafka" 1
}

teardown_file() {
    cluster_stop "$BATS_FILE_TMPDIR/kafka"
}

setup() {
    sandbox_enter
    MQ_BROKER=$(cluster_brokers "$BATS_FILE_TMPDIR/kafka")
}

@test "the manual's move from Kafka keeps offsets and positions" {
    seq 100 | mq-produce t
    mq-consume -g g -c 40 t >/dev/null
    move_from_kafka "$MQ_BROKER"
}

@test "mq-topic watch shows Kafka's rates, sizes and lag" {
    mq-topic create watched -p 2
    mq-offsets reset watcher watched --to 0
    spawn mq-topic watch --json --interval 200ms watched >rows
    wait_for test -s rows
    seq 1000 | mq-produce watched
    wait_for jq -se 'any(.records_per_s > 0) and any(.bytes_per_s > 0) and
        (last | .partitions == 2 and .bytes > 3000 and .lag == 1000 and .group == "watcher")' rows
}
