#!/usr/bin/env bats
# mq-produce's transactions against Apache Kafka, as kcat sees them. The tests share one broker.

load helpers

setup_file() {
    kafka_start "$BATS_FILE_TMPDIR/kafka" 1 transaction.state.log.num.partitions=1 \
        transaction.abort.timed.out.transaction.cleanup.interval.ms=200 log.cleaner.backoff.ms=100
}

teardown_file() {
    cluster_stop "$BATS_FILE_TMPDIR/kafka"
}

setup() {
    sandbox_enter
    MQ_BROKER=$(cluster_brokers "$BATS_FILE_TMPDIR/kafka")
    TOPIC=topic$BATS_TEST_NUMBER
}

visible() {
    kcat -b "$MQ_BROKER" -C -q -e -X fetch.wait.max.ms=10 -t "$TOPIC"
}

# meddled FAULT EVERY COMMAND...: runs it through tests/fault/meddler.c.
meddled() {
    : >faults
    spawn meddler "${MQ_BROKER##*:}" "$1" "$2" >>faults
    wait_for grep -q : faults
    MQ_BROKER=$(head -n 1 faults) "${@:3}"
}

@test "--atomic shows all of its input, or none" {
    mq-topic create "$TOPIC" -p 3
    { seq -f '{"value":%g}' 300000 && echo oops; } >bad
    run -1 mq-produce --atomic --json "$TOPIC" bad
    seq 300000 | mq-produce --atomic -z zstd "$TOPIC"
    visible | sort -n | cmp - <(seq 300000)
}

@test "--atomic reports a transaction that expired" {
    mkfifo pipe
    spawn sh -c "exec mq-produce --atomic --atomic-timeout 1s $TOPIC <pipe 2>said"
    exec {input}>pipe
    echo 1 >&"$input"
    wait_for prints 1 mq-consume "$TOPIC" --isolation uncommitted
    assert_equal "$(mq-consume "$TOPIC")" ''
    exec {input}>&-
    await "$PID" || code=$?
    assert_equal "$code" 75
    grep -q 'the transaction expired.*nothing was committed' said
}

@test "--atomic finds out what became of a commit that was not answered" {
    meddled mute 1 mq-produce --atomic "$TOPIC" <<<1
    meddled usurp 1 mq-produce --atomic "$TOPIC" <<<2
    meddled preempt 1 mq-produce --atomic "$TOPIC" <<<3 2>said || true
    grep -q 'before its time.*nothing was committed' said
    assert_equal "$(visible)" $'1\n2'
}

@test "--resume ships each line once through rotation, kills, lost answers and compaction" {
    echo 0 >app.log
    mq-produce --resume web "$TOPIC" app.log
    mq-topic alter __mq_sources --set segment.ms=100 --set min.cleanable.dirty.ratio=0
    for round in {1..6}; do
        spawn mq-produce --follow --resume web "$TOPIC" app.log
        seq $((round * 50000 - 49999)) $((round * 50000)) >>app.log
        wait_for prints 1 mq-consume "$TOPIC" --isolation uncommitted --grep "^$((round * 50000 - 40000))\$" --format 1
        kill_and_reap "$PID"
        mv app.log "app.log-2027010$round"
        gzip "app.log-2027010$round"
    done
    for fault in mute usurp preempt linger; do
        echo "$fault" >>app.log
        meddled "$fault" 3 mq-produce --resume web "$TOPIC" app.log
    done
    mq-produce --resume web "$TOPIC" app.log
    visible | cmp - <(seq 0 300000 && printf '%s\n' mute usurp preempt linger)
    assert_equal "$(mq-offsets sources "$TOPIC" | cut -f 1,4)" $'web\t26'
    mq-offsets sources "$TOPIC" web --forget
    assert_equal "$(mq-offsets sources "$TOPIC")" ''
}

@test "--cursor-field gives its position back" {
    echo '{"c":"s=1"}' | mq-produce --resume journal --cursor-field c "$TOPIC"
    assert_equal "$(mq-offsets sources "$TOPIC" journal | cut -f 4)" s=1
    assert_equal "$(visible)" '{"c":"s=1"}'
}
