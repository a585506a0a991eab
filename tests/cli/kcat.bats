#!/usr/bin/env bats
# kcat, and so librdkafka, against mq-brokerd.

load helpers

setup() {
    sandbox_enter
    start_broker
}

# put TOPIC [OPTION]...
put() {
    timeout "$WAIT_SECONDS" kcat -b "$MQ_BROKER" -P -t "$@"
}

# get TOPIC [OPTION]...
get() {
    timeout "$WAIT_SECONDS" kcat -b "$MQ_BROKER" -C -q -e -X check.crcs=true \
        -X fetch.wait.max.ms=10 -t "$@"
}

stored_bytes() {
    mq-topic describe "$1" | cut -f 8
}

@test "kcat creates a topic by producing, and reads back what it wrote" {
    seq 100000 >sent
    put t <sent
    get t | cmp - sent
    mq-consume t | cmp - sent
}

@test "batches that kcat compresses are stored compressed, and both clients read them" {
    seq -f 'the same words on every line %g' 5000 >sent
    for codec in gzip snappy lz4 zstd; do
        mq-topic create $codec
        put $codec -z $codec -X linger.ms=100 <sent
        get $codec | cmp - sent
        mq-consume $codec | cmp - sent
    done
    # librdkafka falls back to no compression if it dislikes the broker's versions.
    for codec in gzip snappy lz4 zstd; do
        assert [ "$(stored_bytes $codec)" -lt $(($(wc -c <sent) / 2)) ]
    done
}

@test "kcat reads every codec as mq-produce writes it" {
    seq -f 'the same words on every line %g' 50000 >sent
    for codec in gzip snappy lz4 zstd; do
        mq-produce -z $codec $codec sent
        get $codec | cmp - sent
    done
}

@test "keys, null values and repeated headers pass from kcat to mq-consume" {
    mq-topic create t
    printf 'k1:v1\nk2:\nno key\n' | put t -K : -Z -H a=1 -H b=2 -H a=3
    local format='%K %k|%S %s|%h\n'
    run get t -f "$format"
    assert_output $'2 k1|2 v1|a=1,b=2,a=3\n2 k2|-1 |a=1,b=2,a=3\n-1 |6 no key|a=1,b=2,a=3'
    assert_equal "$(mq-consume t --format "$format")" "$output"
}

@test "keys and headers pass from mq-produce to kcat" {
    printf 'k1:v1\n:v2\n' | mq-produce t -K : -H a=1 -H a=2
    run get t -f '%K %k|%s|%h\n'
    assert_output $'2 k1|v1|a=1,a=2\n0 |v2|a=1,a=2'
}

@test "kcat starts in the middle of a batch, and from the end" {
    seq 0 99 | mq-produce t
    assert_equal "$(get t -o 42 -c 2 -f '%o=%s ')" '42=42 43=43 '
    assert_equal "$(get t -o -2)" $'98\n99'
    assert_equal "$(get t -o end)" ''
}

@test "kcat is told of an offset beyond the end" {
    seq 3 | mq-produce t
    run ! get t -o 10 -X auto.offset.reset=error
    assert_output --partial 'Offset out of range'
}

@test "kcat finds offsets by time" {
    for second in 1 2 3 4; do
        echo "{\"timestamp\": ${second}000, \"value\": \"at $second\"}"
    done | mq-produce --json t
    for pair in 1:0 2000:1 2001:2 4000:3 4001:-1; do
        run kcat -b "$MQ_BROKER" -Q -t "t:0:${pair%:*}"
        assert_output "t [0] offset ${pair#*:}"
    done
    assert_equal "$(get t -o s@1500 -o e@4000)" $'at 2\nat 3'
}

@test "records arrive in order with acks of 0, 1 and all" {
    seq 2000 >sent
    for acks in 0 1 all; do
        mq-topic create $acks
        put $acks -X acks=$acks -X batch.num.messages=10 <sent
        wait_for prints "$(<sent)" get $acks
    done
}

@test "idempotent producers get ids of their own, and their records arrive once" {
    mq-topic create t
    for first in 1 1001; do
        seq $first $((first + 999)) |
            put t -X enable.idempotence=true -X batch.num.messages=7 -d eos 2>>debug
    done
    get t | cmp - <(seq 2000)
    assert_equal "$(grep -o 'Acquired PID{Id:[0-9]*' debug | sort -u | wc -l)" 2
}

@test "a batch over the topic's limit is refused, and kcat says why" {
    mq-topic create t --set max.message.bytes=1000
    run ! put t < <(printf '%02000d\n' 0)
    assert_output --partial 'Message size too large'
    assert_equal "$(get t)" ''
}

@test "a waiting kcat gets a new record without waiting out its fetch" {
    mq-topic create t
    spawn kcat -b "$MQ_BROKER" -C -t t -o 0 -c 1 -d fetch -X fetch.wait.max.ms=290000 \
        -X socket.timeout.ms=300000 >got 2>debug
    wait_for grep -q 'Fetch topic t' debug
    echo late | mq-produce t
    wait_for prints late cat got
}

@test "kcat lists the broker, the topics and their partitions" {
    mq-topic create a -p 3
    mq-topic create b
    kcat -b "$MQ_BROKER" -L -J >metadata
    assert_equal "$(jq -r '.brokers[].name' metadata)" "$MQ_BROKER"
    run jq -r '.brokers[0].id as $id | .topics[] | .topic as $topic | .partitions[]
        | select(.leader == $id and .replicas == [{$id}] and .isrs == [{$id}])
        | "\($topic)-\(.partition)"' metadata
    assert_equal "$(sort <<<"$output" | xargs)" 'a-0 a-1 a-2 b-0'
}

@test "kcat and mq-produce put each key in the same partition" {
    seq -f 'key%g:value' 200 >sent
    for pair in crc32:consistent murmur2:murmur2; do
        mq-topic create "theirs-${pair%:*}" -p 7
        mq-topic create "ours-${pair%:*}" -p 7
        put "theirs-${pair%:*}" -K : -X "partitioner=${pair#*:}" <sent
        mq-produce "ours-${pair%:*}" -K : --partitioner "${pair%:*}" sent
        get "theirs-${pair%:*}" -f '%k %p\n' | sort >theirs
        get "ours-${pair%:*}" -f '%k %p\n' | sort | diff - theirs
        assert_equal "$(wc -l <theirs)" 200
    done
}
