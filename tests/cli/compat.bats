#!/usr/bin/env bats
# Keeps mq-compat(7) in step with the broker and with the clients that are tested.

load helpers
load broker

# rows SECTION: the rows of its tables, with tabs between the columns.
rows() {
    sed -n "/^\.Sh $1\$/,/^\.Sh /{ /^\.It Sy /d; s/^\.It //; s/ Ta /\t/gp; }" "$ROOT/man/mq-compat.7"
}

@test "the requests listed are those that the broker advertises" {
    start_broker
    probe 'api_versions 3' | grep -oE 'api_key=[0-9]+ min_version=[0-9]+ max_version=[0-9]+' |
        awk -F '[= ]' '{ print $2 "\t" $4 ($4 == $6 ? "" : "-" $6) }' | sort -n >advertised
    assert [ -s advertised ]
    rows REQUESTS | cut -f 1,3 | diff - advertised
}

@test "the clients' versions listed are those that are pinned" {
    cd "$ROOT/tests/interop"
    version_of() {
        rows CLIENTS | awk -v name="$1" '$1 == name { version = $2 } END { print version }'
    }
    grep -F "KAFKA_VERSION:-$(version_of Java)}" kafka.bash
    grep -F "assert_prints $(version_of librdkafka) client version" clients/scenarios.bats
    grep "/franz-go v$(version_of franz-go)$" clients/go/go.mod
    grep "/sarama v$(version_of sarama)$" clients/go/go.mod
    grep -Fx "confluent-kafka==$(version_of confluent-kafka)" clients/python/requirements.txt
    grep -Fx "kafka-python==$(version_of kafka-python)" clients/python/requirements.txt
    grep -F "\"kafkajs\": \"$(version_of KafkaJS)\"" clients/js/package.json
}
