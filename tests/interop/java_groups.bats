#!/usr/bin/env bats
# Kafka's Java consumer and group tool against three brokers.

load helpers
load ../cli/cluster

setup() {
    sandbox_enter
    start_cluster 3
    mq-topic create t -p 4
}

# read_as_group COUNT
read_as_group() {
    java_tool consumer.ConsoleConsumer --topic t --group g --from-beginning --max-messages "$1" \
        --timeout-ms $((WAIT_SECONDS * 1000))
}

group_tool() {
    java_tool consumer.group.ConsumerGroupCommand "$@"
}

# Each partition's committed offset and lag.
positions() {
    group_tool --describe --group g | awk '$1 == "g" { print $3, $4, $6 }' | sort | xargs
}

@test "the Java consumer keeps its place, and ConsumerGroupCommand shows, resets and deletes it" {
    seq 8 | mq-produce t
    read_as_group 8 | sort -n | cmp - <(seq 8)
    stop_nodes 1 2 3
    start_nodes 1 2 3
    seq 9 12 | mq-produce t
    assert_equal "$(group_tool --list)" g
    assert_equal "$(positions)" '0 2 1 1 2 1 2 2 1 3 2 1'
    read_as_group 4 | sort -n | cmp - <(seq 9 12)

    group_tool --reset-offsets --group g --topic t:0 --to-earliest --execute
    group_tool --delete-offsets --group g --topic t:3
    assert_equal "$(positions)" '0 0 3 1 3 0 2 3 0'
    group_tool --delete --group g
    assert_equal "$(group_tool --list)" ''
}

@test "the Java consumer and kcat share a group, cooperatively" {
    spawn kcat -b "$MQ_BROKER" -u -X partition.assignment.strategy=cooperative-sticky \
        -X auto.offset.reset=earliest -G g t >from-kcat 2>news
    wait_for grep -q 'incremental assignment of 4' news
    spawn kafka_java_exec org.apache.kafka.tools.consumer.ConsoleConsumer \
        --bootstrap-server "$MQ_BROKER" --topic t --group g --from-beginning >from-java
    wait_for grep -q 'incremental revoke of 2' news
    seq 100 | mq-produce t
    wait_for prints "$(seq 100)" sort -n from-java from-kcat
    assert_equal "$(wc -l <from-java)" 50
    run -0 group_tool --describe --group g --state
    assert_line --regexp 'cooperative-sticky +Stable +2'
}

@test "Kafka's own formatters read the positions and the membership" {
    echo a | mq-produce t -p 2
    read_as_group 1
    for what in Offsets GroupMetadata; do
        java_tool consumer.ConsoleConsumer --topic __consumer_offsets --from-beginning \
            --max-messages 6 --timeout-ms $((WAIT_SECONDS * 1000)) \
            --formatter "org.apache.kafka.tools.consumer.${what}MessageFormatter" >$what.json
    done
    run jq -r 'select(.key.data.partition == 2) | "\(.key.data.group) \(.value.data.offset)"' \
        Offsets.json
    assert_line 'g 1'
    run jq -r '.value.data | "\(.generation) \(.protocol) \(.members[0].clientId)"' GroupMetadata.json
    assert_line '1 range console-consumer'
}
