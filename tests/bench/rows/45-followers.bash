# shellcheck shell=bash
# A hundred readers wait at the end of a topic, each a process of the system's own client. The time
# runs from the first record's sending until all have had the last.

followers_turn() {
    local reader readers=() began
    take_lines 100000
    use_cluster 1
    create_topic default
    case $SIDE in
    kafka) CLIENT=("${KCAT_CONSUME[@]}" -b "$MQ_BROKER" -t "$TOPIC" -p 0 -X fetch.wait.max.ms=500) ;;
    mq) CLIENT=(mq-consume -f "$TOPIC") ;;
    esac
    for reader in {1..100}; do
        "${CLIENT[@]}" -c "$PART_LINES" | cksum >"$WORK/follower$reader" &
        readers+=($!)
    done
    sleep 2
    began=${EPOCHREALTIME/./}
    mq-produce "$TOPIC" "$PART"
    wait "${readers[@]}"
    sample '100 followers' s 3x $((${EPOCHREALTIME/./} - began)) 1e6
    expect <(cksum <"$PART") sort -u "$WORK"/follower*
    rm "$WORK"/follower*
    delete_topic
}

row followers alternate followers_turn
