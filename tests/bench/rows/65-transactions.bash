# shellcheck shell=bash
# One transaction after another, of ten records each. The Java producer is the client of both: it
# has Kafka's newer and shorter flow, which librdkafka lacks.

transactions_turn() {
    local count took_us
    count=$(scaled 2000)
    use_cluster 1
    create_topic default
    took_us=$(kafka_java "$BENCH/Commits.java" "$MQ_BROKER" "$TOPIC" "$count")
    expect <(seq -f %0100.0f $((20 * count))) read_back
    delete_topic
    sample transactions commits/s 2x "${count}e6" "$took_us"
}

row transactions alternate transactions_turn
