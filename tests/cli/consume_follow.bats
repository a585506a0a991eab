#!/usr/bin/env bats
# mq-consume --follow.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
}

@test "each record shows at once through a pipe" {
    seq 3 | mq-produce t
    open_pipe
    spawn mq-consume -f --tail 1 t >pipe
    read -r -t "$WAIT_SECONDS" -u "$PIPE" line
    assert_equal "$line" 3
    echo 4 | mq-produce t
    read -r -t "$WAIT_SECONDS" -u "$PIPE" line
    assert_equal "$line" 4
}

@test "after full answers from one partition, it hears from all the quiet ones" {
    mq-topic create t -p 100
    seq -f %0999.0f 8000 >lines
    mq-produce -p 0 t lines
    spawn mq-consume -f -c 8100 t >out
    wait_for cmp -s lines out
    seq 100 | tee -a lines | mq-produce --partitioner round-robin t
    await "$PID"
    cmp <(sort lines) <(sort out)
}

@test "it ends silently by SIGPIPE when its reader does, though the topic is idle" {
    seq 3 | mq-produce t
    # shellcheck disable=SC2016 # for the inner shell
    assert_prints $'1\n141' timeout "$WAIT_SECONDS" bash -c 'exec 2>&1; mq-consume -f t | head -1; echo ${PIPESTATUS[0]}'
}

@test "-c ends it" {
    mq-topic create t
    spawn mq-consume -f -c 2 t >out
    seq 5 | mq-produce t
    await "$PID"
    assert_prints $'1\n2' cat out
}

@test "it outlasts an outage, and says so once" {
    echo 1 | mq-produce t
    spawn mq-consume -f --timeout 1s t >out 2>said
    wait_for prints 1 cat out
    kill_broker
    wait_for grep -q 'waiting for the cluster' said
    restart_broker
    echo 2 | mq-produce t
    wait_for prints $'1\n2' cat out
    assert_prints 1 grep -c 'waiting for the cluster' said
}

@test "it reads partitions that are added while it runs" {
    echo old | mq-produce t
    spawn mq-consume -f t >out
    wait_for prints old cat out
    mq-topic alter t -p 2
    echo new | mq-produce -p 1 t
    wait_for prints $'old\nnew' cat out
}

@test "it does not take a new topic of the same name for the old one" {
    echo old | mq-produce t
    spawn mq-consume -f t >out 2>said
    wait_for prints old cat out
    mq-topic delete t
    seq 5 | mq-produce t
    assert_ends 1 "$PID"
    grep -q 'topic t has been deleted' said
    assert_prints old cat out
}
