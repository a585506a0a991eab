# shellcheck shell=bash
# Many readers wait at the end of a topic, each a process of the system's own client. The time runs
# from the first record's sending until all have had the last.

# time_readers LABEL COUNT START READY: START N is the Nth reader, and READY waits until all read.
time_readers() {
    local reader readers=() began
    use_cluster 1
    create_topic default
    for ((reader = 1; reader <= $2; reader++)); do
        "$3" "$reader" >"$WORK/follower$reader" &
        readers+=($!)
    done
    "${@:4}"
    began=${EPOCHREALTIME/./}
    mq-produce "$TOPIC" "$PART"
    wait "${readers[@]}"
    sample "$1" s - $((${EPOCHREALTIME/./} - began)) 1e6
    expect <(cksum <"$PART") sort -u "$WORK"/follower*
    rm "$WORK"/follower*
    delete_topic
}

follow_alone() {
    case $SIDE in
    kafka) "${KCAT_CONSUME[@]}" -b "$MQ_BROKER" -t "$TOPIC" -p 0 -X fetch.wait.max.ms=500 -c "$PART_LINES" ;;
    mq) mq-consume -f "$TOPIC" -c "$PART_LINES" ;;
    esac | cksum
}

follow_in_group() {
    case $SIDE in
    kafka) kcat -q -b "$MQ_BROKER" -X auto.offset.reset=earliest -c "$PART_LINES" -G "$TOPIC-$1" "$TOPIC" ;;
    mq) mq-consume -f -g "$TOPIC-$1" "$TOPIC" -c "$PART_LINES" ;;
    esac | cksum
}

groups_have_formed() {
    (($(mq-offsets list | grep -c "^$TOPIC-[0-9]*"$'\tStable') == $1))
}

await_groups() {
    poll_until 300 groups_have_formed "$1"
    sleep 2
}

followers() {
    take_lines 100000
    alternate time_readers '100 followers' 100 follow_alone sleep 2
}

many_groups() {
    take_lines 10000
    alternate time_readers '1,000 groups' "$(scaled 1000)" follow_in_group await_groups "$(scaled 1000)"
}

row followers followers
row many-groups many_groups
