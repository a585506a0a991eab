#!/usr/bin/env bats
# mq-consume -g and mq-offsets against Apache Kafka, and in one group with its Java consumer.

load helpers
load ../cli/tools
load ../cli/members

setup_file() {
    kafka_start "$BATS_FILE_TMPDIR/kafka" 1 transaction.state.log.num.partitions=1 \
        offsets.topic.num.partitions=1 group.initial.rebalance.delay.ms=0
}

teardown_file() {
    cluster_stop "$BATS_FILE_TMPDIR/kafka"
}

setup() {
    sandbox_enter
    MQ_BROKER=$(cluster_brokers "$BATS_FILE_TMPDIR/kafka")
    T=topic$BATS_TEST_NUMBER
    G=group$BATS_TEST_NUMBER
}

@test "on Kafka a group keeps its position, which mq-offsets shows, moves, restores and deletes" {
    fill "$T" 1 9
    assert_prints $'1\n2\n3' mq-consume -g "$G" -c 3 "$T"
    assert_prints $'4\n5' mq-consume -g "$G" -c 2 --exec cat "$T"
    assert_prints "$G"$'\tEmpty\t0\t4' mq-offsets list
    mq-offsets show "$G" >saved
    assert_fails 4 'lag of 4' mq-offsets check "$G" --max-lag 3
    assert_fails 1 'there is no group' mq-offsets check nobody
    mq-offsets reset "$G" "$T" --shift -4
    java_tool consumer.group.ConsumerGroupCommand --describe --group "$G" | grep -E "$T +0 +1 +9 +8"
    mq-offsets import "$G" <<<"$T 0 -"
    assert_prints '' mq-offsets show "$G"
    mq-offsets import "$G" <saved
    mq-offsets delete "$G" "$T"
    mq-offsets import "$G" <saved
    spawn mq-consume -f -g "$G" "$T" >rest
    wait_for mq-offsets check "$G"
    assert_fails 75 'has a live member' mq-offsets reset "$G" "$T" --to 0
    terminate "$PID"
    cmp rest <(seq 6 9)
    mq-offsets delete "$G"
    assert_prints '' mq-offsets list
}

@test "on Kafka --into and --output pass each record on once, through kills" {
    mq-topic create "$T"
    mq-topic create "$T.out"
    start_trickle "$T"
    local lines stage
    for _ in {1..8}; do
        spawn mq-consume -f -g "$G" --exec 'sed s/^/x/' --into "$T.out" "$T"
        stage=$PID
        spawn mq-consume -f -g "$G.file" --output file "$T.out"
        wait_for has_lines $((${lines-0} + 1000)) file
        kill_and_reap "$stage"
        kill_and_reap "$PID"
        lines=$(wc -l <file)
    done
    stop_trickle
    mq-consume -g "$G" --timeout 4s --exec 'sed s/^/x/' --into "$T.out" "$T"
    mq-consume -g "$G.file" --output file "$T.out"
    cmp file <(seq "$(<last)" | sed s/^/x/)
}

@test "on Kafka an open transaction is named at the timeout" {
    open_pipe
    mq-topic create "$T"
    spawn kcat -b "$MQ_BROKER" -P -t "$T" -X transactional.id=in-the-way <pipe {PIPE}>&- 2>/dev/null
    seq 20000 >&"$PIPE"
    wait_for bash -c "mq-consume --isolation uncommitted -c 1 $T | grep -q ."
    assert_fails 75 'with transactional id in-the-way' mq-consume --timeout 2s "$T"
}

shares_of() {
    mq-offsets show "$1" | cut -f7 | grep -v '^-' | sort | uniq -c | awk '{ print $1 }' | xargs
}

# share_with_java ASSIGNOR...: we lead at first, and then Java does.
share_with_java() {
    local assignors=("${@/#/org.apache.kafka.clients.consumer.}") java sent
    mq-topic create "$T" -p 4
    spawn mq-consume -f -g "$G" "$T" >>ours
    local ours=$PID
    wait_for has_members "$G" 1
    spawn java "${KAFKA_TOOL_JVM[@]}" -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$KAFKA_JARS/*" \
        org.apache.kafka.tools.consumer.ConsoleConsumer --bootstrap-server "$MQ_BROKER" \
        --topic "$T" --group "$G" --from-beginning --command-property heartbeat.interval.ms=100 \
        --command-property partition.assignment.strategy="$(IFS=, && echo "${assignors[*]}")" >theirs
    java=$PID
    for sent in 0 8; do
        wait_for prints '2 2' shares_of "$G"
        seq $((sent + 1)) $((sent + 8)) | mq-produce "$T"
        wait_for mq-offsets check "$G"
        terminate "$ours"
        wait_for prints 4 shares_of "$G"
        spawn mq-consume -f -g "$G" "$T" >>ours
        ours=$PID
    done
    terminate "$java"
    sort -n ours theirs | cmp - <(seq 16)
    assert_prints 8 grep -c . ours
}

@test "on Kafka a group is shared with Java on its default assignors" {
    share_with_java RangeAssignor CooperativeStickyAssignor
}

@test "on mq a group is shared with Java on its default assignors" {
    start_broker
    share_with_java RangeAssignor CooperativeStickyAssignor
}

@test "on mq a group is shared with a cooperative Java consumer" {
    start_broker
    share_with_java CooperativeStickyAssignor
}
