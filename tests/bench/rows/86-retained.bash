# shellcheck shell=bash
# A partition that holds the input forty times over, 20 GB. Each system has its own client, except
# that latency.c is the live tail of both. It needs 50 GB of disk.

RETAINED_COPIES=40

prepare_retained() {
    local copy
    start_cluster retained 1 "${KAFKA_FREEZABLE[@]}"
    warm_up
    mq-topic create retained
    for ((copy = 0; copy < RETAINED_COPIES; copy++)); do
        if ((copy == RETAINED_COPIES / 2)); then
            sleep 1
            echo "$EPOCHSECONDS" >"$CLUSTER/middle"
        fi
        mq-produce retained "$INPUT"
    done
    sync --file-system "$WORK"
}

# time_reader EXPECTED-FILE MQ-OPTIONS KCAT-OPTIONS
time_reader() {
    local options
    case $SIDE in
    mq) read -ra options <<<"$2" && CLIENT=(mq-consume "${options[@]}" retained) ;;
    kafka) read -ra options <<<"$3" &&
        CLIENT=("${KCAT_CONSUME[@]}" -b "$MQ_BROKER" -t retained -p 0 "${options[@]}") ;;
    esac
    timed "${CLIENT[@]}" >/dev/null
    expect "$1" "${CLIENT[@]}"
}

drop_from_cache() {
    find "$CLUSTER" -path '*/retained-0/*.log' -exec dd iflag=nocache count=0 status=none if={} \;
}

# The tail's records go on for about as long as the slower system reads.
time_cold_read() {
    local reader p99_us
    create_topic default
    drop_from_cache
    case $SIDE in
    mq) CLIENT=(mq-consume -c $((2 * INPUT_LINES)) retained) ;;
    kafka) CLIENT=("${KCAT_CONSUME[@]}" -b "$MQ_BROKER" -t retained -p 0 -c $((2 * INPUT_LINES))) ;;
    esac
    { timed "${CLIENT[@]}" >/dev/null && sample 'cold read of 1 GB' s 3x "$WALL_US" 1e6; } &
    reader=$!
    p99_us=$(latency "$MQ_BROKER" "$TOPIC" "$(scaled 500)")
    wait "$reader"
    sample 'latency p99 beside it' ms - "$p99_us" 1e3
    expect <(cat "$INPUT" "$INPUT") "${CLIENT[@]}"
    delete_topic
}

retained_turn() {
    local small_us middle
    if ((RUN == 0)); then prepare_retained; else resume_cluster retained; fi
    middle=$(<"$CLUSTER/middle")
    cat "$INPUT" >/dev/null # the other side's bytes may have pushed it out of the cache
    create_topic default
    choose_producer "$SIDE"
    timed "${CLIENT[@]}"
    small_us=$WALL_US
    delete_topic

    TOPIC=retained
    sync --file-system "$WORK"
    touch_page_cache
    choose_producer "$SIDE"
    timed "${CLIENT[@]}"
    sample_scaled 'ingest onto 20 GB' s "$WALL_US" 1e6 "$small_us"
    sync --file-system "$WORK"
    time_reader "$INPUT" "--tail $INPUT_LINES" "-o -$INPUT_LINES -c $INPUT_LINES"
    sample 'drain the end of 20 GB' s 2x "$WALL_US" 1e6
    time_reader <(tail -n 10 "$INPUT") '--tail 10' '-o -10 -c 10'
    sample '--tail on 20 GB' ms 1x "$WALL_US" 1e3
    time_reader <(head -n 10 "$INPUT") "--from @$middle -c 10" "-o s@${middle}000 -c 10"
    sample '--from TIME on 20 GB' ms 1x "$WALL_US" 1e3
    time_cold_read
    ((RUN < RUNS)) || remove_cluster
}

row retained alternate retained_turn
