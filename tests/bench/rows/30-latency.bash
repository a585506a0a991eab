# shellcheck shell=bash
# From produce to consume, one record at a time. latency.c is the client of both, and compares
# each record itself.

# latency_turn LABEL FLUSHING RECORDS
latency_turn() {
    local p99_us
    use_cluster 1
    create_topic "$2"
    p99_us=$(latency "$MQ_BROKER" "$TOPIC" "$(scaled "$3")")
    delete_topic
    sample "$1" ms 2x "$p99_us" 1e3
}

row latency alternate latency_turn 'latency p99' neither 10000
row latency-flushed alternate latency_turn 'latency p99, flushed' both 3000
