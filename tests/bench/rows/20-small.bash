# shellcheck shell=bash
# One record a request and five requests in flight, with kcat as the client of both.

# time_small LABEL TARGET RECORDS
time_small() {
    take_lines "$3"
    timed "${KCAT_PRODUCE[@]}" -b "$MQ_BROKER" -t "$TOPIC" -p 0 -l "$PART" \
        -X linger.ms=0 -X batch.num.messages=1 -X max.in.flight=5
    sample "$1" records/s "$2" "${PART_LINES}e6" "$WALL_US"
}

# small_turn FLUSHING LABEL TARGET RECORDS
small_turn() {
    use_cluster 1
    create_topic "$1"
    time_small "${@:2}"
    expect "$PART" read_back
    delete_topic
}

small_floor() {
    start_floor 1 "$1"
    time_small "${@:2}"
    floor_holds "$PART"
}

row small beside_floor small neither small 3x 50000
row small-flushed alternate small_turn both 'small, flushed' 4x 8000
