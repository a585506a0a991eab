#!/usr/bin/env bats
# The line that long work shows on a terminal. Each is held up, so that it can be looked at.

load helpers
load tools
load cluster
load terminal

PROMPT='[$]'
BAR='[█░]+'
SIZE='[0-9.]+[BKM]'

setup() {
    sandbox_enter
    seq -f %0999g 8192 >lines
}

@test "a produce shows its part of the files, in any width, and takes the line away for a message" {
    start_broker
    gzip -k lines
    open_terminal 80 10
    kill -STOP "$BROKER_PID"
    enter 'mq-produce t lines lines'
    wait_for shows "   read 0B of 15.6M  ░+ +0%  0B/s  waiting"
    resize 24 10
    wait_for shows ' +0%  0B/s  waiting'
    resize 80 10
    kill -CONT "$BROKER_PID"
    wait_for shows "$PROMPT"

    open_pipe
    enter 'mq-produce t lines.gz pipe'
    head -c 1000 /dev/zero >&"$PIPE"
    wait_for shows "   read $(awk '{ printf "%.1fK", ($1 + 1000) / 1024 }' < <(wc -c <lines.gz))  $SIZE/s"
    resize 100 10
    terminal send-keys C-c
    wait_for shows 'mq-produce: pipe: stopped inside a record.*' "$PROMPT"
}

@test "a single pass over logs shows what is left of them" {
    start_broker
    touch hold
    open_terminal 80 10
    library=${MQ_TEST_BUILD:-$ROOT/build/plain}/tests/fault/preload/held-read.so
    enter "LD_PRELOAD=$library MQ_TEST_HOLD=hold mq-produce --resume web t lines"
    wait_for shows "   read $SIZE of 7.8M  $BAR +[0-9]+% .*"
    rm hold
    wait_for shows "$PROMPT"
}

@test "nothing is drawn in the background, on a dumb terminal, or over what is being typed" {
    start_broker
    open_terminal 80 10
    open_pipe
    echo x >&"$PIPE"
    enter 'mq-produce a pipe & TERM=dumb mq-produce b <(echo x; sleep 2); mq-produce c; echo ended'
    wait_for prints x mq-consume b
    terminal send-keys typed Enter
    wait_for prints typed mq-consume c
    sleep 1.5 # for what must not happen
    terminal send-keys C-d
    wait_for shows '\[1\] [0-9]+' typed ended "$PROMPT"
}

@test "a move, a verify and a mirror show theirs" {
    start_cluster 2 --set broker.session.timeout.ms=600000 --set replica.lag.time.max.ms=600000
    mq-topic create t --assign 1
    mq-produce --batch-size 100K t lines
    open_terminal 80 10
    enter 'echo t 0 1 1,2 | mq-replicate apply --wait --throttle 100K'
    wait_for shows "   copied $SIZE of 7.9M  $BAR +[0-9]+%  $SIZE/s  [0-9ms]+ left"
    mq-replicate throttle off
    wait_for shows "$PROMPT"

    wait_for mq-replicate status --check
    freeze_nodes 2
    enter "mq-replicate verify -b $(address_of 1) t"
    wait_for shows "   compared 0 of 8.2k records  $BAR +0%  0/s  waiting"
    thaw_nodes 2
    wait_for shows 'TOPIC .*' 't .* same .*' "$PROMPT"

    on 9 start_broker
    enter "mq-replicate mirror -f -b $(address_of 9) --from $MQ_BROKER"
    wait_for shows "   copied 8.2k of 8.2k records  █+  100% .*"
    terminal send-keys C-c
    wait_for shows '\^C copied .*' "$PROMPT"
}

@test "mq-log verify shows how much it has checked" {
    start_broker
    mq-produce t lines
    stop_broker
    touch hold
    open_terminal 80 10
    library=${MQ_TEST_BUILD:-$ROOT/build/plain}/tests/fault/preload/held-read.so
    enter "LD_PRELOAD=$library MQ_TEST_HOLD=hold mq-log verify broker"
    wait_for shows "   checked $SIZE of 7.9M  █+░+ +[0-9]+% .*"
    rm hold
    wait_for shows 'TOPIC .*' "$PROMPT"
}
