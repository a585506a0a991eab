# shellcheck shell=bash
# From produce to consume, one record at a time. latency.c is the client of both, and compares
# each record itself.

# time_latency LABEL RECORDS
time_latency() {
    local p99_us
    p99_us=$(latency "$MQ_BROKER" "$TOPIC" "$(scaled "$2")")
    sample "$1" ms 2x "$p99_us" 1e3
}

# latency_turn FLUSHING LABEL RECORDS
latency_turn() {
    use_cluster 1
    create_topic "$1"
    time_latency "${@:2}"
    delete_topic
}

latency_floor() {
    start_floor 1 "$1"
    time_latency "${@:2}"
}

row latency beside_floor latency neither 'latency p99' 10000
row latency-flushed beside_floor latency both 'latency p99, flushed' 3000
