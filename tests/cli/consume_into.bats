#!/usr/bin/env bats
# mq-consume --into: output and position commit together.
# shellcheck disable=SC2016 # commands for another shell

load helpers
load tools
load members

setup() {
    sandbox_enter
    start_broker
}

@test "records are copied whole, once" {
    printf '%s\n' '{"timestamp":5,"key":"k","value":null,"headers":[{"name":"h","value":"v"}]}' \
        '{"timestamp":6,"key":null,"value":"","headers":[]}' >sent
    mq-produce --json in sent
    assert_prints '' mq-consume -g g --into out in
    mq-consume -g g --into out in
    mq-consume out --json | jq -c 'del(.topic, .partition, .offset)' | cmp - sent
    mq-offsets check g
}

@test "a copy obeys --batch, -c and --grep, and commits past what it leaves out" {
    seq 30 | mq-produce in
    mq-consume -g g --into out --batch 2 -c 5 --grep 1 in
    assert_prints $'0 1\n1 10\n3 11\n4 12\n6 13' mq-consume out --format '%o %s\n'
    assert_prints 13 positions_of g
    mq-consume -g g --into out --grep nothing in
    assert_prints 30 positions_of g
}

send_keys_and_look() {
    seq -f '%.0f:v' 8 | mq-produce -K : in
    [[ -n $(mq-consume -p 1 -c 1 out) ]]
}

@test "a copy that follows spreads keys over partitions that are added" {
    echo old | mq-produce in
    spawn mq-consume -f -g g --into out in
    wait_for prints 1 positions_of g
    mq-topic alter out -p 2
    wait_for send_keys_and_look
}

@test "a copy that is frozen in its transaction and replaced adds nothing" {
    seq 20000 | mq-produce in
    mq-topic create out
    spawn mq-consume -f -g g --into out --batch 10 in 2>said
    wait_for bash -c '(($(mq-offsets range out | cut -f4) > 0))'
    kill -STOP "$PID"
    mq-consume -g g --into out in
    kill -CONT "$PID"
    wait_for test -s said
    mq-consume out | cmp - <(seq 20000)
}

@test "a command's output is read in the form of its input" {
    printf 'k:a\nl:b\n' | mq-produce -K : in
    mq-consume -g lines --exec 'tr a-z A-Z; printf end' --into lines in
    assert_prints $'A\nB\nend' mq-consume lines
    mq-consume -g keyed -K = -0 --exec 'tr a-z A-Z' --into keyed in
    assert_prints $'K A\nL B' mq-consume keyed -K ' '
    mq-consume -g json --json --exec "jq -c '.value += .key'" --into json in
    assert_prints $'k ak\nl bl' mq-consume json -K ' '
    mq-consume -g none --exec true --into none in
    assert_prints 2 positions_of none
}

@test "a command that fails or dies half way makes nothing visible" {
    seq 6 | mq-produce in
    assert_fails 75 'offsets 2 to 3' mq-consume -g g --batch 2 --into out in \
        --exec 'cat; [ $MQ_FIRST_OFFSET = 0 ]'
    assert_fails 75 'signal 9' mq-consume -g g --into out in --exec 'seq 500000; kill -9 $$'
    assert_fails 1 "the command's output, line 2" mq-consume -g g --into out in --json \
        --exec 'head -1; echo not json'
    assert_prints $'1\n2' mq-consume out
    assert_prints 2 positions_of g
}

@test "a command may print far more than fits in memory" {
    echo x | mq-produce in
    assert_small mq-consume -g g --into out in --exec 'yes "$(printf %0999d 0)" | head -n 80000'
    assert_prints 80000000 bash -c 'mq-consume out | wc -c'
}

@test "dead letters commit with the rest, and rejected batches leave no output" {
    printf '%s\n' a b BAD c d | mq-produce in
    mq-consume -g g --into out --dead-letter dead in \
        --exec 'awk "/BAD/ { exit 65 } { print toupper(\$0) }"'
    assert_prints $'A\nB\nC\nD' mq-consume out
    assert_prints BAD mq-consume dead
    assert_prints 5 positions_of g
}

@test "a reader passes the markers at the end, so that its lag is 0" {
    echo x | mq-produce in
    mq-consume -g g --into out in
    spawn mq-consume -f -g reader out >/dev/null
    wait_for prints 2 positions_of reader
    mq-offsets reset late out --to 1
    assert_prints $'1\t0' bash -c 'mq-offsets show late | cut -f5,6'
}

@test "a stage that was frozen and replaced adds nothing" {
    seq 4 | mq-produce in
    spawn mq-consume -g g --into out --exec "$GATED" in 2>said
    wait_for test -e running
    kill -STOP "$PID"
    mq-consume -g g --into out in
    touch go
    kill -CONT "$PID"
    await "$PID"
    mq-consume out | cmp - <(seq 4)
}

@test "a stage that follows goes on when the cluster ends its transaction early" {
    seq 4 | mq-produce in
    mq-topic create out
    meddle preempt 1
    spawn mq-consume -b "$MEDDLER" -f -g g --into out in 2>said
    wait_for prints 4 positions_of g
    mq-consume out | cmp - <(seq 4)
    grep -q "before its time; going on" said
}

@test "an open transaction is waited for, and named at the timeout" {
    echo first | mq-produce t
    open_pipe
    spawn kcat -b "$MQ_BROKER" -P -t t -X transactional.id=in-the-way <pipe {PIPE}>&- 2>/dev/null
    seq 20000 >&"$PIPE"
    wait_for bash -c '(($(mq-offsets range t | cut -f4) > 1))'
    run -75 mq-consume --timeout 1s t
    assert_line --index 0 first
    assert_line --index 1 --regexp 'offset 1 is still open.* transactional id in-the-way$'
    run -75 mq-consume -g g --timeout 1s t
    assert_prints 1 positions_of g
}

# survive_kills FORMAT [OPTION]...: the stages must make that of each record.
survive_kills() {
    mq-topic create in -p 4
    mq-topic create out -p 4
    start_trickle in
    local turn pids=()
    for turn in {0..39}; do
        ((turn < 2)) || kill_and_reap "${pids[turn % 2]}"
        spawn mq-consume -f -g g --into out "${@:2}" in 2>>said
        pids[turn % 2]=$PID
        ((turn % 4 != 3)) || wait_for has_members g 2
        read -r -t "0.0$((RANDOM % 5))$((RANDOM % 9 + 1))" <>"$SANDBOX/never" || true
        ((turn % 16 != 9)) || { kill_broker && restart_broker; }
    done
    stop_trickle
    wait_for mq-offsets check g
    for turn in 0 1 2 3; do
        mq-consume out -p "$turn" | cmp - <(mq-consume in -p "$turn" --format "$1")
    done
}

@test "two stages killed again and again, with the broker too, pass each record on once, in order" {
    survive_kills 'x%s\n' --exec 'sed s/^/x/'
}

@test "so do two that only copy" {
    survive_kills '%s\n'
}
