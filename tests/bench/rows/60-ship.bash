# shellcheck shell=bash
# Shipping a log exactly once. Kafka has no tool for that, so ours are the clients of both.

# The time of ingest with --resume, over that without.
resume_turn() {
    local plain_us
    use_cluster 1
    create_topic default
    timed mq-produce "$TOPIC" "$INPUT"
    plain_us=$WALL_US
    delete_topic
    create_topic default
    timed mq-produce --resume bench "$TOPIC" "$INPUT"
    expect "$INPUT" read_back
    delete_topic
    sample 'resume, against plain' times '<1.2' "$WALL_US" "$plain_us"
}

# From a line's write to its commit and on to a reader's output.
follow_turn() {
    local log=$WORK/followed.log shipper p99_us
    use_cluster 1
    create_topic default
    : >"$log"
    mq-produce --follow --resume bench "$TOPIC" "$log" &
    shipper=$!
    p99_us=$(line-delay "$log" "$(scaled 300)" < <(mq-consume --follow "$TOPIC")) || p99_us=
    kill "$shipper"
    wait "$shipper" || true
    [[ $p99_us ]] || fail "$SIDE did not give back the lines that were written"
    delete_topic
    sample 'followed line p99' ms '<50' "$p99_us" 1e3
}

row resume alternate resume_turn
row follow alternate follow_turn
