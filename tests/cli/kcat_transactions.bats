#!/usr/bin/env bats
# kcat's transactions against mq-brokerd. It writes all its input as one, and aborts on a signal.

load helpers
load cluster
load tools

# transact ID [OPTION]...
transact() {
    timeout "$WAIT_SECONDS" kcat -b "$MQ_BROKER" -P -t t -X "transactional.id=$1" "${@:2}"
}

# read_as LEVEL
read_as() {
    timeout "$WAIT_SECONDS" kcat -b "$MQ_BROKER" -C -t t -q -e -X fetch.wait.max.ms=10 \
        -X "isolation.level=read_$1"
}

has_records() {
    [[ -n $(read_as uncommitted) ]]
}

# begin ID [OPTION]...: leaves a transaction open, with records of its own in the log.
begin() {
    mkfifo "$1.pipe"
    exec {PIPE}<>"$1.pipe"
    spawn kcat -b "$MQ_BROKER" -P -t t -X "transactional.id=$1" "${@:2}" \
        <"$1.pipe" {PIPE}>&- 2>"$1.log"
    seq -f 'unfinished %g' 1000 >&"$PIPE"
    wait_for has_records
}

@test "a transaction over several partitions is read whole" {
    start_broker
    mq-topic create t -p 3
    seq 1000 | transact a -X sticky.partitioning.linger.ms=0
    wait_for prints "$(seq 1000)" eval 'read_as committed | sort -n'
    mq-consume t | sort -n | cmp - <(seq 1000)
}

@test "an open transaction holds readers back, and its successor aborts it and fences it" {
    start_broker
    mq-topic create t
    begin a
    echo plain | mq-produce t
    assert_equal "$(read_as committed)" ''
    echo second | transact a
    wait_for prints $'plain\nsecond' read_as committed

    exec {PIPE}>&-
    assert_ends 1 "$PID"
    grep -qi fenced a.log
    assert_equal "$(mq-consume t)" $'plain\nsecond'
}

@test "a dead producer's transaction times out, also across a crash of the broker" {
    start_broker
    mq-topic create t
    begin a -X transaction.timeout.ms=4000
    kill_and_reap "$PID"
    echo plain | mq-produce t
    kill_broker
    restart_broker
    wait_for prints plain read_as committed
}

@test "an open transaction outlives each broker of a cluster, and commits" {
    start_cluster 3
    mq-topic create t -p 3
    # Without -E kcat gives up once it has lost each broker, though it never tried them again.
    begin a -E -X sticky.partitioning.linger.ms=0
    local producer=$PID
    for id in 1 2 3; do
        kill_nodes "$id"
        start_nodes "$id" {PIPE}>&-
        wait_for all_in_sync
    done
    exec {PIPE}>&-
    await "$producer"
    mq-consume t | sort -k 2n | cmp - <(seq -f 'unfinished %g' 1000)
}
