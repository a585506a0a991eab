# shellcheck shell=bash
# One broker with 5,000 connections, 5,000 partitions and 1,000 groups. swarm.c is the client of
# both, with one record a request; its small case is 50 connections and one partition. For the
# listings each system has its own tools.

numbers() {
    local run
    for ((run = 0; run <= RUN; run++)); do
        seq -f %0100.0f $((2 * $1))
    done
}

# time_swarm TOPIC CONNECTIONS PARTITIONS: sets WALL_US for $RECORDS records.
time_swarm() {
    settle
    WALL_US=$(swarm "${MQ_BROKER##*:}" "$1" "$2" "$3" "$RECORDS")
    [[ $SIDE == floor ]] || TOPIC=$1 expect <(sorted numbers "$RECORDS") sorted read_back
}

# sample_scaled LABEL UNIT DIVIDEND DIVISOR SMALL-CASE-US: beside Kafka, and beside mq's small case.
sample_scaled() {
    sample "$1" "$2" 2x "$3" "$4"
    [[ $SIDE != mq ]] || sample "$1, to small" % '<120' $((100 * WALL_US)) "$5"
}

prepare_crowd() {
    local group
    start_cluster crowd 1 "${KAFKA_FREEZABLE[@]}"
    warm_up
    mq-topic create few
    mq-topic create connected
    mq-topic create spread -p "$PARTITIONS"
    mq-offsets range spread | awk '{ print $1 "\t" $2 "\t0" }' | mq-offsets import all
    for ((group = 1; group < GROUPS_MADE; group++)); do
        mq-offsets import "group$group" <<<$'spread\t0\t0'
    done
}

# time_listing LABEL LINES MQ-COMMAND KAFKA-TOOL: each must print at least that many lines.
time_listing() {
    local command
    case $SIDE in
    mq) read -ra command <<<"$3" ;;
    kafka) read -ra command <<<"org.apache.kafka.tools.$4 --bootstrap-server $MQ_BROKER"
        command=(java "${KAFKA_TOOL_JVM[@]}" -cp "$KAFKA_JARS/*" "${command[@]}") ;;
    esac
    timed "${command[@]}" >"$WORK/listing" 2>"$WORK/listing-notes"
    (($(wc -l <"$WORK/listing") >= $2)) || fail "on $SIDE, $1 left something out"
    sample "$1" s 3x "$WALL_US" 1e6
}

crowd_turn() {
    local small_us
    if ((RUN == 0)); then prepare_crowd; else resume_cluster crowd; fi
    time_swarm few 50 1
    small_us=$WALL_US
    sample '50 connections' records/s - "${RECORDS}e6" "$WALL_US"
    time_swarm connected "$CONNECTIONS" 1
    sample_scaled '5,000 connections' records/s "${RECORDS}e6" "$WALL_US" "$small_us"
    time_swarm spread 50 "$PARTITIONS"
    sample_scaled '5,000 partitions' records/s "${RECORDS}e6" "$WALL_US" "$small_us"

    time_listing 'describe, 5,000' "$PARTITIONS" 'mq-topic describe spread' \
        'TopicCommand --describe --topic spread'
    time_listing 'show, 5,000' "$PARTITIONS" 'mq-offsets show all' \
        'consumer.group.ConsumerGroupCommand --describe --group all'
    time_listing 'list, 1,000 groups' "$GROUPS_MADE" 'mq-offsets list' \
        'consumer.group.ConsumerGroupCommand --describe --all-groups'
    ((RUN < RUNS)) || end_crowd
}

crowd_floor() {
    start_floor 1 default
    time_swarm connected "$CONNECTIONS" 1
    floor_holds <(RUN=0 numbers "$RECORDS")
    sample_scaled '5,000 connections' records/s "${RECORDS}e6" "$WALL_US"
}

# mq writes down the state of all that has changed half a minute later. Only then is it idle.
end_crowd() {
    [[ $SIDE != mq ]] || sleep "$(scaled 35)"
    settle
    timed sleep "$(scaled 5)"
    sample 'idle, 5,000 partitions' '% of a core' '<1' $((100 * SERVER_CPU_US)) "$WALL_US"
    sample 'memory, 5,000 partitions' MiB 20x "$(resident_kib VmRSS)" 1024
    remove_cluster
}

crowd() {
    local RECORDS PARTITIONS CONNECTIONS GROUPS_MADE
    RECORDS=$(scaled 50000) PARTITIONS=$(scaled 5000) GROUPS_MADE=$(scaled 1000)
    CONNECTIONS=$((PARTITIONS < 50 ? 50 : PARTITIONS))
    ulimit -n "$(ulimit -Hn)"
    beside_floor crowd
}

row scale crowd
