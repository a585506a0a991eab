#!/usr/bin/env bats
# mq-offsets.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
}

@test "range shows where each partition starts and ends" {
    mq-topic create t -p 2
    seq 3 | mq-produce -p 1 t
    assert_prints $'t\t0\t0\t0\nt\t1\t0\t3' mq-offsets range t
    assert_prints '{"topic":"t","partition":1,"start":0,"end":3}' bash -c 'mq-offsets range t --json | tail -n 1'
}

@test "range --at starts at the first record that is not earlier" {
    printf '{"timestamp":%d,"value":""}\n' 1000 2000 3000 | mq-produce --json t
    assert_prints $'t\t0\t1\t3' mq-offsets range t --at @2
    assert_prints $'t\t0\t2\t3' mq-offsets range t --at @2.001
    assert_prints $'t\t0\t3\t3' mq-offsets range t --at today
}

@test "range of a missing topic is exit 1" {
    assert_fails 1 'there is no topic t' mq-offsets range t
}
