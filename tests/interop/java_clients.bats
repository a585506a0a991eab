#!/usr/bin/env bats
# Kafka's Java clients and tools against three brokers, and against the files that they write.

load helpers
load ../cli/cluster

setup() {
    sandbox_enter
    start_cluster 3
}

@test "the Java producer writes every codec, and the Java consumer and mq-consume read them" {
    log_lines 3000 >part
    for codec in none gzip snappy lz4 zstd; do
        java_produce t --compression-codec $codec <part
        cat part >>sent
    done
    mq-consume t | cmp - sent
    java_consume t 15000 | cmp - sent
}

@test "the Java consumer reads every codec, keys and headers as mq-produce writes them" {
    log_lines 3000 >part
    for codec in '' gzip snappy lz4 zstd; do
        mq-produce t ${codec:+-z "$codec"} -k "key-$codec" -H a=1 -H a=2 part
        sed "s/^/a:1,a:2\tkey-$codec\t/" part >>sent
    done
    java_consume t 15000 --isolation-level read_committed \
        --formatter-property print.key=true --formatter-property print.headers=true | cmp - sent
}

@test "keys, headers and nulls pass from the Java producer to mq-consume" {
    printf 'a:1,b:2\tk1\tv1\nNULL\tNULL\tv2\na:\tk3\tNULL\n' |
        java_produce t --reader-property parse.key=true --reader-property parse.headers=true \
            --reader-property null.marker=NULL
    run mq-consume t --format '%h|%K %k|%S %s\n'
    assert_output $'a=1,b=2|2 k1|2 v1\n|-1 |2 v2\na=|2 k3|-1 '
}

@test "TopicCommand creates, lists, grows, describes and deletes a topic" {
    java_tool TopicCommand --create --topic t --partitions 2 --config retention.ms=86400000
    run ! java_tool TopicCommand --create --topic t
    assert_output --partial TopicExistsException
    assert_equal "$(java_tool TopicCommand --list)" t

    java_tool TopicCommand --alter --topic t --partitions 3
    wait_for prints $'t\t3\t3' mq-topic list
    run -0 java_tool TopicCommand --describe --topic t
    assert_line --regexp 'PartitionCount: 3.ReplicationFactor: 3.Configs: .*retention.ms=86400000'
    assert_line --regexp 'Partition: 2.Leader: [0-9]+.Replicas: [0-9,]{5}.Isr: [0-9,]{5}'

    java_tool TopicCommand --delete --topic t
    wait_for prints '' mq-topic list
}

@test "ConfigCommand changes and shows a topic's settings, and shows the broker's" {
    mq-topic create t --set retention.bytes=5000000
    java_tool ConfigCommand --topic t --alter --add-config retention.ms=60000 \
        --delete-config retention.bytes
    run -0 java_tool ConfigCommand --topic t --describe
    assert_output --partial 'retention.ms=60000 sensitive=false'
    refute_output --partial retention.bytes

    run ! java_tool ConfigCommand --topic t --alter --add-config retention.ms=soon
    assert_output --partial InvalidConfigurationException
    run -0 mq-topic config t
    assert_line --regexp $'^retention.ms\t60000\t'

    run -0 java_tool ConfigCommand --entity-type brokers --describe --all
    assert_output --partial 'num.partitions=1 '
}

@test "GetOffsetShell finds the end, a time and the latest timestamp" {
    for second in 1 5 3; do
        echo "{\"timestamp\": ${second}000, \"value\": \"v\"}"
    done | mq-produce --json t
    assert_equal "$(java_tool GetOffsetShell --topic t)" t:0:3
    assert_equal "$(java_tool GetOffsetShell --topic t --time 1001)" t:0:1
    assert_equal "$(java_tool GetOffsetShell --topic t --time max-timestamp)" t:0:1
}

@test "DeleteRecordsCommand moves the start of a partition" {
    seq 0 99 | mq-produce t
    echo '{"version": 1, "partitions": [{"topic": "t", "partition": 0, "offset": 40}]}' >cut.json
    run -0 java_tool DeleteRecordsCommand --offset-json-file cut.json
    assert_output --partial 'low_watermark: 40'
    assert_equal "$(offset_range t)" 40-100
    java_consume t 60 | cmp - <(seq 40 99)
}

@test "LogDirsCommand gives a partition's size on disk" {
    log_lines 1000 | mq-produce t
    java_tool LogDirsCommand --describe --topic-list t | tail -n 1 >dirs.json
    stop_nodes 1 2 3
    run jq -r '.brokers[] | select(.broker == 1).logDirs[].partitions[] | "\(.partition) \(.size)"' dirs.json
    assert_output "t-0 $(cat broker1/t-0/*.log | wc -c)"
}

@test "DumpLogSegments finds our segments valid, and every record in them" {
    mq-topic create t --set segment.bytes=1048576
    log_lines 12000 >part
    for codec in '' gzip '' snappy lz4 zstd; do
        mq-produce t ${codec:+-z "$codec"} part
        cat part >>sent
    done
    stop_nodes 1 2 3
    local segments=(broker1/t-0/*.log)
    assert [ ${#segments[@]} -gt 1 ]

    kafka_tool DumpLogSegments --print-data-log --files "$(IFS=, && echo "${segments[*]}")" \
        >dump 2>complaints
    # It says this of every segment but the first, of Kafka's own too.
    run grep -Ev '^Non-consecutive offsets in |^  -1 is followed by ' complaints
    assert_output ''
    sed -n 's/^| .* payload: //p' dump | cmp - sent
    sed -n 's/^| offset: \([0-9]*\) .*/\1/p' dump | cmp - <(seq 0 71999)
    assert_equal "$(grep -o 'compresscodec: [a-z0-9]*' dump | cut -d ' ' -f 2 | sort -u | xargs)" \
        'gzip lz4 none snappy zstd'
    run grep -Ev '^(Dumping |Log starting offset: |\| |baseOffset: .* isvalid: true$)' dump
    assert_output ''
}

@test "Java reads a compacted topic, and DumpLogSegments finds its segments valid" {
    mq-topic create t --set cleanup.policy=compact --set max.compaction.lag.ms=1
    seq 3000 | sed 's/.*\(.\)/\1:&/' | mq-produce t -K : -z zstd --batch-size 4K
    kcat -b "$MQ_BROKER" -P -t t -K : -Z <<<0:
    wait_for prints "$(seq 2991 2999)" mq-consume t
    assert_equal "$(java_consume t 10 | xargs)" "$(seq 2991 2999 | xargs) null"
    stop_nodes 1 2 3

    local segments=(broker1/t-0/*.*.log)
    kafka_tool DumpLogSegments --print-data-log --files "$(IFS=, && echo "${segments[*]}")" >dump
    sed -n 's/^| offset: \([0-9]*\) .*/\1/p' dump | cmp - <(seq 2990 2998 && echo 3000)
    grep -q 'deleteHorizonMs: OptionalLong\[[0-9]' dump
    run grep -Ev '^(Dumping |Log starting offset: |\| |baseOffset: .* isvalid: true$)' dump
    assert_output ''
}
