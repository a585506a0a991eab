# shellcheck shell=bash
# The whole input through several brokers, with three replicas and acks=all, which is the default of
# both clients. Each system has its own client, as in ingest and drain.

# Partitions come back interleaved in any way.
sorted() {
    "$@" | sort --temporary-directory "$WORK"
}

# replicated_ingest BROKERS PARTITIONS
replicated_ingest() {
    [[ -e $WORK/input-sorted ]] || sorted cat "$INPUT" >"$WORK/input-sorted"
    use_cluster "$1"
    COPIES=3 create_topic default -p "$2" -r 3 --set min.insync.replicas=2
    case $SIDE in
    kafka) timed "${KCAT_PRODUCE[@]}" -b "$MQ_BROKER" -t "$TOPIC" -l "$INPUT" ;;
    mq) timed mq-produce "$TOPIC" "$INPUT" ;;
    esac
}

# So many JVMs would crowd the page cache in later rows.
end_replicated_turn() {
    delete_topic
    ((RUN < RUNS)) || remove_cluster
}

replicated_turn() {
    replicated_ingest 3 6
    sample replicated s 6x "$WALL_US" 1e6
    expect "$WORK/input-sorted" sorted read_back
    end_replicated_turn
}

# Its client sends the three copies itself.
replicated_floor() {
    COPIES=3 time_bare_ingest
    sample replicated s 6x "$WALL_US" 1e6
}

five_brokers_turn() {
    replicated_ingest 5 10
    sample 'five brokers, produce' records/s 6x "${INPUT_LINES}e6" "$WALL_US"
    sync --file-system "$WORK"
    settle
    case $SIDE in
    kafka) CLIENT=("${KCAT_CONSUME[@]}" -b "$MQ_BROKER" -t "$TOPIC" -c "$INPUT_LINES") ;;
    mq) CLIENT=(mq-consume "$TOPIC") ;;
    esac
    timed "${CLIENT[@]}" >/dev/null
    sample 'five brokers, consume' records/s 6x "${INPUT_LINES}e6" "$WALL_US"
    expect "$WORK/input-sorted" sorted "${CLIENT[@]}"
    end_replicated_turn
}

row replicated beside_floor replicated
row five-brokers alternate five_brokers_turn
