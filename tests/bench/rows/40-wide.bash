# shellcheck shell=bash
# Keyed records over 200 partitions with 5 ms of linger, and kcat as the client of both.

# Partitions come back interleaved in any way, but each key's records must keep their order.
by_key() {
    sort --stable --field-separator : --key 1,1 --temporary-directory "$WORK"
}

read_back_by_key() {
    read_back -K : | by_key
}

time_wide() {
    timed "${KCAT_PRODUCE[@]}" -b "$MQ_BROKER" -t "$TOPIC" -K : -l "$WORK/keyed" -X linger.ms=5
    sample wide records/s 2x "${PART_LINES}e6" "$WALL_US"
}

wide_turn() {
    use_cluster 1
    create_topic default -p 200
    time_wide
    expect "$WORK/keyed-sorted" read_back_by_key
    delete_topic
}

wide_floor() {
    start_floor 200 default
    time_wide
    floor_holds "$WORK/keyed"
}

wide() {
    take_lines 2000000
    seq "$PART_LINES" | awk '{ print "key" $1 % 10000 }' | paste -d : - "$PART" >"$WORK/keyed"
    by_key <"$WORK/keyed" >"$WORK/keyed-sorted"
    beside_floor wide
    rm "$WORK/keyed" "$WORK/keyed-sorted"
}

row wide wide
