# shellcheck shell=bash
# A third side for the rows that are furthest from their targets: the same work done by the
# bare-*.c programs, which do the least that any broker and client must.

# beside_floor NAME [ARGUMENT]...: alternates NAME_turn of each system and NAME_floor.
beside_floor() {
    local CHOSEN_SIDES=("${CHOSEN_SIDES[@]}" floor)
    alternate system_or_floor "$@"
}

system_or_floor() {
    if [[ $SIDE == floor ]]; then
        "$1_floor" "${@:2}"
        remove_cluster
    else
        "$1_turn" "${@:2}"
    fi
}

# start_floor PARTITIONS FLUSHING: sets what use_cluster and create_topic do, and $PORTS. It starts
# a broker for each of $COPIES.
# shellcheck disable=SC2034 # the rows read them
start_floor() {
    local id
    mapfile -t PORTS < <(unused_ports "${COPIES:-1}")
    CLUSTER=$WORK/clusters/floor TOPIC=bare MQ_BROKER=127.0.0.1:${PORTS[0]}
    for ((id = 1; id <= ${#PORTS[@]}; id++)); do
        mkdir -p "$CLUSTER/$id"
        node_run "$CLUSTER/$id" bare-broker "${PORTS[id - 1]}" "$1" "$CLUSTER/$id/data" \
            "$([[ $2 == neither ]] && echo cache || echo flush)"
        node_await "$CLUSTER/$id" grep -q listening "$CLUSTER/$id/log"
    done
    touch_page_cache
}

# The floor's file begins as zeros.
bytes_not_zero() {
    tr -d '\0' <"$1" | wc -c
}

# floor_holds FILE: they give nothing back, but each must have stored at least that much.
floor_holds() {
    local data least
    least=$(bytes_not_zero "$1")
    for data in "$CLUSTER"/*/data; do
        (($(bytes_not_zero "$data") >= least)) || fail 'the floor lost records'
    done
}

time_bare_ingest() {
    start_floor 1 default
    timed bare-producer "$INPUT" "${PORTS[@]}"
    floor_holds "$INPUT"
}
