#!/usr/bin/env bats
# mq-replicate against two brokers of Apache Kafka.

load helpers
load ../cli/tools

setup_file() {
    kafka_start "$BATS_FILE_TMPDIR/kafka" 2
}

teardown_file() {
    cluster_stop "$BATS_FILE_TMPDIR/kafka"
}

setup() {
    sandbox_enter
    MQ_BROKER=$(cluster_brokers "$BATS_FILE_TMPDIR/kafka")
    export MQ_BROKER
}

@test "brokers, status, verify and elect see Kafka's leaders and followers" {
    mq-topic create t --assign 1:2,2:1
    seq 100000 | mq-produce t -p 0
    local size
    size=$(cat "$BATS_FILE_TMPDIR"/kafka/1/data/t-0/*.log | wc -c)
    wait_for prints "$(printf '%s\tup\t1\t2\t%s\n' 1 "$size" 2 "$size")" \
        sh -c 'mq-replicate brokers | cut -f1,4-'
    wait_for prints $'t\t0\t1\t1,2\t1,2\t0\nt\t1\t2\t2,1\t2,1\t0' mq-replicate status
    assert_prints '' mq-replicate status --check
    assert_prints $'t\t0\t0\t100000\tsame\t-\t-\nt\t1\t0\t0\tsame\t-\t-' mq-replicate verify t
    assert_prints '' mq-replicate elect t

    printf '\377' |
        dd of="$(echo "$BATS_FILE_TMPDIR"/kafka/2/data/t-0/*.log)" bs=1 seek=70 conv=notrunc status=none
    run -3 --separate-stderr mq-replicate verify t -p 0
    assert_output $'t\t0\t0\t100000\tdamaged\t2\t0'
}
