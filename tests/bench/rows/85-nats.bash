# shellcheck shell=bash
# NATS JetStream in Kafka's place, with a stream in files. Each system has its own client:
# jetstream/main.go, which has the tuning, and mq's tools or own-latency.c. Like Kafka, NATS does
# not flush unless the row says so.

# beside_nats COMMAND...
beside_nats() {
    local CHOSEN_SIDES=("${CHOSEN_SIDES[@]/kafka/nats}")
    "$@"
}

# nats_open_topic FLUSHING: gives the turn a new server, with a new $TOPIC. Neither needs warming.
nats_open_topic() {
    NATS_FLUSHING=$1 start_cluster new 1
    if [[ $SIDE == mq ]]; then
        create_topic "$1"
    else
        TOPIC=bench
        jetstream create "$MQ_BROKER" "$TOPIC" "$1"
        settle
        touch_page_cache
    fi
}

nats_bulk_turn() {
    local send read
    nats_open_topic default
    case $SIDE in
    nats)
        send=(jetstream send "$MQ_BROKER" "$TOPIC" "$PART")
        read=(jetstream read "$MQ_BROKER" "$TOPIC")
        ;;
    mq) send=(mq-produce "$TOPIC" "$PART") read=(mq-consume "$TOPIC") ;;
    esac
    sample 'NATS memory, idle' MiB 2x "$(resident_kib VmRSS)" 1024
    timed "${send[@]}"
    sample 'NATS ingest' s 2x "$WALL_US" 1e6
    sync --file-system "$WORK"
    settle
    timed "${read[@]}" >/dev/null
    sample 'NATS drain' s 2x "$WALL_US" 1e6
    sample 'NATS memory, at its peak' MiB 2x "$(resident_kib VmHWM)" 1024
    expect "$PART" "${read[@]}"
    remove_cluster
}

nats_bulk() {
    take_lines 1000000
    alternate nats_bulk_turn
}

# time_own_latency LABEL RECORDS CLIENT...: the clients compare each record themselves.
time_own_latency() {
    local p99_us
    p99_us=$("${@:3}" "$MQ_BROKER" "$TOPIC" "$(scaled "$2")")
    sample "$1" ms 2x "$p99_us" 1e3
}

# nats_latency_turn FLUSHING LABEL RECORDS
nats_latency_turn() {
    nats_open_topic "$1"
    case $SIDE in
    nats) time_own_latency "${@:2}" jetstream latency ;;
    mq) time_own_latency "${@:2}" own-latency ;;
    esac
    remove_cluster
}

nats_latency_floor() {
    start_floor 1 "$1"
    time_own_latency "${@:2}" own-latency
}

row nats-bulk beside_nats nats_bulk
row nats-latency beside_nats beside_floor nats_latency neither 'NATS latency p99' 10000
row nats-latency-flushed beside_nats beside_floor nats_latency both 'NATS latency p99, flushed' 3000
