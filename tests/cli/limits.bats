#!/usr/bin/env bats
# Clients that go past the limits, beside a good one and under a cap on memory; and the tools
# against a broker that does.

load helpers
load tools
load broker

# Frames get 16 MiB of this, and the large ones 8 MiB.
SMALL=(--set connections.max.bytes=33554432 --set socket.request.max.bytes=8388608)

# start_capped MIB [OPTION]...: a broker with that much memory, besides its threads' stacks.
start_capped() {
    sanitized || limited -d $((($1 + 100) * 1024))
    start_broker "${@:2}"
    mq-topic create t
}

# gather COUNT MODE [NUMBER]: see tests/fault/crowd.c.
gather() {
    spawn crowd "${MQ_BROKER##*:}" "$@" >crowd.out
    wait_for grep -q ready crowd.out
}

have_closed() {
    (($(grep -c closed crowd.out) >= $1))
}

assert_serves() {
    seq 300000 | mq-produce "$@" good
    mq-consume good | cmp - <(seq 300000)
}

@test "requests that are announced and trickle in hold up nobody" {
    start_capped 200
    gather 300 trickle 100000000
    assert_serves
}

@test "requests that stop short of their end make way for those that wait" {
    start_capped 64 "${SMALL[@]}"
    gather 24 fill 1000000
    assert_serves
    wait_for have_closed 1
    grep -q 'others wait for the memory' broker.log
}

@test "more good producers than there is memory for take turns, and none is closed" {
    start_capped 64 --set connections.max.bytes=16777216 --set socket.request.max.bytes=4194304
    seq 400000 >numbers
    local pid pids=()
    for _ in {1..16}; do
        spawn mq-produce t <numbers
        pids+=("$PID")
    done
    for pid in "${pids[@]}"; do
        assert_ends 0 "$pid"
    done
    assert_prints '0 6400000' range_of t
    assert_prints '' cat broker.log
}

@test "a request that never ends is closed after the idle time, however it trickles" {
    start_capped 64 --set connections.max.idle.ms=1500
    gather 1 trickle 1000
    wait_for have_closed 1
}

@test "those who hold the most are closed when all together hold too much" {
    start_capped 150 "${SMALL[@]}"
    gather 40 sessions 20000
    wait_for have_closed 30
    assert_serves
    grep -q connections.max.bytes broker.log
}

@test "bombs are unpacked one at a time, and only so far" {
    start_capped 300
    gather 4 bombs 1000
    assert_serves --compression zstd
    wait_for have_closed 4
    grep -q 'batches unpack to more than 256 MiB' broker.log
}

@test "bombs from mirrors are unpacked one at a time too" {
    start_capped 300
    gather 4 mirrors 4
    assert_serves --compression zstd
    wait_for prints 4 grep -c answered crowd.out
}

@test "a batch that unpacks to far more than its size is still taken" {
    start_capped 200
    head -c 5000000 /dev/zero | tr '\0' x >line
    echo >>line
    mq-produce --compression zstd t <line
    mq-consume t | cmp - line
}

@test "requests with more entries than a cluster has partitions are refused" {
    start_capped 64
    assert_prints closed probe 'produce 9 acks=1 topics.name=t topics.partitions*200001'
    assert_logged 'too many entries'
    assert_prints closed probe 'describe_groups 5 groups=g groups*500001'
    assert_logged 'too many entries'
    assert_serves
}

# start_hoarded MIB [OPTION]...: with one shard each, and a group and a shipper that came first.
start_hoarded() {
    start_capped "$@" --set offsets.topic.num.partitions=1 \
        --set transaction.state.log.num.partitions=1
    echo one >in.log
    mq-produce --resume early t in.log
    assert_prints one mq-consume -g early t
}

assert_serves_the_early() {
    echo two >>in.log
    mq-produce --resume early t in.log
    assert_prints two mq-consume -g early t
    assert_serves
}

@test "a group past the limit is refused, and those that are there go on" {
    start_hoarded 150
    assert_prints '99999 44' hoarder "${MQ_BROKER##*:}" groups
    assert_fails 1 'limit' mq-consume -g late t
    assert_serves_the_early
    mq-offsets delete hoard-0
    assert_prints $'one\ntwo' mq-consume -g late t
}

@test "a transactional id past the limit is refused, and those that are there go on" {
    start_hoarded 150
    assert_prints '99999 44' hoarder "${MQ_BROKER##*:}" ids
    assert_fails 1 'limit' mq-produce --resume late t in.log
    assert_serves_the_early
}

@test "positions past 256 MiB are refused, and those that are there go on" {
    start_hoarded 400 --set offset.metadata.max.bytes=32000
    local taken code
    read -r taken code < <(hoarder "${MQ_BROKER##*:}" positions)
    assert_equal "$code" 44
    ((taken * 32000 > 250 << 20 && taken * 32000 < 257 << 20))
    assert_serves_the_early
}

@test "partitions past the cluster's limit are refused, however they are asked for" {
    start_capped 800 # the partitions themselves take some 600
    mq-topic create good
    mq-topic create first -p 100000
    mq-topic create second -p 99998
    assert_fails 1 'at most 200000 partitions' mq-topic create more
    assert_fails 1 'at most 200000 partitions' mq-topic alter t -p 2
    assert_fails 1 'passes a limit' mq-produce more <<<one
    assert_serves
}

@test "a client that reads no answers does not keep deleted records on the disk" {
    start_capped 64
    local steps topic
    for topic in t u; do
        seq 1000000 | mq-produce "$topic"
        mapfile -t steps < <(yes "$(fetch_step "$topic" 0)" | head -n 20)
        spawn prober "${MQ_BROKER##*:}" "${steps[@]}" stall >"$topic.out"
        wait_for grep -q stalled "$topic.out"
    done
    mq-topic trim t --before end
    mq-topic delete u
    wait_for prints 0 segment_bytes
}

@test "a crowd that does not log in has half the connections at most, and keeps nobody out" {
    limited -n 200
    start_broker --set local.accounts.enable=false
    gather 300 idle
    wait_for have_closed 250
    run -0 probe 'api_versions 3'
    assert_output --partial error_code=0
}

@test "a crowd does not keep a broker from its coordinator" {
    limited -n 400
    BROKER=coord start_broker
    gather 600 idle
    start_broker --coord "$MQ_BROKER"
    assert_serves
    have_closed 344
}

start_liar() {
    MQ_BROKER=127.0.0.1:$(free_port)
    spawn liar "${MQ_BROKER##*:}" "$1" >"$1.out"
    wait_for grep -q ready "$1.out"
}

# against MODE STATUS TEXT TIMEOUT: how listing the topics of such a liar fails.
against() {
    start_liar "$1"
    assert_small bash -c '"$@" 2>err; echo $? >status' - mq-topic list --timeout "$4"
    [[ $(<status) == "$2" && $(<err) == *"$3"* ]] || fail "$1: $(cat status err)"
}

# within MIB COMMAND...: it gets that much memory, besides its threads' stacks.
within() {
    (
        sanitized || ulimit -d $((($1 + 100) * 1024))
        exec "${@:2}"
    )
}

@test "the tools take the largest answers one at a time, however many brokers send them" {
    start_liar flood
    within 128 mq-consume plain --format '%p\n' >out
    sort -n out | cmp - <(seq 0 11)
}

@test "the tools refuse answers that are too large together, and a batch that unpacks too far" {
    start_liar chorus
    assert_fails 1 'more than 256 MiB at once' within 300 mq-offsets range plain
    start_liar bomb
    assert_fails 3 'unpacks to more than' within 300 mq-consume plain
}

@test "the tools refuse answers that are too large, and give up on one that never ends" {
    against huge 1 'a message claims' 60s
    against brokers 1 'too many brokers' 60s
    against partitions 1 'too many entries' 60s
    against trickle 75 'no answer' 1s
}

@test "the tools pass over a topic whose name no topic can have" {
    start_liar names
    run -0 mq-topic list
    assert_output --partial plain
    refute_output --partial forged
}
