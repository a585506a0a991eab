#!/usr/bin/env bats
# franz-go's own integration tests, from pkg/kgo, against three brokers.
#
# They are picked by name: the rest of that package never reaches a broker, and some of it dials
# ports of this machine that are not the test's. Those for features that mq does not advertise skip
# themselves. KGO_TEST_RECORDS sets how much the two ETL tests move; franz-go's default is 500000.

load helpers
load ../cli/cluster
load ../cli/security

setup() {
    sandbox_enter
    start_cluster 3
    export KGO_SEEDS=$MQ_BROKER KGO_TEST_RECORDS=${KGO_TEST_RECORDS:-50000}
}

# kgo PASSED SKIPPED TEST...: runs them, and checks those counts, which include subtests.
kgo() {
    local IFS='|'
    "$INSTALLED/kgo.test" -test.v -test.timeout 12m -test.parallel 4 -test.run "^(${*:3})\$" \
        >kgo.log 2>&1 || { grep -v '^\[\|^[0-9:.]* \[' kgo.log | tail -n 200 && false; }
    assert_equal "$(grep -c -- '--- PASS: ' kgo.log) $(grep -c -- '--- SKIP: ' kgo.log)" "$1 $2"
}

@test "TestGroupETL" {
    kgo 4 3 TestGroupETL
}

@test "TestTxnEtl" {
    kgo 4 3 TestTxnEtl
}

@test "the other tests that reach a broker" {
    add_administrator alice
    KGO_TEST_SCRAM_SEEDS=$MQ_BROKER KGO_TEST_SCRAM=alice:pw-alice kgo 36 9 \
        Test848RegexBrokerResolves TestAddRemovePartitions TestClient_Produce \
        TestClient_ProduceLargeMessages TestConsumeMaxDecompressBatchBytes TestConsumeRegex \
        TestConsumeRegexShareSkipsInternal TestConsumeTopicRetrieval TestConsumeTopicRetrieval_Many \
        TestDirectPartitionPurge TestGroupSimple TestHookPollStart \
        TestIssue{325,337,434,523,648,769,810,831,865,1034} \
        TestIssueFetchLargerThanBrokerMaxReadBytes TestIssueProduceBrokerTooOldFailsRecords \
        TestIssueProduceSyncManualPartitionNegativeDoesNotPanic TestOAuthAuth TestPauseIssue489 \
        TestPauseIssueOct2023 TestPing TestPooling TestSCRAMAuth TestSCRAMAuthBadCredentials \
        TestShareGroup{,AckOnClose,ETL,OffsetsAdmin} TestUnknownGroupOffsetFetchPinned
}
