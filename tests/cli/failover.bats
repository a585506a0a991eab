#!/usr/bin/env bats
# Faults under load. Nothing may be lost, repeated or reordered.

load helpers
load cluster
load traffic

# So that a leader stays one until the test says otherwise.
STEADY=(--set auto.leader.rebalance.enable=false)

# comes_back NODE...
comes_back() {
    start_nodes "$@"
    wait_for mq-replicate status --check
    await_traffic
}

@test "three replicas outlast kill -9 of the leader, a follower and everything, and a freeze" {
    local node
    start_cluster 3 "${STEADY[@]}" --set broker.session.timeout.ms=1500
    start_traffic --assign 1:2:3
    for role in leader follower; do
        node=$("${role}_of" ours)
        kill_nodes "$node"
        await_traffic
        comes_back "$node"
    done

    kill_nodes coord 1 2 3
    comes_back coord 1 2 3

    node=$(leader_of ours)
    freeze_nodes "$node"
    await_traffic
    thaw_nodes "$node"
    await_traffic
    assert_replicas_agree
    finish_traffic
}

@test "a leader whose disk is wiped or damaged copies itself afresh, and costs the others nothing" {
    local node
    start_cluster 3 "${STEADY[@]}"
    start_traffic --assign 1:2:3

    # With the coordinator frozen, it is back before anyone has missed it.
    freeze_nodes coord
    kill_nodes 1
    rm -r broker1
    eval "on 1 launch_broker ${BROKER_OPTIONS[broker1]}"
    thaw_nodes coord
    on 1 await_ready
    await_traffic
    refute [ "$(leader_of ours)" = 1 ]
    assert_replicas_agree

    node=$(leader_of ours)
    stop_nodes "$node"
    flip_byte "broker$node"/ours-0/*0.log 100
    rm -r "broker$node/theirs-0"
    comes_back "$node"
    # Damage is found when it is read.
    mq-replicate verify >verified || true
    wait_for mq-replicate verify
    finish_traffic

    stop_nodes coord 1 2 3
    for node in 1 2 3; do
        mq-log verify "broker$node"
    done
}

@test "three partitions of two replicas outlast the loss of any one of three brokers" {
    start_cluster 3
    start_traffic -p 3 -r 2
    for node in 1 2 3; do
        kill_nodes $node
        await_traffic
        comes_back $node
    done
    finish_traffic
    assert_replicas_agree
}

@test "a rolling restart shows clients no error, and leadership returns by itself" {
    start_cluster 3 --set leader.imbalance.check.interval.seconds=1 \
        --set broker.session.timeout.ms=60000
    start_traffic -p 3
    for node in 1 2 3; do
        stop_nodes $node
        await_traffic
        comes_back $node
    done
    wait_for prints '2 2 2' sh -c 'mq-replicate brokers | cut -f5 | xargs'
    finish_traffic
    assert_equal "$(cat ours.err followed.err coord.log)" ''
    # librdkafka logs each closed connection, which is not an error of any record.
    run -1 grep -i 'delivery failed\|fatal' theirs.err
}

@test "leaders serve with the coordinator gone, and its return causes no election" {
    start_cluster 3 "${STEADY[@]}" --set broker.session.timeout.ms=60000
    start_traffic -p 3
    kill_nodes coord
    for node in 1 2 3; do
        wait_for grep -q 'leaders go on serving' broker$node.log
    done
    await_traffic
    run -75 mq-topic create new --timeout 2s
    assert_output --partial "the cluster's coordinator does not answer"
    mq-consume -c 1 ours

    start_nodes coord
    mq-topic create later
    await_traffic
    finish_traffic
    assert_replicas_agree
    stop_nodes coord 1
    assert_equal "$(leader_epochs broker1)" 0
}
