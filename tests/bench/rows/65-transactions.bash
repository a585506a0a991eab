# shellcheck shell=bash
# One transaction after another, of ten records each. The Java producer is the client of both: it
# has Kafka's newer and shorter flow, which librdkafka lacks.

time_commits() {
    local took_us
    took_us=$(kafka_java "$BENCH/Commits.java" "$MQ_BROKER" "$TOPIC" "$(scaled 2000)")
    sample transactions commits/s 2x "$(scaled 2000)e6" "$took_us"
}

transactions_turn() {
    use_cluster 1
    create_topic default
    time_commits
    expect <(seq -f %0100.0f $((20 * $(scaled 2000)))) read_back
    delete_topic
}

transactions_floor() {
    start_floor 1 default
    time_commits
}

row transactions beside_floor transactions
