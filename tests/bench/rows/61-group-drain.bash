# shellcheck shell=bash
# What a group costs mq-consume: the time to drain as a new group's member, as a share of the time
# with no group. It runs against mq only.

group_drain_turn() {
    [[ $SIDE == mq ]] || return 0
    use_cluster 1
    create_topic default
    mq-produce "$TOPIC" "$INPUT"
    # This one also has the cluster make its topic for positions.
    expect "$INPUT" mq-consume -g "check-$RUN" "$TOPIC"
    sync --file-system "$WORK"
    settle
    # One drain is so short that its noise exceeds the difference.
    local pair alone_us=0 member_us=0
    for pair in {1..10}; do
        timed mq-consume "$TOPIC" >/dev/null
        alone_us=$((alone_us + WALL_US))
        timed mq-consume -g "drain-$RUN-$pair" "$TOPIC" >/dev/null
        member_us=$((member_us + WALL_US))
    done
    delete_topic
    sample 'drain, group to none' % '<110' $((100 * member_us)) "$alone_us"
}

row group-drain alternate group_drain_turn
