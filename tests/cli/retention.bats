#!/usr/bin/env bats
# Deleting records by age, by size and on request. The bounds on time are checked
# in tests/sim/log_retention_test.c; a real clock can only show that nothing goes early.

load helpers
load tools
load broker

setup() {
    sandbox_enter
    start_broker
}

now_ms() {
    echo $((${EPOCHREALTIME/./} / 1000))
}

# starts_after TOPIC OFFSET
starts_after() {
    (($(range_of "$1" | cut -d ' ' -f1) > $2))
}

holds_at_most() {
    (($(segment_bytes) <= $1))
}

# delete_records TOPIC OFFSET
delete_records() {
    probe "delete_records 2 timeout_ms=60000 topics.name=$1 topics.partitions.offset=$2" |
        grep -o 'low_watermark=.*[0-9]'
}

@test "a lone record expires unread and not early, and its offset is not used again" {
    mq-topic create t --set retention.ms=1000
    echo kept | mq-produce other
    local began
    began=$(now_ms)
    echo '{"value":"a","timestamp":1}' | mq-produce --json t
    wait_for prints '1 1' range_of t
    (($(now_ms) - began >= 1000))
    wait_for holds_at_most 100
    kill_broker
    start_broker
    mq-topic alter t --unset retention.ms
    echo b | mq-produce t
    assert_prints '1 b' mq-consume --format '%o %s\n' t
    assert_prints kept mq-consume other
}

@test "records expire while more keep coming, whatever their timestamps say" {
    mq-topic create t --set retention.ms=500
    write_and_look() {
        echo '{"value":"a","timestamp":4102444800000}' | mq-produce --json t && starts_after t 0
    }
    wait_for write_and_look
}

@test "lowering retention.ms reaches the segment being written" {
    seq 100000 | mq-produce t
    mq-topic alter t --set retention.ms=1
    wait_for prints '100000 100000' range_of t
    wait_for holds_at_most 0
}

@test "retention.bytes keeps the newest records, and the disk holds at most a quarter more" {
    local limit=1000000 batch=16384 start
    mq-topic create t --set retention.bytes=$limit
    seq -f %0999g 0 7999 | mq-produce --batch-size $batch t
    wait_for starts_after t $((8000 - (limit + batch) / 999))
    wait_for holds_at_most $((limit + limit / 4 + batch))
    restart_broker
    read -r start _ < <(range_of t)
    ((8000 - start >= limit / 1020))
    mq-consume t | cmp - <(seq -f %0999g "$start" 7999)
}

@test "DeleteRecords moves the start into a batch, for good, and never back or past the end" {
    mq-topic create t
    produce_tens t
    assert_prints 'low_watermark=25 error_code=0' delete_records t 25
    kill_broker
    start_broker
    assert_prints "$(seq 25 49)" mq-consume t
    assert_prints "$(seq 25 49)" kcat -b "$MQ_BROKER" -Ceqt t
    assert_fails 3 '15 records' mq-consume --from 10 t
    assert_prints 'low_watermark=25 error_code=0' delete_records t 5
    assert_prints 'low_watermark=-1 error_code=1' delete_records t 51
    assert_prints 'low_watermark=-1 error_code=3' delete_records nosuch 0
    assert_prints 'low_watermark=50 error_code=0' delete_records t -1
    wait_for holds_at_most 0
}

@test "deleting a topic gives its space back, though a reader is stuck in it" {
    seq -f %0999g 20000 | mq-produce t
    spawn prober "${MQ_BROKER##*:}" "$(fetch_step t 0)" "$(fetch_step t 10000)" stall >reader
    wait_for grep -q stalled reader
    mq-topic delete t
    wait_for holds_at_most 0
    wait_for test ! -e broker/t-0
}
