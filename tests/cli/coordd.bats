#!/usr/bin/env bats
# mq-coordd with its own store: who may join, and what happens when the store is lost.

load helpers
load tools
load cluster

# join DIRECTORY [OPTION]...: a broker that is expected to be refused.
join() {
    timeout "$WAIT_SECONDS" mq-brokerd --listen 127.0.0.1:0 --coord "$COORDINATORS" --dir "$@"
}

@test "a duplicate id, a stranger's directory and too many replicas are refused, in plain words" {
    BROKER=stranger start_broker
    seq 5 | mq-produce t
    BROKER=stranger stop_broker
    start_cluster 2 --set broker.session.timeout.ms=60000

    run -1 join twin --id 2
    assert_output --partial "broker 2 is already running at $(address_of 2)"
    run -1 join stranger
    assert_output --partial 'the data directory belongs to cluster'
    assert_prints "$(seq 5)" mq-consume --dir stranger t
    assert_fails 1 ' 2 ' mq-topic create t -r 3
    assert_fails 1 9 mq-topic create t --assign 1:9
    assert_fails 2 'give it to mq-coordd' join other --set num.partitions=2
    assert_fails 75 coord mq-coordd --dir coord --listen 127.0.0.1:0
    wait_for prints $'1\tup\n2\tup' sh -c 'mq-replicate brokers | cut -f1,4'
}

@test "a store that is damaged, empty or old changes nothing, and --recover rebuilds it" {
    seq 1000 >sent
    start_cluster 2
    stop_nodes coord
    cp -r coord backup
    start_nodes coord
    mq-produce t sent
    stop_nodes coord

    flip_byte coord/state 20
    assert_fails 3 'move it away, and start with --recover' \
        mq-coordd --dir coord --listen 127.0.0.1:0

    for store in empty backup; do
        : >coord.log
        start_coordinator coord --dir $store
        wait_for grep -q 'nothing will be changed' coord.log
        run -75 mq-topic create u --timeout 300ms
        mq-consume t | cmp - sent
        stop_nodes coord
    done

    start_coordinator coord --dir backup --recover
    mq-topic create u
    seq 1001 2000 | tee -a sent | mq-produce t
    stop_nodes coord
    start_coordinator coord --dir backup
    kill_nodes "$(leader_of t)"
    mq-consume t | cmp - sent
}

@test "one machine's directory becomes the first broker of a cluster, as the manual says" {
    seq 1000 >sent
    on 1 start_broker --set log.retention.hours=48
    mq-produce -b "$(address_of 1)" t sent
    stop_nodes 1

    start_coordinator coord --dir broker1/coord --set log.retention.hours=48
    for node in 1 2 3; do
        on $node start_broker --coord "$COORDINATORS"
    done
    MQ_BROKER=$(address_of 2)
    export MQ_BROKER
    wait_for prints $'t\t1\t3' mq-topic list
    wait_for mq-replicate status --check
    mq-replicate verify
    kill_nodes 1
    seq 1001 2000 | tee -a sent | mq-produce t
    mq-consume t | cmp - sent
    run -1 mq-brokerd --dir broker1 --listen 127.0.0.1:0
    assert_output --partial 'name the coordinator with --coord'
}

@test "replicas are spread evenly, and over racks" {
    start_coordinator coord --dir coord
    for node in 1 2 3 4; do
        add_broker $node --rack "rack$((node % 2))"
    done
    mq-topic create t -p 8 -r 2
    assert_equal "$(mq-replicate brokers | cut -f5,6 | sort -u)" $'2\t4'
    mq-replicate status --json | jq -se 'all(.replicas | add % 2 == 1)'
}

@test "mq-coordd stays under 10 MiB with 1,000 partitions" {
    sanitized && skip 'sanitizers multiply memory'
    start_cluster 3
    assert_coordinator_stays_small
}
