#!/usr/bin/env bats
# Kafka's Java producer, transactions tool and Streams against three brokers.

load helpers
load ../cli/cluster

transact() {
    kafka_java "$BATS_TEST_DIRNAME/Transactions.java" "$MQ_BROKER" t
}

# Its options come before the command.
transactions_tool() {
    kafka_tool TransactionsCommand --bootstrap-server "$MQ_BROKER" "$@"
}

# Leaves writer a at the end of its third transaction, and b in an open one.
interleave() {
    printf '%s\n' 'a send 1' 'b send no' 'a commit' 'b abort' 'a send no' 'a abort' 'a send 2' \
        'a commit' 'b send open' | transact
    assert_equal "$(java_consume t 2 --isolation-level read_committed | xargs)" '1 2'
}

epoch_of() {
    transactions_tool describe --transactional-id "$1" | awk 'NR == 2 { print $4 }'
}

@test "the Java producer's old flow commits and aborts, in one epoch" {
    start_cluster 3 --set transaction.version=1
    interleave
    assert_equal "$(epoch_of t-a)" 0
}

@test "its new flow has an epoch for each transaction, and Kafka's tools see into them" {
    start_cluster 3
    interleave
    assert_equal "$(epoch_of t-a)" 3
    run -0 transactions_tool list
    assert_line --regexp '^t-a\s.*CompleteCommit'
    assert_line --regexp '^t-b\s.*Ongoing'
    java_tool consumer.ConsoleConsumer --topic __transaction_state --from-beginning \
        --max-messages 11 --timeout-ms $((WAIT_SECONDS * 1000)) \
        --formatter org.apache.kafka.tools.consumer.TransactionLogMessageFormatter >log.json
    run jq -r '.value.data.transactionPartitions[]?.topic' log.json
    assert_line t

    run -0 transactions_tool describe-producers --topic t --partition 0
    assert_line --regexp '\s8\s*$'
    transactions_tool abort --topic t --partition 0 --start-offset 8
    echo after | mq-produce t
    wait_for prints $'1\n2\nafter' mq-consume t
}

count_words() {
    spawn kafka_java_exec "$BATS_TEST_DIRNAME/WordCount.java" "$MQ_BROKER" lines counts state \
        2>>streams.log
}

counts() {
    mq-consume counts --format '%k %s\n' | awk '{ n[$1] = $2 } END { for (w in n) print w, n[w] }' |
        sort
}

has_counts() {
    [[ -n $(counts) ]]
}

@test "a Streams word count is exact although it and the brokers are killed" {
    start_cluster 3
    mq-topic create lines -p 2
    mq-topic create counts
    seq 200000 | sed 's/.*\(.\)\(.\)/w\1 w\2/; s/^.$/few/' >lines
    mq-produce lines lines
    count_words
    wait_for has_counts
    kill_and_reap "$PID"
    kill_nodes 1 2 3
    start_nodes 1 2 3
    count_words
    mq-produce lines lines
    wait_for prints "$(cat lines lines | tr ' ' '\n' | sort | uniq -c | awk '{ print $2, $1 }')" counts
}
