# shellcheck shell=bash
# One record a request and five requests in flight, with kcat as the client of both.

# small_turn LABEL TARGET FLUSHING RECORDS
small_turn() {
    take_lines "$4"
    use_cluster 1
    create_topic "$3"
    timed "${KCAT_PRODUCE[@]}" -b "$MQ_BROKER" -t "$TOPIC" -p 0 -l "$PART" \
        -X linger.ms=0 -X batch.num.messages=1 -X max.in.flight=5
    expect "$PART" read_back
    delete_topic
    sample "$1" records/s "$2" "${PART_LINES}e6" "$WALL_US"
}

row small alternate small_turn small 3x neither 50000
row small-flushed alternate small_turn 'small, flushed' 4x both 8000
