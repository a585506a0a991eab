#!/usr/bin/env bats
# mq-topic trim.

load helpers
load tools
load cluster

# starts_of TOPIC: each partition's start, on one line.
starts_of() {
    mq-offsets range "$1" | cut -f3 | paste -sd ' '
}

# would_go COUNT OPTION...: whether a dry run on t finds so many records.
would_go() {
    [[ $(mq-topic trim t --dry-run "${@:2}" | cut -f4) == "$1" ]]
}

@test "--before takes an offset, a time or the end, and never rounds down" {
    start_broker
    jq -nc 'range(100) | {value: tostring, timestamp: (1700000000000 + . * 1000)}' | mq-produce --json t
    assert_prints '' mq-topic trim t --before 10
    assert_prints 10 mq-consume t -c 1
    mq-topic trim t --before @1700000030
    mq-topic trim t --before 5
    assert_fails 1 'beyond the end' mq-topic trim t --before 101
    assert_prints 30 starts_of t
    mq-topic trim t --before end
    assert_prints $'t\t0\t100\t100' mq-offsets range t
}

@test "--older-than goes by arrival, whatever the timestamps say" {
    start_broker
    echo '{"value":"from the future","timestamp":4000000000000}' | mq-produce --json t
    wait_for would_go 1 --older-than 1s
    echo '{"value":"from the past","timestamp":1000}' | mq-produce --json t
    mq-topic trim t --older-than 1h
    assert_prints 0 starts_of t
    # Only a machine that stalls for the whole span lets the second record grow as old.
    local began=${EPOCHREALTIME/./}
    would_go 1 --older-than 1s || ((${EPOCHREALTIME/./} - began > 500000))
    mq-topic trim t --older-than 0
    assert_prints 2 starts_of t
}

@test "--keep-bytes is for each partition, and a dry run counts the bytes that go" {
    start_broker
    mq-topic create t -p 3 --set segment.bytes=30000
    for _ in {1..10}; do
        repeated x 10000 | mq-produce t -p 0
    done
    repeated x 10000 | mq-produce t -p 1
    local batch
    batch=$(mq-topic describe t | sed -n 2p | cut -f8)
    mq-topic trim t --keep-bytes $((9 * batch))
    assert_prints "$(printf 't\t0\t7\t6\t%s\t-\nt\t1\t0\t0\t0\t-\nt\t2\t0\t0\t0\t-' $((6 * batch)))" \
        mq-topic trim t --keep-bytes 25K --dry-run
    assert_prints '1 0 0' starts_of t
    mq-topic trim t --keep-bytes 25K
    assert_prints '7 0 0' starts_of t
    mq-topic trim t --keep-bytes 0
    assert_prints '10 1 0' starts_of t
}

@test "of 100 old records, with a group at 40, the log starts at 40" {
    start_broker
    seq 100 | mq-produce t
    mq-consume -g loader -c 40 t >/dev/null
    mq-consume -g 'a "b"' -c 70 t >/dev/null
    mq-consume -g 'done' t >/dev/null
    assert_prints '["a \"b\"","loader"]' sh -c 'mq-topic trim t -n --json --older-than 0 | jq -c .unread'
    assert_prints $'70\tloader' sh -c 'mq-topic trim t -n --before 70 | cut -f4,6'
    assert_prints '' mq-topic trim t --older-than 0 --keep-unread-by 'a "b"' --keep-unread-by loader
    assert_prints 40 starts_of t
    assert_prints 41 mq-consume -g loader -c 1 t
}

@test "a group keeps all of a partition or topic where it has no position, or a stale one" {
    start_broker
    mq-topic create t
    seq 10 | tee >(mq-produce again) >(mq-produce other) | mq-produce t
    wait_for prints '10 10' sh -c 'mq-topic describe again other | cut -f7 | xargs'
    mq-consume -g g t again >/dev/null
    mq-topic alter t -p 2
    seq 10 | mq-produce t -p 1
    mq-topic delete again
    seq 3 | mq-produce again
    run -0 mq-topic trim t other again --before end --keep-unread-by g
    assert_line --partial "group 'g' has no position in topic other"
    refute_line --partial 'in topic t,'
    assert_prints '0 0 10 0' sh -c 'mq-topic describe | cut -f6 | xargs'
}

@test "a misspelled group or topic, or a compacted topic, is an error and deletes nothing" {
    start_broker
    seq 10 | mq-produce t
    mq-consume -g loader t >/dev/null
    mq-topic create table --set cleanup.policy=compact
    assert_fails 1 "no group 'loadre'" mq-topic trim t --before end --keep-unread-by loader --keep-unread-by loadre
    assert_fails 1 'no topic u' mq-topic trim t u --before end
    assert_fails 1 'table is compacted' mq-topic trim t table --before end
    assert_fails 1 "the cluster's own" mq-topic trim t __consumer_offsets --before end
    assert_fails 2 'give --before' mq-topic trim t --keep-unread-by loader
    assert_fails 2 '--before and --keep-bytes' mq-topic trim t --before 1 --keep-bytes 1
    assert_prints 0 starts_of t
}

@test "trimming by age or size stops at an open transaction" {
    start_broker
    seq 3 | mq-produce t
    open_pipe
    spawn mq-produce --atomic t <pipe
    echo open >&"$PIPE"
    wait_for prints 4 ends_of t
    mq-topic trim t --older-than 0
    mq-topic trim t --keep-bytes 0
    assert_prints 3 starts_of t
}

@test "what is trimmed stays gone under the next leader" {
    start_cluster 2
    mq-topic create t --assign 1:2,2:1
    seq 100 | mq-produce t
    mq-topic trim t --before 20
    kill_nodes 1
    assert_prints '20 20' starts_of t
}
