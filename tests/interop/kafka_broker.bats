#!/usr/bin/env bats
# Our tools against Apache Kafka. The tests share one broker, and each has topics of its own.

load helpers

setup_file() {
    kafka_start "$BATS_FILE_TMPDIR/kafka" 1 transaction.state.log.num.partitions=1 \
        log.cleaner.backoff.ms=100
}

teardown_file() {
    cluster_stop "$BATS_FILE_TMPDIR/kafka"
}

setup() {
    sandbox_enter
    MQ_BROKER=$(cluster_brokers "$BATS_FILE_TMPDIR/kafka")
    TOPIC=topic$BATS_TEST_NUMBER
}

# kcat_consume TOPIC [OPTION]...
kcat_consume() {
    kcat -b "$MQ_BROKER" -C -q -e -X check.crcs=true -X fetch.wait.max.ms=10 -t "$@"
}

# line_of BYTES
line_of() {
    head -c "$1" /dev/zero | tr '\0' x
    echo
}

transact() {
    kafka_java "$BATS_TEST_DIRNAME/Transactions.java" "$MQ_BROKER" "$TOPIC"
}

@test "a log of many batches goes into a new topic and comes back equal" {
    log_lines 200000 >sent
    mq-produce "$TOPIC" sent
    mq-consume "$TOPIC" | cmp - sent
    kcat_consume "$TOPIC" | cmp - sent
    assert_equal "$(offset_range "$TOPIC")" 0-200000
}

@test "empty lines, CR, NUL and invalid UTF-8 survive" {
    printf 'a\r\n\n\xff\nc\0d\n' >sent
    mq-produce "$TOPIC" sent
    mq-consume "$TOPIC" | cmp - sent
}

@test "Kafka accepts every codec and every acks from mq-produce" {
    log_lines 30000 >part
    for option in -z{gzip,snappy,lz4,zstd} --acks={1,0}; do
        mq-produce "$TOPIC" "$option" part
        cat part >>sent
    done
    wait_for prints 0-180000 offset_range "$TOPIC"
    kcat_consume "$TOPIC" | cmp - sent
}

@test "mq-consume reads every codec as Kafka itself compresses it" {
    log_lines 30000 >sent
    for codec in gzip snappy lz4 zstd; do
        mq-topic create "$TOPIC-$codec" --set compression.type=$codec
        mq-produce "$TOPIC-$codec" sent
        mq-consume "$TOPIC-$codec" | cmp - sent
    done
}

# Kafka takes batches of 1,048,588 bytes. A lone record needs 72 of them for framing, and
# mq-produce allows for 97.
@test "lines up to Kafka's limit arrive in order among short ones" {
    for size in 1048490 5 600000 600000 5 1048000 1048490 5; do
        line_of $size
    done >sent
    mq-produce "$TOPIC" sent
    mq-consume "$TOPIC" | cmp - sent
}

@test "a line just over Kafka's limit is named, and the one before it is kept" {
    { echo first && line_of 1048517 && echo third; } >sent
    run -1 mq-produce "$TOPIC" sent
    assert_output --regexp 'line 2\b'
    assert_equal "$(mq-consume "$TOPIC")" first
}

@test "mq-produce puts each key where the Java client does" {
    mq-topic create "$TOPIC-java" -p 7
    mq-topic create "$TOPIC-ours" -p 7
    { seq -f 'key%g:v' 500 && printf '%s:v\n' '' a ab abc é 日本語; } >sent
    LC_ALL=C.UTF-8 java_produce "$TOPIC-java" --reader-property parse.key=true \
        --reader-property key.separator=: <sent
    mq-produce "$TOPIC-ours" -K : sent
    kcat_consume "$TOPIC-java" -f '%k %p\n' | sort >theirs
    mq-consume "$TOPIC-ours" --format '%k %p\n' | sort | diff - theirs
    assert_equal "$(wc -l <theirs)" 506
}

@test "mq-produce --partitioner crc32 puts each key where kcat does" {
    mq-topic create "$TOPIC" -p 7
    seq -f 'key%g:v' 500 >sent
    kcat -b "$MQ_BROKER" -P -t "$TOPIC" -K : <sent
    mq-produce "$TOPIC" -K : --partitioner crc32 sent
    run awk '{ print $1 }' < <(mq-consume "$TOPIC" --format '%k %p\n' | sort | uniq -c)
    assert_output "$(yes 2 | head -n 500)"
}

@test "JSON copies keys, nulls, headers, times and partitions from topic to topic" {
    mq-topic create "$TOPIC" -p 3
    mq-topic create "$TOPIC-copy" -p 3
    printf 'k1:v1\nk2:\nno key\n\xff:\xfe\n' |
        kcat -b "$MQ_BROKER" -P -t "$TOPIC" -K : -Z -H a=1 -H a=2
    mq-consume --json "$TOPIC" | mq-produce --json "$TOPIC-copy"
    local format='%p %o %T %K %k %S %s %h\n'
    kcat_consume "$TOPIC" -f "$format" | sort >original
    kcat_consume "$TOPIC-copy" -f "$format" | sort | cmp - original
    assert_equal "$(wc -l <original)" 4
}

@test "positions by offset, by time and from the end select the right records" {
    for second in 1 2 3 4 5; do
        echo "{\"timestamp\": 170000000${second}000, \"value\": \"$second\"}"
    done >sent
    mq-topic create "$TOPIC" --set retention.ms=-1
    mq-produce --json "$TOPIC" sent
    assert_equal "$(mq-consume "$TOPIC" --from 1 --to 3 | xargs)" '2 3'
    assert_equal "$(mq-consume "$TOPIC" --from @1700000003 --to @1700000005 | xargs)" '3 4'
    assert_equal "$(mq-consume "$TOPIC" --tail 2 | xargs)" '4 5'
    assert_equal "$(mq-consume "$TOPIC" --from @1700000006)" ''
    run -1 mq-consume "$TOPIC" --from 6
}

@test "mq-consume --follow shows records as they come" {
    mq-topic create "$TOPIC" -p 2
    spawn mq-consume -f "$TOPIC" >got
    echo one | mq-produce "$TOPIC" -p 0
    wait_for prints one cat got
    echo two | mq-produce "$TOPIC" -p 1
    wait_for prints $'one\ntwo' cat got
}

@test "mq-consume fails on a missing topic and does not create it" {
    run -1 --separate-stderr mq-consume "$TOPIC"
    assert_output ''
    run -0 mq-topic list
    refute_line --regexp "^$TOPIC\b"
}

@test "mq-consume skips markers and aborted records, and ends on a marker" {
    mq-topic create "$TOPIC"
    printf '%s\n' 'a send 1' 'b send lost1' 'a send 2' 'a commit' 'a send lost2' 'b abort' \
        'b send 3' 'a abort' 'b commit' 'a send 4' 'a commit' 'a send lost3' 'a abort' | transact
    wait_for prints 0-13 offset_range "$TOPIC"
    assert_equal "$(mq-consume "$TOPIC" | xargs)" '1 2 3 4'
    assert_equal "$(mq-consume "$TOPIC" --from 2 | xargs)" '2 3 4'
    assert_equal "$(mq-consume "$TOPIC" --tail 2 | xargs)" '3 4'
    assert_equal "$(mq-consume "$TOPIC" --isolation uncommitted | xargs)" \
        '1 lost1 2 lost2 3 4 lost3'
}

@test "mq-consume waits for an open transaction, and exits 75 if it stays open" {
    mq-topic create "$TOPIC"
    echo before | mq-produce "$TOPIC"
    mkfifo orders
    exec {orders}<>orders
    spawn transact <orders >obeyed {orders}>&-
    echo 'a send inside' >&"$orders"
    wait_for grep -q inside obeyed
    echo after | mq-produce "$TOPIC"

    run -75 --separate-stderr mq-consume "$TOPIC" --timeout 2s
    assert_output before
    # shellcheck disable=SC2154 # run sets it
    assert_regex "$stderr" transaction

    spawn mq-consume "$TOPIC" >got {orders}>&-
    wait_for prints before cat got
    echo 'a commit' >&"$orders"
    exec {orders}>&-
    await "$PID"
    assert_equal "$(xargs <got)" 'before inside after'
}

@test "mq-consume reads across the gaps that compaction leaves" {
    mq-topic create "$TOPIC" --set cleanup.policy=compact --set segment.ms=1 \
        --set min.cleanable.dirty.ratio=0
    # Each run begins a segment, and Kafka cleans all but the last.
    printf '%s\n' a:0 b:1 a:2 c:3 c:4 | mq-produce "$TOPIC" -K :
    printf '%s\n' c:5 c:6 | mq-produce "$TOPIC" -K :
    echo d:7 | mq-produce "$TOPIC" -K :
    wait_for prints $'1\n2\n6\n7' kcat_consume "$TOPIC"

    assert_equal "$(mq-consume "$TOPIC" --format '%o=%s ')" '1=1 2=2 6=6 7=7 '
    assert_equal "$(mq-consume "$TOPIC" --from 3 | xargs)" '6 7'
    assert_equal "$(mq-consume "$TOPIC" --to 5 | xargs)" '1 2'
    assert_equal "$(mq-consume "$TOPIC" --tail 3 | xargs)" '2 6 7'
}

@test "a position that Kafka has deleted is exit 3, unless gaps are skipped" {
    seq 0 99 | mq-produce "$TOPIC"
    jq -n --arg topic "$TOPIC" '{version: 1, partitions: [{$topic, partition: 0, offset: 50}]}' \
        >cut.json
    java_tool DeleteRecordsCommand --offset-json-file cut.json
    assert_equal "$(offset_range "$TOPIC")" 50-100
    run -3 mq-consume "$TOPIC" --from 10
    mq-consume "$TOPIC" --from 10 --on-gap skip | cmp - <(seq 50 99)
}

@test "mq-topic creates, alters, describes and deletes a topic" {
    mq-topic create "$TOPIC" -p 2 --set retention.ms=86400000
    run -1 mq-topic create "$TOPIC"
    mq-topic create "$TOPIC" --if-not-exists
    run -0 mq-topic list
    assert_line "$TOPIC"$'\t2\t1'

    mq-topic alter "$TOPIC" -p 3 --set retention.bytes=5000000 --unset retention.ms
    seq 10 | mq-produce "$TOPIC" -p 2
    run -0 mq-topic config "$TOPIC"
    assert_line --regexp $'^retention.bytes\t5000000\t'
    assert_line --regexp $'^retention.ms\t604800000\t'
    run -0 mq-topic describe "$TOPIC"
    assert_line --index 2 --regexp "^$TOPIC"$'\t2\t1\t1\t1\t0\t10\t[1-9][0-9]*$'

    mq-topic delete "$TOPIC"
    run -1 mq-topic delete "$TOPIC"
    mq-topic delete "$TOPIC" --if-exists
}

@test "mq-topic passes on why Kafka refuses a topic" {
    run -1 mq-topic create "$TOPIC" -r 10
    assert_output --regexp '\b1 broker'
    run ! mq-topic create "$TOPIC" --set retention.ms=soon
    assert_output --partial retention.ms
}

# Starts an mq broker as $TARGET, and leaves $MQ_BROKER at Kafka.
start_target() {
    local kafka=$MQ_BROKER
    start_broker
    TARGET=$MQ_BROKER MQ_BROKER=$kafka
}

mirror() {
    mq-replicate mirror -b "$TARGET" --from "$MQ_BROKER" "$TOPIC"
}

assert_mirrored() {
    local format='%o %T %K %k %S %s %h\n'
    kcat_consume "$TOPIC" -f "$format" >original
    assert [ -s original ]
    MQ_BROKER=$TARGET kcat_consume "$TOPIC" -f "$format" | cmp - original
    assert_equal "$(offset_range "$TOPIC" -b "$TARGET")" "$(offset_range "$TOPIC")"
}

@test "a compacted topic and its group are mirrored into mq with the same offsets and bytes" {
    mq-topic create "$TOPIC" --set cleanup.policy=compact --set segment.ms=1 \
        --set min.cleanable.dirty.ratio=0 --set local.retention.ms=1000
    seq 3000 | sed 's/.*\(..\)/\1:&/; /:/!d' | mq-produce "$TOPIC" -K : -z lz4 -H a=b
    kcat -b "$MQ_BROKER" -P -t "$TOPIC" -K : -Z <<<50:
    echo last:one | mq-produce "$TOPIC" -K :
    wait_for prints 101 eval "kcat_consume $TOPIC | wc -l"
    mq-offsets reset "$TOPIC-readers" "$TOPIC" --to 2950
    start_target
    run -0 mirror
    assert_output "mq-replicate: topic $TOPIC: mq has no local.retention.ms=1000, so that is not copied"
    assert_mirrored
    assert_equal "$(mq-consume -b "$TARGET" "$TOPIC" -g "$TOPIC-readers" -c 1 --format %o)" 2950
}

@test "of a transactional topic, what is committed is mirrored, up to the first open transaction" {
    mq-topic create "$TOPIC"
    start_target
    mkfifo orders
    exec {orders}<>orders
    spawn transact <orders >obeyed {orders}>&-
    printf '%s\n' 'a send 1' 'b send lost1' 'a send 2' 'a commit' 'b abort' >&"$orders"
    wait_for prints 0-5 offset_range "$TOPIC"
    printf '%s\n' 'a send 3' 'b send 4' 'b commit' >&"$orders"
    wait_for prints 0-8 offset_range "$TOPIC"
    run -0 mirror
    assert_output --partial 'a transaction is open at offset 5'
    assert_equal "$(offset_range "$TOPIC" -b "$TARGET")" 0-5

    printf '%s\n' 'a commit' 'a send lost2' 'a abort' >&"$orders"
    wait_for prints 0-11 offset_range "$TOPIC"
    mirror
    assert_mirrored
    assert_equal "$(mq-consume -b "$TARGET" "$TOPIC" --isolation uncommitted | xargs)" '1 2 3 4'
    assert_equal "$(mq-log dump --json "broker/$TOPIC-0" | jq -c .producer | sort -u)" null
}

@test "Kafka cannot be a mirror's target, and is left as it was" {
    start_target
    echo line | mq-produce -b "$TARGET" "$TOPIC"
    run -1 mq-replicate mirror --from "$TARGET"
    assert_output --partial 'only mq can take records at given offsets'
    run -1 mq-topic describe "$TOPIC"
}
