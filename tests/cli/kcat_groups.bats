#!/usr/bin/env bats
# kcat's consumer groups against mq-brokerd.

load helpers
load cluster

KCAT_OPTIONS=(-u -X auto.offset.reset=earliest -X fetch.wait.max.ms=10 -X heartbeat.interval.ms=100)

# drain GROUP [OPTION]...: reads topic t to its end, and commits.
drain() {
    timeout "$WAIT_SECONDS" kcat -b "$MQ_BROKER" "${KCAT_OPTIONS[@]}" -q -e -G "$@" t
}

# join NAME [OPTION]...: a member of group g, with its records in ./NAME and its news in ./NAME.news.
join() {
    spawn kcat -b "$MQ_BROKER" "${KCAT_OPTIONS[@]}" "${@:2}" -G g t >"$1" 2>"$1.news"
}

# How many partitions a member holds, going by its news.
held_by() {
    awk '/assigned:|incremental assignment/ { n += gsub(/t \[/, "") }
         /revoked:|incremental revoke/ { n -= gsub(/t \[/, "") } END { print n + 0 }' "$1.news"
}

@test "a group goes on where it stopped, also after a crash, and other groups are not moved" {
    start_broker
    seq 3 | mq-produce t
    assert_equal "$(drain g)" "$(seq 3)"
    seq 4 6 | mq-produce t
    kill_broker
    restart_broker
    assert_equal "$(drain g)" "$(seq 4 6)"
    assert_equal "$(drain other)" "$(seq 6)"
}

@test "members share the partitions, and a dead member's pass on" {
    start_broker
    mq-topic create t -p 4
    join a
    join b -X session.timeout.ms=2000
    wait_for prints 2 held_by a
    wait_for prints 2 held_by b
    kill_and_reap "$PID"
    wait_for prints 4 held_by a
    seq 100 | mq-produce t
    wait_for prints "$(seq 100)" sort -n a
}

@test "a cooperative member keeps the partitions that do not move" {
    start_broker
    mq-topic create t -p 4
    join a -X partition.assignment.strategy=cooperative-sticky
    wait_for prints 4 held_by a
    join b -X partition.assignment.strategy=cooperative-sticky
    wait_for prints 2 held_by b
    assert_equal "$(held_by a)" 2
    assert_equal "$(grep -c 'incremental revoke' a.news)" 1
}

@test "a static member comes back to its partitions, and the others notice nothing" {
    start_broker
    mq-topic create t -p 2
    join a -X group.instance.id=a
    wait_for prints 2 held_by a
    join b -X group.instance.id=b
    wait_for prints 1 held_by b
    wait_for prints 1 held_by a
    grep rebalanced a.news >before
    kill_and_reap "$PID"
    join b2 -X group.instance.id=b
    wait_for prints 1 held_by b2
    grep rebalanced a.news | cmp - before
}

@test "a topic that is made anew is read from its start" {
    start_broker
    seq 3 | mq-produce t
    drain g
    mq-topic delete t
    seq 11 15 | mq-produce t
    assert_equal "$(drain g)" "$(seq 11 15)"
}

@test "positions outlive each broker of a cluster that has grown from one" {
    start_cluster 1
    seq 3 | mq-produce t
    drain g
    add_broker 2
    add_broker 3
    wait_for prints 1,2,3 in_sync_of __consumer_offsets 3
    wait_for all_in_sync
    for id in 1 2 3; do
        kill_nodes "$id"
        echo "after $id" | mq-produce t
        assert_equal "$(drain g)" "after $id"
        start_nodes "$id"
        wait_for all_in_sync
    done
}

@test "clients cannot write to the brokers' own topic, shape it, or stop its compaction" {
    start_broker
    run -1 mq-topic create __consumer_offsets -p 7
    assert_output --partial "the brokers' own"
    echo 1 | mq-produce t
    drain g
    run -1 mq-produce -k key __consumer_offsets <<<forged
    run -1 mq-topic alter __consumer_offsets --set cleanup.policy=delete
    assert_output --partial 'must keep cleanup.policy=compact'
    mq-topic alter __consumer_offsets --set segment.bytes=100000
}
