# shellcheck shell=bash
# Taking turns, and taking samples. During a turn, $SIDE is its system and $RUN counts from 0,
# the warm-up. Once it has a cluster, $CLUSTER is that one's directory and $MQ_BROKER its address.

# alternate COMMAND...: gives each side a warm-up and $RUNS counted turns.
alternate() {
    local turn count=${#CHOSEN_SIDES[@]}
    for ((RUN = 0; RUN <= RUNS; RUN++)); do
        for ((turn = 0; turn < count; turn++)); do
            take_turn "${CHOSEN_SIDES[(RUN + turn) % count]}" "$@"
        done
    done
}

# once COMMAND...: gives each side one counted turn.
once() {
    local side RUN=1
    for side in "${CHOSEN_SIDES[@]}"; do
        take_turn "$side" "$@"
    done
}

# take_turn SIDE COMMAND...
take_turn() {
    SIDE=$1 CLUSTER=
    "${@:2}"
    if [[ -e $CLUSTER/1/pid ]]; then
        settle
        "${SIDE}_freeze" "$CLUSTER"
    fi
    sync --file-system "$WORK"
}

# choose_cluster NAME: makes it this turn's, whether or not it exists or runs.
choose_cluster() {
    CLUSTER=$WORK/clusters/$SIDE-$1
    if [[ -d $CLUSTER ]]; then
        MQ_BROKER=$(cluster_brokers "$CLUSTER")
        export MQ_BROKER
    fi
}

# start_cluster NAME NODES [KAFKA-SETTING]...: makes a new one this turn's, serving.
start_cluster() {
    choose_cluster "$1"
    "${SIDE}_format" "$CLUSTER" "$2" "${KAFKA_TUNING[@]}" "${@:3}"
    choose_cluster "$1"
    cluster_each "$CLUSTER" "${SIDE}_launch"
    cluster_each "$CLUSTER" "${SIDE}_await"
}

remove_cluster() {
    cluster_stop "$CLUSTER"
    rm -r "$CLUSTER"
}

# resume_cluster NAME: makes one that an earlier turn started this turn's.
resume_cluster() {
    choose_cluster "$1"
    "${SIDE}_thaw" "$CLUSTER"
}

# use_cluster NODES: gives this turn a cluster that lives on from row to row, and so stays warm.
use_cluster() {
    choose_cluster "lasting-$1${OVER_TLS:+-tls}"
    if [[ -d $CLUSTER ]]; then
        "${SIDE}_thaw" "$CLUSTER"
    else
        start_cluster "lasting-$1${OVER_TLS:+-tls}" "$1" "${KAFKA_FREEZABLE[@]}"
        warm_up
    fi
}

# Waits, for 5 s at most, until the servers have used under 5% of a core for a tenth of a second.
settle() {
    for _ in {1..50}; do
        timed sleep 0.1
        ((SERVER_CPU_US >= 5000)) || break
    done
}

# timed COMMAND...: runs it, and sets WALL_US and PEAK_KIB for it and SERVER_CPU_US for $CLUSTER.
# shellcheck disable=SC2034 # the rows read them
timed() {
    local servers
    mapfile -t servers < <(cluster_pids "$CLUSTER")
    measure "$WORK/measured" "${servers[@]}" -- "$@" || fail "on $SIDE, this failed: $*"
    read -r WALL_US PEAK_KIB SERVER_CPU_US <"$WORK/measured"
}

# sample LABEL UNIT TARGET DIVIDEND DIVISOR: notes a quotient as this turn's figure for a line of
# the table. More is better if UNIT ends in "/s", and otherwise less. TARGET is a ratio such as
# "10x", a bound on mq's figure such as "<64", or "-".
sample() {
    local value note=
    value=$(awk -v dividend="$4" -v divisor="$5" 'BEGIN { printf "%.3f", dividend / divisor }')
    if ((RUN == 0)); then
        note=' (warm-up)'
    else
        printf '%s\t%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "$SIDE" "$value" >>"$SAMPLES"
    fi
    printf '%-24s %-5s %12s %s%s\n' "$1" "$SIDE" "$value" "$2" "$note" >&2
}
