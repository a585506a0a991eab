#!/usr/bin/env bats
# mq-produce with slow input, signals, and a cluster in trouble.

load helpers
load tools

# survives FAULT EVERY [CODE] -- [OPTION]...: every line is stored once and in order.
survives() {
    local fault=()
    while [[ $1 != -- ]]; do
        fault+=("$1")
        shift
    done
    local topic=t$((++RUN))
    meddle "${fault[@]}"
    seq 30000 | mq-produce -b "$MEDDLER" --batch-size 4K "${@:2}" $topic
    wait_for prints 30000 ends_of $topic
    mq-consume $topic | cmp - <(seq 30000)
    assert_meddled
}

@test "with the broker down it exits 75 at the timeout, and says what was not stored" {
    assert_fails 75 '0 of 3 records were acknowledged' mq-produce --timeout 200ms t < <(seq 3)
}

@test "it waits for a broker that is not up yet" {
    start_broker
    stop_broker
    spawn mq-produce t <<<one
    restart_broker
    await "$PID"
    assert_prints one mq-consume t
}

@test "a lone line can be read at once, and half a line waits for its end" {
    start_broker
    open_pipe
    spawn mq-produce t pipe
    printf 'one\nhel' >&"$PIPE"
    wait_for prints one mq-consume t
    printf 'lo\n' >&"$PIPE"
    wait_for prints $'one\nhello' mq-consume t
}

@test "SIGTERM has the lines that were read delivered first" {
    start_broker
    open_pipe
    spawn mq-produce --linger 1h --batch-size 1 t pipe 2>said
    # Each line fills a batch, and is sent when the next one comes.
    printf 'one\ntwo\n' >&"$PIPE"
    wait_for prints one mq-consume t
    printf 'three\nfou' >&"$PIPE"
    kill -TERM "$PID"
    assert_ends 143 "$PID"
    assert_prints $'one\ntwo\nthree' mq-consume t
    grep -q 'left out the 3 bytes' said
}

@test "when the broker goes away under an open pipe, it exits 75 with the count" {
    start_broker
    open_pipe
    spawn mq-produce --timeout 2s t pipe 2>said
    echo one >&"$PIPE"
    wait_for prints one mq-consume t
    stop_broker
    echo two >&"$PIPE"
    assert_ends 75 "$PID"
    grep -q ' 1 of 2 records read so far were acknowledged' said
}

@test "a connection that drops after the append causes no duplicate and no reordering" {
    start_broker
    survives drop 1 --
    survives drop 4 --
    survives drop 4 -- --acks 0
    survives drop 4 -- --acks 1 -z lz4
}

@test "a refused batch is not overtaken by those in flight behind it" {
    start_broker
    survives refuse 1 6 --  # NOT_LEADER_OR_FOLLOWER, before the broker knows the producer
    survives refuse 7 56 -- # STORAGE_ERROR
    survives refuse 7 6 -- --acks 0
}

@test "a batch that was stored and yet reported as failed is not stored again" {
    start_broker
    survives deny 7 20 -- # NOT_ENOUGH_REPLICAS_AFTER_APPEND
}

@test "a broker that has forgotten the producer gets a new numbering" {
    start_broker
    survives refuse 7 59 -- # UNKNOWN_PRODUCER_ID
}

@test "a connection that falls silent is replaced" {
    start_broker
    survives hang 60 -- --timeout 6s
}

@test "each partition keeps its order through dropped connections" {
    start_broker
    mq-topic create t -p 5
    meddle drop 3
    seq 50000 | mq-produce -b "$MEDDLER" --batch-size 2K --key-field 1 t
    mq-consume t | sort -n | cmp - <(seq 50000)
    for partition in 0 1 2 3 4; do
        mq-consume t -p $partition | sort -nc
    done
    assert_meddled
}

@test "kill -9 of the broker in mid-stream loses and repeats nothing" {
    start_broker
    open_pipe
    spawn mq-produce --batch-size 4K t pipe {PIPE}>&-
    local producer=$PID
    seq 200000 >&"$PIPE"
    kill_broker
    seq 200001 201000 >&"$PIPE"
    exec {PIPE}>&-
    restart_broker
    await "$producer"
    mq-consume t | cmp - <(seq 201000)
}

@test "a refusal that lasts is exit 75, a final one exit 1, and lost records exit 3" {
    start_broker
    mq-topic create t
    meddle refuse 1 56
    assert_fails 75 'disk is full' mq-produce -b "$MEDDLER" --timeout 1s t <<<one
    meddle refuse 1 87
    assert_fails 1 'refused a record; 0 of 1' mq-produce -b "$MEDDLER" t <<<one
    meddle refuse 1 87
    assert_fails 1 'refused a record; 0 of 1' mq-produce -b "$MEDDLER" --acks 0 t <<<one
    meddle refuse 1 45
    assert_fails 3 'lost records that it had acknowledged' mq-produce -b "$MEDDLER" t <<<one
}

@test "a topic that is deleted under it is an error, and is not made again" {
    start_broker
    open_pipe
    spawn mq-produce t pipe 2>said
    echo one >&"$PIPE"
    wait_for prints one mq-consume t
    mq-topic delete t
    echo two >&"$PIPE"
    assert_ends 1 "$PID"
    grep -q 'topic t has been deleted' said
    assert_prints '' mq-topic list
}
