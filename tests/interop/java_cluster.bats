#!/usr/bin/env bats
# Kafka's tools for moving replicas and leaders, against a cluster of ours.

load helpers
load ../cli/cluster
load ../cli/traffic

# plan TOPIC...: writes ./plan.json, which moves their first partitions to brokers 3 and 4.
plan() {
    jq -n '{version: 1, partitions: [{topic: $ARGS.positional[], partition: 0, replicas: [3, 4]}]}' \
        --args "$@" >plan.json
}

reassign() {
    java_tool reassign.ReassignPartitionsCommand "$@"
}

# placement TOPIC...: the replicas and the in-sync set, once if the topics have the same.
placement() {
    mq-replicate status "$@" --json | jq -c '[.replicas, (.isr | sort)]' | uniq
}

@test "ReassignPartitionsCommand cancels a move, and moves replicas under load through crashes" {
    start_cluster 4
    start_traffic --assign 1:2
    mq-topic create large --assign 1:2
    log_lines 50000 | tee sent | mq-produce large

    # Broker 4 cannot write so much, so this move cannot end, and must drop nothing.
    prlimit --fsize=2000000: --pid "$(pid_of 4)"
    plan large
    reassign --execute --reassignment-json-file plan.json
    wait_for prints '[[1,2,3,4],[1,2,3]]' placement large
    run -0 reassign --list
    assert_line 'large-0: replicas: 3,4,1,2. adding: 3,4. removing: 1,2.'
    reassign --cancel --reassignment-json-file plan.json
    wait_for prints '[[1,2],[1,2]]' placement large
    wait_for test ! -e broker3/large-0

    plan large ours theirs
    reassign --execute --reassignment-json-file plan.json
    kill_nodes coord 1 4
    start_nodes coord 1 4
    wait_for prints '[[3,4],[3,4]]' placement
    run -0 reassign --verify --reassignment-json-file plan.json
    assert_line 'Reassignment of partition large-0 is completed.'
    wait_for test ! -e broker1/large-0
    await_traffic
    finish_traffic
    assert_replicas_agree
    mq-consume large | cmp - sent
}

@test "LeaderElectionCommand holds a preferred election, and an unclean one" {
    start_cluster 2 --set auto.leader.rebalance.enable=false
    mq-topic create t --assign 1:2
    stop_nodes 1
    start_nodes 1
    wait_for mq-replicate status --check
    run -0 java_tool LeaderElectionCommand --election-type preferred --all-topic-partitions
    assert_output --partial 'Successfully completed leader election (PREFERRED) for partitions t-0'
    wait_for prints 1 leader_of t

    stop_nodes 2
    seq 3 | mq-produce t
    kill_nodes 1
    start_nodes 2
    wait_for prints - sh -c 'mq-replicate status | cut -f3'
    java_tool LeaderElectionCommand --election-type unclean --topic t --partition 0
    wait_for prints 2 leader_of t
}
