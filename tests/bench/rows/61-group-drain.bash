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
    timed mq-consume "$TOPIC" >/dev/null
    local alone_us=$WALL_US
    timed mq-consume -g "drain-$RUN" "$TOPIC" >/dev/null
    delete_topic
    sample 'drain, group to none' % '<110' $((100 * WALL_US)) "$alone_us"
}

row group-drain alternate group_drain_turn
