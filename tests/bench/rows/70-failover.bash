# shellcheck shell=bash
# How soon a lost leader is replaced, and that a busy one is not.

# From the signal to the next acknowledged write, with mq-produce as the client of both and each
# system on its default timeouts. The leader is the fourth node, which in Kafka is no controller,
# so that neither side loses its coordinator too.
#
# fail_over SIGNAL: sets WALL_US.
fail_over() {
    local began_us
    start_cluster failover 4
    create_topic default --assign 4:1:2 --set min.insync.replicas=2
    take_lines 1000
    mq-produce "$TOPIC" "$PART"
    began_us=${EPOCHREALTIME/./}
    kill -s "$1" "$(<"$CLUSTER/4/pid")"
    mq-produce --timeout 2m "$TOPIC" <<<after
    WALL_US=$((${EPOCHREALTIME/./} - began_us))
    node_stop "$CLUSTER/4"
    expect <(cat "$PART" - <<<after) read_back
    remove_cluster
}

kill_turn() {
    fail_over KILL
    sample failover s 8x "$WALL_US" 1e6
    sample 'failover, bound' s '<1' "$WALL_US" 1e6
}

freeze_turn() {
    fail_over STOP
    sample 'failover, freeze' s '<4' "$WALL_US" 1e6
}

# Prints how many times it sent the input.
flood_until() {
    local rounds=0
    while ((SECONDS < $1)); do
        mq-produce "$TOPIC" "$INPUT"
        rounds=$((rounds + 1))
    done
    echo "$rounds"
}

# Two writers for each core keep mq's processors and disk full for half a minute. Every election
# raises a partition's leader epoch, so that of its last batch counts them.
calm_turn() {
    local until writers=() pid rounds stored
    [[ $SIDE == mq ]] || return 0
    start_cluster calm 3
    create_topic default -p 6 -r 3 --set retention.bytes=100000000 --set segment.bytes=50000000
    until=$((SECONDS + $(scaled 30)))
    for _ in $(seq $((2 * $(nproc)))); do
        flood_until "$until" >>"$CLUSTER/rounds" &
        writers+=($!)
    done
    for pid in "${writers[@]}"; do
        wait "$pid" || fail "a writer failed"
    done
    rounds=$(jq -s add "$CLUSTER/rounds")
    stored=$(mq-offsets range "$TOPIC" --json | jq -s 'map(.end) | add')
    ((stored == rounds * INPUT_LINES)) || fail "mq has $stored records of $((rounds * INPUT_LINES))"
    cluster_stop "$CLUSTER"
    sample 'elections, saturated' count '<1' "$(mq-log dump --json "$CLUSTER/1/data" |
        jq -s 'group_by(.partition) | map(.[-1].epoch) | add')" 1
    remove_cluster
}

row failover alternate kill_turn
row failover-freeze alternate freeze_turn
row calm once calm_turn
