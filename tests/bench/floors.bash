# shellcheck shell=bash
# A third side for the rows that are furthest from their targets: the same work against
# bare-broker.c, which does the least that any broker must.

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

# start_floor PARTITIONS FLUSHING: sets what use_cluster and create_topic do, and $PORT.
# shellcheck disable=SC2034 # the rows read them
start_floor() {
    CLUSTER=$WORK/clusters/floor TOPIC=bare PORT=$(unused_ports 1)
    MQ_BROKER=127.0.0.1:$PORT
    mkdir -p "$CLUSTER/1"
    node_run "$CLUSTER/1" bare-broker "$PORT" "$1" "$CLUSTER/1/data" \
        "$([[ $2 == neither ]] && echo cache || echo flush)"
    node_await "$CLUSTER/1" grep -q listening "$CLUSTER/1/log"
    touch_page_cache
}

# floor_holds FILE: it gives nothing back, but must have stored at least that much.
floor_holds() {
    (($(stat -c %s "$CLUSTER/1/data") >= $(stat -c %s "$1"))) || fail 'the floor lost records'
}
