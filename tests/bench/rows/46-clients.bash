# shellcheck shell=bash
# Other people's clients on their default settings, against both. Each compares what it reads back.

lines_by_Java() {
    # shellcheck disable=SC2034 # kafka_java reads it
    local KAFKA_TOOL_JVM=(-Xms1g -Xmx1g -XX:+UseParallelGC)
    kafka_java "$BENCH/Lines.java" "$@"
}

lines_by_franz-go() {
    franz-lines "$@"
}

# client_turn CLIENT FLUSHING LABEL TARGET
client_turn() {
    local times
    take_lines 1000000
    use_cluster 1
    create_topic "$2"
    times=$("lines_by_$1" "$MQ_BROKER" "$TOPIC" "$PART")
    delete_topic
    sample "$1 sends, $3" records/s "$4" "${PART_LINES}e6" "${times% *}"
    [[ $2 != default ]] || sample "$1 reads" records/s 1x "${PART_LINES}e6" "${times#* }"
}

client_row() {
    alternate client_turn "$1" neither 'neither flushes' 1x
    alternate client_turn "$1" both 'both flush' 1x
    alternate client_turn "$1" default 'mq alone flushes' -
}

row java client_row Java
row franz-go client_row franz-go
