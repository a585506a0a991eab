#!/usr/bin/env bats
# Kafka's tools for throttles, settings and deleting records against mq, and ours against Kafka.

load helpers
load ../cli/cluster
load ../cli/tools

teardown() {
    [[ ! -d $SANDBOX/work/kafka ]] || cluster_stop "$SANDBOX/work/kafka"
    sandbox_leave
}

reassign() {
    java_tool reassign.ReassignPartitionsCommand --reassignment-json-file plan.json "$@"
}

broker_configs() {
    java_tool ConfigCommand --entity-type brokers "$@"
}

# The values of a topic's throttle settings.
throttle_of() {
    mq-topic config "$1" | awk -F '\t' '/throttled/ && $2 { print $2 }' | xargs
}

replicas_of() {
    mq-replicate status "$1" | cut -f4 | xargs
}

@test "ReassignPartitionsCommand throttles a move, cancels it, and raises the throttle" {
    start_cluster 2
    mq-topic create t --assign 1
    log_lines 20000 | tee sent | mq-produce t --batch-size 16K
    echo '{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[2]}]}' >plan.json
    reassign --execute --throttle 100
    run -0 reassign --verify
    assert_line 'Reassignment of partition t-0 is still in progress.'
    run -0 broker_configs --entity-name 2 --describe
    assert_line --partial 'follower.replication.throttled.rate=100 '
    reassign --cancel
    wait_for prints 1 replicas_of t

    reassign --execute --throttle 100
    assert_prints '0:2 0:1' throttle_of t
    reassign --execute --additional --throttle 100000000
    wait_for prints 2 replicas_of t
    assert_prints '' throttle_of t
    run -0 broker_configs --describe
    refute_output --partial throttled
    run -0 reassign --verify
    assert_line 'Reassignment of partition t-0 is completed.'
    mq-consume t | cmp - sent
}

@test "ConfigCommand changes a topic, one broker and all brokers, for good" {
    start_cluster 2
    mq-topic create t
    java_tool ConfigCommand --alter --topic t \
        --add-config 'segment.ms=60000,leader.replication.throttled.replicas=[0:1,0:2]'
    broker_configs --alter --entity-name 2 --add-config leader.replication.throttled.rate=5
    broker_configs --alter --entity-default \
        --add-config log.retention.ms=7000,leader.replication.throttled.rate=9
    run ! broker_configs --alter --entity-name 1 --add-config log.retention.ms=1
    assert_output --partial 'only be set for all brokers'
    run ! broker_configs --alter --entity-default --add-config num.partitions=2
    assert_output --partial 'cannot change while running'

    kill_nodes coord 1 2
    start_nodes coord 1 2
    mq-topic config t | grep -x $'retention.ms\t7000\tcluster'
    assert_prints 0:1,0:2 throttle_of t
    run -0 broker_configs --describe --entity-name 2
    assert_line --partial 'leader.replication.throttled.rate=5 '
    refute_output --partial log.retention.ms
    run -0 broker_configs --describe --entity-default
    assert_line --partial 'leader.replication.throttled.rate=9 '
    assert_line --partial 'log.retention.ms=7000 '
    broker_configs --alter --entity-default --delete-config log.retention.ms
    wait_for sh -c 'mq-topic config t | grep -x "retention.ms.604800000.default"'
}

@test "DeleteRecordsCommand trims a partition, and ClusterTool removes only an empty, stopped broker" {
    start_cluster 3
    mq-topic create t --assign 1:2
    seq 100 | mq-produce t
    echo '{"version":1,"partitions":[{"topic":"t","partition":0,"offset":40}]}' >offsets.json
    run -0 java_tool DeleteRecordsCommand --offset-json-file offsets.json
    assert_line --regexp 't-0.low_watermark: 40'
    assert_prints 41 mq-consume t -c 1

    run ! java_tool ClusterTool unregister --id 3
    assert_output --partial 'broker 3 is running'
    stop_nodes 2 3
    MQ_BROKER=$(address_of 1)
    run ! java_tool ClusterTool unregister --id 2
    assert_output --partial 'broker 2 holds replicas'
    java_tool ClusterTool unregister --id 3
    assert_prints '1 2' sh -c 'mq-replicate brokers | cut -f1 | xargs'
}

@test "against Kafka, replicas are planned, throttled, moved and cancelled, and topics trimmed" {
    kafka_start "$SANDBOX/work/kafka" 2 offsets.topic.num.partitions=1 \
        offsets.topic.replication.factor=1 group.initial.rebalance.delay.ms=0
    MQ_BROKER=$(cluster_brokers "$SANDBOX/work/kafka")
    export MQ_BROKER
    mq-topic create t --assign 1,1
    log_lines 200000 | tee sent | mq-produce t
    mq-replicate plan t >moves
    assert_regex "$(<moves)" $'^t\t[01]\t1\t2$'
    mq-replicate apply --throttle 1K moves
    assert_fails 75 'moves are under way' mq-replicate apply moves
    run -0 broker_configs --describe --entity-name 2
    assert_line --partial 'follower.replication.throttled.rate=1024 '
    mq-replicate cancel
    wait_for prints '1 1' replicas_of t

    mq-replicate apply --wait --throttle 1G moves
    wait_for prints '' mq-replicate plan t
    wait_for prints '' throttle_of t
    run -0 broker_configs --describe
    refute_output --partial throttled
    mq-consume t | sort | cmp - <(sort sent)

    seq 100 | mq-produce u
    mq-consume -g loader -c 40 u >/dev/null
    assert_prints $'u\t0\t100\t100\t-\tloader' mq-topic trim u --before end --dry-run
    assert_fails 1 'do not tell when records arrived' mq-topic trim u --older-than 0
    assert_fails 1 'retention.bytes' mq-topic trim u --keep-bytes 0
    assert_fails 1 "no group 'loadre'" mq-topic trim u --before end --keep-unread-by loadre
    mq-topic trim u --before end --keep-unread-by loader
    assert_prints 40-100 offset_range u

    mq-replicate plan --drain 2 | mq-replicate apply --wait
    assert_fails 1 'it is running' mq-replicate forget 2
    node_stop "$SANDBOX/work/kafka/2" TERM
    wait_for mq-replicate forget 2
    wait_for prints 1 sh -c 'mq-replicate brokers | cut -f1'
}
