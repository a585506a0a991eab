#!/usr/bin/env bats
# A data directory in format version 1, which every later build must open whole.
# tests/format/make-sample says what went into it. If a change fails here, it is the change that is
# wrong: users have such directories.

load helpers
load tools
load broker
load security

setup() {
    sandbox_enter
    unpack
}

unpack() {
    rm -rf broker
    tar -xzf "$ROOT/tests/format/1.tar.gz" --no-same-owner --touch
}

start() {
    start_broker --set log.retention.ms=-1
}

# has_records [OPTION]...: mq-consume finds what was written to each topic.
has_records() {
    mq-consume "$@" lines | cmp - <(seq 11 13400)
    assert_prints $'0 1000000000000 1 k 1 v h=1\n1 1000000000001 -1  -1  ' \
        eval "mq-consume $* records --format '%p %T %K %k %S %s %h\n' | sort"
    assert_prints $'97 k2 98\n98 k0 99\n99 k1 100' mq-consume "$@" latest --format '%o %k %s\n'
    assert_prints $'committed\naborted\nopen\nbehind' mq-consume "$@" orders --isolation uncommitted
    assert_prints "$(seq -f %04000g 20)" mq-consume "$@" shipped
    assert_prints secret mq-consume "$@" sealed --unseal seal.key
    assert_prints 'only in the journal' mq-consume "$@" journaled
}

@test "with no broker, all of it is sound and can be read" {
    assert_prints '' mq-log verify broker
    has_records --dir broker
    run mq-consume --dir broker orders
    assert_line --index 0 committed
    refute_line --regexp '^(aborted|open|behind)$'
}

@test "a broker serves its records and settings, and aborts the open transaction" {
    start
    has_records
    assert_prints $'committed\nbehind' mq-consume orders
    assert_prints 'journaled latest lines orders records sealed shipped' \
        eval 'mq-topic list | cut -f 1 | xargs'
    mq-topic config latest | grep -qx $'cleanup.policy\tcompact\ttopic'
    assert_prints 9001 mq-consume lines --from 9000 -c 1
    assert_equal "$(grep -v 'transaction' broker.log)" ''
}

@test "its group, its shipper and its user go on where they were, also after a restart" {
    start
    assert_prints 1001 mq-consume -g loader -c 1 lines
    assert_prints $'web1\tweb1\t80020' eval 'mq-offsets sources shipped | cut -f 1,2,4'
    seq -f %04000g 21 21 >>app.log
    mq-produce --resume web1 --takeover shipped app.log
    echo later | mq-produce --atomic orders
    restart_broker

    assert_prints 1002 mq-consume -g loader -c 1 lines
    assert_prints "$(seq -f %04000g 21)" mq-consume shipped
    assert_prints $'committed\nbehind\nlater' mq-consume orders
    assert_prints 11 as_user alice mq-consume -c 1 lines
    assert_prints 11 as_user alice mq-consume -c 1 lines --mechanism SCRAM-SHA-512
    assert_fails 1 'latest' as_user alice mq-consume latest
    MQ_PASSWORD=wrong assert_fails 1 alice mq-consume --user alice lines
    stop_broker
    assert_prints '' mq-log verify broker
}

@test "a file in a newer format is refused by name, and nothing is changed" {
    for file in identity cluster coord/state journal.0 journal.1 lines-0/state records-1/state; do
        unpack
        make-newer "broker/$file"
        before=$(fingerprint broker)
        assert_fails 1 "broker/$file" brokerd
        grep -q 'format version 32767.*use a newer mq' "$SANDBOX/err"
        assert_prints "$before" fingerprint broker
        for command in verify repair; do
            assert_fails 1 "broker/$file: it is in format version" mq-log "$command" broker
            assert_prints "$before" fingerprint broker
        done
    done
}

@test "mq-coordd refuses a newer store too" {
    make-newer broker/coord/state
    before=$(fingerprint broker)
    assert_fails 1 'broker/coord/state: it is in format version' \
        timeout "$WAIT_SECONDS" mq-coordd --dir broker/coord --listen 127.0.0.1:0
    assert_prints "$before" fingerprint broker
}
