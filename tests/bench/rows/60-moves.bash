# shellcheck shell=bash
# Planning and moving replicas. mq-replicate drives both systems.

# The input goes into one replica, and then that moves to another broker. The bound is on mq's
# move against its own ingest.
move_turn() {
    local ingest_us
    use_cluster 3
    create_topic default --assign 1
    timed mq-produce "$TOPIC" "$INPUT"
    ingest_us=$WALL_US
    sync --file-system "$WORK"
    settle
    touch_page_cache
    timed mq-replicate apply --wait <<<"$TOPIC 0 1 2"
    sample move s - "$WALL_US" 1e6
    sample 'move, against ingest' times '<2' "$WALL_US" "$ingest_us"
    expect "$INPUT" read_back
    end_replicated_turn
}

# All of the command, with its questions to the brokers. Every partition lies on the first two of
# three brokers. Kafka has no planner to compare, and would take minutes over so many partitions.
plan_turn() {
    local number count
    [[ $SIDE == mq ]] || return 0
    count=$(scaled 100)
    if ((RUN == 0)); then
        start_cluster planned 3
        for ((number = 0; number < count; number++)); do
            mq-topic create "planned$number" --assign "$(yes 1:2 | head -n 100 | paste -sd,)"
        done
        poll_until 120 mq-replicate status --check >/dev/null
    fi
    choose_cluster planned
    settle
    timed mq-replicate plan >"$WORK/plan"
    (($(cut -f4 "$WORK/plan" | grep -c 3) == count * 200 / 3)) || fail 'the plan is not the shortest'
    sample "plan, $((count * 100)) partitions" s '<1' "$WALL_US" 1e6
    ((RUN < RUNS)) || remove_cluster
}

row move alternate move_turn
row plan alternate plan_turn
