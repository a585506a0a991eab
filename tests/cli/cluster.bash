# shellcheck shell=bash
# A cluster for a test: `load helpers`, then `load cluster`.
#
# Its daemons are "nodes": 1, 2, ... are the brokers with those ids, with data in ./broker1 and a
# log in ./broker1.log; "coord", "coord2", ... are coordinators. $MQ_BROKER lists all the brokers.

node_name() {
    [[ $1 == coord* ]] && echo "$1" || echo "broker$1"
}

# on NODE FUNCTION [ARGUMENT]...: runs one of helpers.bash's broker functions on a node.
# shellcheck disable=SC2034 # they read BROKER
on() {
    local BROKER=broker$1 MQ_BROKER=$MQ_BROKER
    [[ $1 != coord* ]] || BROKER=$1
    "${@:2}"
}

address_of() {
    echo "127.0.0.1:${BROKER_PORTS[$(node_name "$1")]}"
}

pid_of() {
    echo "${BROKER_PIDS[$(node_name "$1")]}"
}

# start_coordinator NAME OPTION...: brokers that are added later know of it.
start_coordinator() {
    on "$1" start_broker "${@:2}" || return
    [[ ,${COORDINATORS-}, == *,$(address_of "$1"),* ]] ||
        COORDINATORS=${COORDINATORS:+$COORDINATORS,}$(address_of "$1")
}

# add_broker ID [OPTION]...
add_broker() {
    on "$1" start_broker --id "$1" --coord "$COORDINATORS" "${@:2}" || return
    BROKER_LIST=${BROKER_LIST:+$BROKER_LIST,}$(address_of "$1")
    MQ_BROKER=$BROKER_LIST
}

add_brokers() {
    local id
    for id; do
        add_broker "$id" || return
    done
}

# start_cluster BROKERS [OPTION]...: the options, such as --set, are the coordinator's.
start_cluster() {
    start_coordinator coord --dir "$SANDBOX/work/coord" "${@:2}" || return
    # shellcheck disable=SC2046 # a list of numbers
    add_brokers $(seq "$1")
}

# Starts nodes again, all at once, with the options that they last had.
start_nodes() {
    local node
    for node; do
        eval "on $node launch_broker ${BROKER_OPTIONS[$(node_name "$node")]}"
    done
    for node; do
        on "$node" await_ready || return
    done
}

# SIGTERM, one after another; each must exit 0.
stop_nodes() {
    local node
    for node; do
        on "$node" stop_broker || return
    done
}

signal_nodes() {
    local node pids=()
    for node in "${@:2}"; do
        pids+=("$(pid_of "$node")")
    done
    kill "-$1" "${pids[@]}"
}

# SIGKILL, all at once.
kill_nodes() {
    local node
    signal_nodes KILL "$@"
    for node; do
        on "$node" kill_broker
    done
} 2>/dev/null

freeze_nodes() {
    signal_nodes STOP "$@"
}

thaw_nodes() {
    signal_nodes CONT "$@"
}

# partition_field TOPIC PARTITION FILTER: applies a jq filter to what kcat says of a partition.
partition_field() {
    kcat -b "$MQ_BROKER" -L -J -m 5 | jq -er --arg topic "$1" \
        ".topics[] | select(.topic == \$topic).partitions[] | select(.partition == $2) | $3"
}

# leader_of TOPIC [PARTITION]: fails if it has none.
leader_of() {
    partition_field "$1" "${2-0}" '.leader | select(. >= 0)'
}

# follower_of TOPIC [PARTITION]: one that is in sync.
follower_of() {
    partition_field "$1" "${2-0}" '[.isrs[].id] - [.leader] | first'
}

# in_sync_of TOPIC [PARTITION]: the ids in order, as in 1,2,3.
in_sync_of() {
    partition_field "$1" "${2-0}" '[.isrs[].id] | sort | join(",")'
}

# Whether every replica of every partition is in sync. Made for wait_for.
all_in_sync() {
    kcat -b "$MQ_BROKER" -L -J -m 5 |
        jq -e '[.topics[].partitions[] | .leader >= 0 and (.isrs | length) == (.replicas | length)] | all'
}

# flip_byte FILE POSITION
flip_byte() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N1 "$1")
    printf '%b' "\\0$(printf %o $((byte ^ 255)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# Through the creation of 1,000 partitions, and the loss and return of a broker.
assert_coordinator_stays_small() {
    local resident_kib
    mq-topic create t -p 1000
    kill_nodes 1
    start_nodes 1
    wait_for mq-replicate status --check
    resident_kib=$(awk '/^VmRSS/ { print $2 }' "/proc/$(pid_of coord)/status")
    echo "# $resident_kib KiB" >&3
    assert [ "$resident_kib" -lt 10240 ]
}
