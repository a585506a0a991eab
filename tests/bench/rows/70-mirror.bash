# shellcheck shell=bash
# The whole input, from one mq to another. Kafka has no way to keep offsets, so the measure is the
# time that ingest took in the same turn.

mirror_turn() {
    [[ $SIDE == mq ]] || return 0
    use_cluster 1
    create_topic default
    timed mq-produce "$TOPIC" "$INPUT"
    local ingest_us=$WALL_US source=$MQ_BROKER
    start_cluster mirror 1
    settle
    touch_page_cache
    timed mq-replicate mirror --from "$source" "$TOPIC"
    expect "$INPUT" read_back
    remove_cluster
    choose_cluster lasting-1
    delete_topic
    sample mirror s - "$WALL_US" 1e6
    sample 'mirror, over ingest' times '<2' "$WALL_US" "$ingest_us"
    sample 'mirror, client memory' MiB '<64' "$PEAK_KIB" 1024
}

row mirror alternate mirror_turn
