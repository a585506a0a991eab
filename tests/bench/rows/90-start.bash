# shellcheck shell=bash
# From starting the process to its first answer: the right end offset of a stored partition. The
# warm-up makes the data, and each turn ends with the broker down.

# restart LABEL NAME END-OFFSET
restart() {
    local began end
    choose_cluster "$2"
    TOPIC=$(<"$CLUSTER/topic")
    began=${EPOCHREALTIME/./}
    "${SIDE}_launch" "$CLUSTER/1"
    end=$(first-answer "$MQ_BROKER" "$TOPIC")
    sample "$1" s 50x $((${EPOCHREALTIME/./} - began)) 1e6
    ((end == $3)) || fail "$SIDE came back with $end records of $3"
}

# store NAME FILE...
store() {
    start_cluster "$1" 1
    create_topic default
    echo "$TOPIC" >"$CLUSTER/topic"
    mq-produce "$TOPIC" "${@:2}"
}

# stop_until_next_turn SIGNAL
stop_until_next_turn() {
    if ((RUN < RUNS)); then
        cluster_stop "$CLUSTER" "$1"
    else
        remove_cluster
    fi
}

clean_start_turn() {
    take_lines 1000
    if ((RUN == 0)); then
        store clean "$PART"
    else
        restart 'start, clean' clean "$PART_LINES"
        expect "$PART" read_back
    fi
    stop_until_next_turn TERM
}

# Five times the input is 2.7 GB on disk. Every kill comes straight after a write. Each turn checks
# the count of records, and the last one their bytes.
crash_start_turn() {
    local run files=("$INPUT" "$INPUT" "$INPUT" "$INPUT" "$INPUT")
    take_lines 50000
    if ((RUN == 0)); then
        store crash "${files[@]}"
    else
        restart 'start, after kill -9' crash $((5 * INPUT_LINES + (RUN - 1) * PART_LINES))
        mq-produce "$TOPIC" "$PART"
    fi
    if ((RUN == RUNS)); then
        for ((run = 1; run <= RUNS; run++)); do
            files+=("$PART")
        done
        expect <(cat "${files[@]}") read_back
    fi
    stop_until_next_turn KILL
}

row start alternate clean_start_turn
row start-crash alternate crash_start_turn
