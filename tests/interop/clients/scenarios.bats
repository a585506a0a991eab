#!/usr/bin/env bats
# What each Kafka client does against three brokers. `make interop` runs this file once for each,
# through a link named client_NAME.bats.
#
# A client's driver finds the brokers in $MQ_BROKER, logs in as alice if $CLIENT_PASSWORD is set,
# reads only what is committed, and takes one of these:
#
#   produce TOPIC CODEC       sends stdin's lines of "KEY VALUE", with the header codec=CODEC
#   consume GROUP TOPIC       prints "HEADER KEY VALUE" for each record; on SIGTERM, commits and leaves
#   copy GROUP FROM TO COUNT  copies that many records, with the group's positions, in a
#                             transaction that it aborts and then in one that it commits
#   change, inspect           make the admin calls whose results the last test checks

DRIVERS=$(dirname "$(realpath "$BATS_TEST_FILENAME")")
load "$DRIVERS/../helpers"
load "$DRIVERS/../../cli/cluster"
load "$DRIVERS/../../cli/security"
load "$DRIVERS/../../cli/tools"

setup() {
    sandbox_enter
    local name=${BATS_TEST_FILENAME##*/client_} python=("$INSTALLED/python/bin/python" -B)
    name=${name%.bats}
    case $name in
    java) DRIVER=(java "${KAFKA_TOOL_JVM[@]}" -cp "$KAFKA_JARS/*:$INSTALLED/java"
        -Dorg.slf4j.simpleLogger.defaultLogLevel=warn Client) ;;
    librdkafka) DRIVER=("$INSTALLED/librdkafka") ;;
    librdkafka-newest)
        DRIVER=(env "LD_LIBRARY_PATH=$INSTALLED/newest" "$INSTALLED/librdkafka")
        assert_prints 2.16.0 client version
        ;;
    franz-go | sarama) DRIVER=("$INSTALLED/go-clients" "$name") ;;
    confluent-kafka) DRIVER=("${python[@]}" "$DRIVERS/python/drive_confluent.py") ;;
    kafka-python) DRIVER=("${python[@]}" "$DRIVERS/python/drive_kafka_python.py") ;;
    kafkajs) DRIVER=(env "NODE_PATH=$INSTALLED/js/node_modules" node "$DRIVERS/js/kafkajs.js") ;;
    esac
    start_cluster 3
    mq-topic create t -p 6
}

client() {
    timeout --foreground --kill-after 1 $((2 * WAIT_SECONDS)) "${DRIVER[@]}" "$@"
}

# start_member FILE: a member of group g prints topic t into it.
start_member() {
    spawn "${DRIVER[@]}" consume g t >"$1"
}

stop_member() {
    local code=0
    kill -TERM "$1"
    await "$1" || code=$?
    # A JVM ends with the signal's status however well it shuts down.
    assert_regex "$code" '^(0|143)$'
}

# records BATCH COUNT CODEC: prints them for a producer, and adds to ./sent what a reader will print.
records() {
    log_lines "$2" | awk -v batch="$1" '{ print batch "-" NR, $0 }' >records
    sed "s/^/codec=$3 /" records >>sent
    cat records
}

# printed TOPIC [OPTION]...: its records as a driver prints them.
printed() {
    mq-consume --format '%h %k %s\n' "$@"
}

# holds_sent FILE...: whether together they have each record once. Made for wait_for.
holds_sent() {
    sort "$@" | cmp - <(sort sent)
}

# holds_sent_in TOPIC
holds_sent_in() {
    holds_sent <(printed "$1")
}

# owners: how many partitions each member of g has.
owners() {
    mq-offsets show g | cut -f7 | grep -vx -- - | sort | uniq -c | awk '{ print $1 }' | xargs
}

@test "it writes every codec, and reads its own batches and mq-produce's" {
    local codec
    for codec in none gzip snappy lz4 zstd; do
        records "theirs-$codec" 2000 $codec | client produce t $codec
    done
    holds_sent_in t
    # A client may fall back to no compression if it dislikes the broker's versions.
    assert_equal "$(mq-log dump broker1 | awk '$1 == "t" { print $10 }' | sort -u | xargs)" \
        'gzip lz4 none snappy zstd'

    for codec in gzip snappy lz4 zstd; do
        records "ours-$codec" 2000 $codec | mq-produce t -z $codec -K ' ' -H codec=$codec
    done
    # Kafka by default takes no batch as large as these, and a fetch by default asks for less.
    log_lines 20000 | paste -sd ' ' | sed 's/^/large /' >large
    for codec in '' gzip snappy lz4 zstd; do
        mq-produce t ${codec:+-z "$codec"} -K ' ' -H "codec=$codec" large
        sed "s/^/codec=$codec /" large >>sent
    done
    start_member got
    wait_for holds_sent got
}

@test "two members share a topic, and one goes on from where the other left" {
    start_member first
    local first=$PID
    start_member second
    wait_for prints '3 3' owners
    records a 300 none | mq-produce t -K ' ' -H codec=none
    wait_for holds_sent first second
    assert [ -s first -a -s second ]

    stop_member "$first"
    wait_for prints 6 owners
    records b 300 none | mq-produce t -K ' ' -H codec=none
    wait_for holds_sent first second
    stop_member "$PID"
    assert_prints $'g\tEmpty\t0\t0' mq-offsets list
    holds_sent first second
}

# A member that loses its coordinator may read again what it had not committed.
holds_sent_at_least_once() {
    holds_sent <(sort -u "$1")
}

@test "a producer and a member go on while each broker in turn is killed" {
    start_member got
    wait_for prints 6 owners
    local broker
    for broker in 1 2 3; do
        kill_nodes $broker
        records $broker 100 none | client produce t none
        wait_for holds_sent_at_least_once got
        start_nodes $broker
        wait_for mq-replicate status --check
    done
    wait_for holds_sent_in t
}

@test "logged in, it copies records exactly once, and skips aborted ones" {
    mq-topic create u -p 2
    mq-topic create v -p 2
    add_administrator alice
    records a 100 none | mq-produce t -K ' ' -H codec=none
    CLIENT_PASSWORD=pw-alice client copy one t u 100
    CLIENT_PASSWORD=pw-alice client copy two u v 100
    wait_for holds_sent_in v
    assert_equal "$(printed v --isolation uncommitted | wc -l)" 200
    wait_for mq-offsets check one
    # Group two may stand before the markers at the end, but after every record.
    assert_prints '' mq-consume -g two u
}

inspection() {
    client inspect | grep -v '^topic __' | sort
}

@test "it creates, changes, trims, describes and deletes topics and groups" {
    mq-topic create old
    mq-topic create doomed
    seq 10 | mq-produce old
    mq-offsets reset g old --to 4
    mq-offsets reset doomed old --to 5

    assert_prints 'refused 36' client change
    wait_for prints $'new\t2\t3\nold\t2\t3\nt\t6\t3' mq-topic list
    wait_for sh -c 'mq-topic config new | grep "^retention.ms.3600000\>"'
    wait_for prints "$(printf '%s\n' 'brokers 3' 'group g Empty 4' 'range 3 10' \
        'retention.ms 7200000' 'topic new 2 3' 'topic old 2 3' 'topic t 6 3')" inspection
}
