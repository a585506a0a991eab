#!/usr/bin/env bats
# mq-produce --atomic.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
    mq-topic create t -p 3
}

# begin [OPTION]...: leaves a transaction open, with one record stored.
begin() {
    mkfifo pipe
    spawn sh -c 'exec mq-produce --atomic "$@" t <pipe 2>said' - "$@"
    exec {PIPE}>pipe
    echo 1 >&"$PIPE"
    wait_for prints 1 mq-consume t --isolation uncommitted
}

has_unread_request() {
    awk -v port="$(printf ':%04X$' "${MQ_BROKER##*:}")" \
        '$2 ~ port && $5 !~ /:0+$/ { found = 1 } END { exit !found }' /proc/net/tcp
}

@test "all of the input shows at once, when it ends" {
    begin
    assert_fails 75 'timed out' mq-consume t --timeout 200ms
    seq 2 300000 >&"$PIPE"
    exec {PIPE}>&-
    assert_ends 0 "$PID"
    mq-consume t | sort -n | cmp - <(seq 300000)
    mq-produce --atomic t </dev/null
}

@test "a bad line, or a damaged file, leaves nothing visible" {
    { seq -f '{"value":%g}' 200000 && echo oops; } >lines
    assert_fails 1 'line 200001: it is not one well-formed JSON object; nothing was committed' \
        mq-produce --atomic --json t lines
    gzip -c lines | head -c 300000 >cut.gz
    assert_fails 1 'cut.gz' mq-produce --atomic -z lz4 t lines cut.gz
    assert_prints '' mq-consume t
}

@test "a signal aborts it, and readers go on at once" {
    begin
    kill "$PID"
    assert_ends 1 "$PID"
    grep -q 'stopped by a signal; nothing was committed' said
    assert_prints '' mq-consume t
}

@test "so does one that comes as the input ends, while records are on their way" {
    begin
    kill -STOP "$BROKER_PID"
    echo 2 >&"$PIPE"
    exec {PIPE}>&-
    wait_for has_unread_request
    kill "$PID"
    kill -CONT "$BROKER_PID"
    assert_ends 1 "$PID"
    assert_prints '' mq-consume t
}

@test "one that outlives its timeout leaves nothing visible" {
    begin --atomic-timeout 1s
    assert_prints '' mq-consume t
    exec {PIPE}>&-
    assert_ends 75 "$PID"
    grep -q 'the transaction expired.*nothing was committed' said
    assert_prints '' mq-consume t
}

@test "a commit whose answer is lost is asked for again" {
    meddle mute 1
    seq 3 | mq-produce -b "$MEDDLER" --atomic t
    assert_meddled
    assert_prints "$(seq 3)" sort <(mq-consume t)
}

@test "when it is fenced before it can ask again, its own records tell the outcome" {
    meddle preempt 1
    assert_fails 75 'before its time' mq-produce -b "$MEDDLER" --atomic t <<<lost
    grep -q 'nothing was committed' "$SANDBOX/err"
    meddle usurp 1
    mq-produce -b "$MEDDLER" --atomic t <<<kept
    assert_meddled
    assert_prints kept mq-consume t
}

@test "a commit that nobody answers in time is reported as unknown" {
    mq-produce --atomic t <<<0
    meddle mute 1
    assert_fails 75 'not known whether' mq-produce -b "$MEDDLER" --timeout 1s --atomic t <<<1
}
