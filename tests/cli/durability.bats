#!/usr/bin/env bats
# What the broker does after a crash, with damaged files, and on a disk that is full or failing.

load helpers
load tools
load broker

# assert_reads_until TEXT ARGUMENT...: mq-consume prints that, and then reports damage.
assert_reads_until() {
    run -3 --separate-stderr mq-consume "${@:2}"
    assert_output "$1"
}

@test "a log with CRLF and no final newline reads back equal, also after kill -9" {
    start_broker
    local lines
    for lines in 20 20000; do # through the journal, and past it
        seq -f $'Dec 10 06:55:46 host sshd[%g]: Invalid user \xe9 from 10.0.0.1 \r' "$lines" |
            head -c -2 >"log$lines"
        mq-produce "t$lines" <"log$lines"
        echo >>"log$lines"
        mq-consume "t$lines" | cmp - "log$lines"
    done
    for _ in 1 2; do
        kill_broker
        start_broker
        mq-consume t20 | cmp - log20
        mq-consume t20000 | cmp - log20000
    done
    assert_prints '' cat broker.log
}

@test "a torn tail is cut at start, and the log goes on" {
    start_broker
    mq-topic create t
    produce_tens t
    kill_broker
    head -c 100 "$(segment_of t)" >torn
    cat torn >>"$(segment_of t)"
    mq-log verify broker
    start_broker
    assert_logged 'cut 100 bytes'
    echo 50 | mq-produce t
    assert_prints "$(seq 0 50)" mq-consume t
}

@test "damage in flushed data is reported, never served and never cut" {
    start_broker
    mq-topic create t
    produce_tens t
    stop_broker
    overwrite "$(segment_of t)" $(($(position_of t 20) + 80)) X
    cp "$(segment_of t)" damaged
    start_broker
    for _ in 1 2; do
        assert_reads_until "$(seq 0 19)" t
        run -0 probe "$(fetch_step t 25)"
        assert_output --regexp ' index=0 error_code=2 .* records= '
        assert_prints "$(seq 30 49)" mq-consume --from 30 t
        grep -q 'is damaged at byte [0-9]*, offset 20' broker.log
        kill_broker
        start_broker
    done
    echo 50 | mq-produce t
    assert_prints "$(seq 30 50)" mq-consume --from 30 t
    cmp -n "$(stat -c %s damaged)" damaged "$(segment_of t)"
}

@test "damage to the last flushed batch is not taken for a torn tail after a crash" {
    start_broker
    repeated x 500000 | mq-produce t
    kill_broker
    overwrite "$(segment_of t)" 400000 y
    start_broker
    assert_logged damaged
    assert_prints '0 1' range_of t
    assert_reads_until '' t
}

@test "a missing segment is damage, and the others can be read" {
    start_broker
    mq-topic create t --set segment.bytes=100
    produce_tens t
    stop_broker
    rm "$(segment_of t 20)"
    start_broker
    assert_logged missing
    assert_reads_until "$(seq 0 19)" t
    assert_prints "$(seq 30 49)" mq-consume --from 30 t
}

@test "a missing or damaged state file, journal or identity loses no record" {
    start_broker
    mq-topic create t --set segment.bytes=100
    produce_tens t
    local files
    for files in t-0/state 'journal.*' identity cluster; do
        stop_broker
        # shellcheck disable=SC2086 # a pattern
        rm broker/$files
        start_broker
        assert_prints "$(seq 0 49)" mq-consume t
    done
    for files in t-0/state identity cluster; do
        stop_broker
        overwrite "broker/$files" 20 XXXX
        start_broker
        assert_prints "$(seq 0 49)" mq-consume t
    done
    echo 50 | mq-produce t
    assert_prints '0 51' range_of t
}

@test "a partition whose directory is gone is not served as an empty one" {
    start_broker
    seq 3 | mq-produce t
    seq 3 | mq-produce other
    stop_broker
    rm -r broker/t-0
    start_broker
    grep -q 't-0 are gone' broker.log
    run ! mq-consume --timeout 500ms t
    assert_prints "$(seq 3)" mq-consume other
}

@test "a full disk refuses writes, serves reads, and recovers when a topic is deleted" {
    mkdir broker
    echo 'mount -t tmpfs -o size=24m,mode=700 none broker && exec "$@"' >confined
    BROKER_PREFIX='unshare --map-root-user --mount sh confined'
    $BROKER_PREFIX true || skip "this user may not make a mount namespace"
    start_broker
    seq 3 | mq-produce small
    run -75 mq-produce --timeout 1s big < <(seq -f %0999g 30000)
    assert_logged 'No space left on device'
    cat /dev/zero >"/proc/$BROKER_PID/root/$PWD/broker/ballast" || true
    repeated x 100000 >line
    run -75 mq-produce --timeout 300ms small line
    assert_prints "$(seq 3)" mq-consume small
    mq-consume big | cmp - <(seq -f %0999g "$(ends_of big)")

    spawn mq-produce small line
    mq-topic delete big
    assert_ends 0 "$PID"
    assert_prints "$(seq 3 && cat line)" mq-consume small
}

@test "a write that stops half way leaves nothing behind" {
    limited -f $((12 * 1024))
    start_broker
    seq 3 | mq-produce t
    run -75 mq-produce --timeout 500ms t < <(repeated x 13000000)
    assert_logged 'File too large'
    echo 4 | mq-produce t
    kill_broker
    start_broker
    assert_prints "$(seq 4)" mq-consume t
    mq-log verify broker
}

@test "a flush that fails is never acknowledged, though the next would succeed" {
    local size
    preloading "MQ_TEST_BAD_FLUSH=$PWD/trigger"
    for size in 10 500000; do # through the journal, and past it
        start_broker
        seq 3 | mq-produce "t$size"
        touch trigger
        run -75 mq-produce --timeout 1s "t$size" < <(repeated x "$size")
        assert_output --partial '0 of 1'
        assert_ends 1 "$BROKER_PID"
        kill_broker
        assert_logged 'Input/output error'
    done
    start_broker
    assert_prints "$(seq 3)" mq-consume -c 3 t10
    assert_prints "$(seq 3)" mq-consume -c 3 t500000
}
