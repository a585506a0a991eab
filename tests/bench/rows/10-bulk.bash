# shellcheck shell=bash
# The whole input, through one partition. In ingest and drain each system has its own client: kcat
# is Kafka's fastest from the shell. Their peak memory is noted on the way.

# Sets CLIENT to the command that sends the input to $TOPIC.
choose_producer() {
    case $1 in
    kafka) CLIENT=("${KCAT_PRODUCE[@]}" -b "$MQ_BROKER" -t "$TOPIC" -p 0 -l "$INPUT") ;;
    mq) CLIENT=(mq-produce "$TOPIC" "$INPUT") ;;
    esac
}

# ingest_with SIDE: times that side's producer against this turn's broker.
ingest_with() {
    use_cluster 1
    create_topic default
    choose_producer "$1"
    timed "${CLIENT[@]}"
    expect "$INPUT" read_back
    delete_topic
}

ingest_turn() {
    ingest_with "$SIDE"
    sample ingest s 10x "$WALL_US" 1e6
    sample 'ingest, client memory' MiB '<64' "$PEAK_KIB" 1024
}

# What goes to /dev/null cannot be compared, so the same command runs again for that. mq-consume
# checks every checksum, and kcat is spared them.
drain_turn() {
    use_cluster 1
    create_topic default
    choose_producer "$SIDE"
    "${CLIENT[@]}"
    sync --file-system "$WORK"
    settle
    case $SIDE in
    kafka) CLIENT=("${KCAT_CONSUME[@]}" -b "$MQ_BROKER" -t "$TOPIC" -p 0 -c "$INPUT_LINES") ;;
    mq) CLIENT=(mq-consume "$TOPIC") ;;
    esac
    timed "${CLIENT[@]}" >/dev/null
    expect "$INPUT" "${CLIENT[@]}"
    delete_topic
    sample drain s 8x "$WALL_US" 1e6
    sample 'drain, client memory' MiB '<64' "$PEAK_KIB" 1024
}

# User and system time of all the broker's threads, with kcat as the client of both.
cpu_turn() {
    ingest_with kafka
    sample 'broker CPU' s 4x "$SERVER_CPU_US" 1e6
}

row ingest alternate ingest_turn
row drain alternate drain_turn
row cpu alternate cpu_turn
