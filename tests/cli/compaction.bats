#!/usr/bin/env bats
# Compacted topics, as their users see them.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
    mq-topic create t --set cleanup.policy=compact --set max.compaction.lag.ms=1 \
        --set delete.retention.ms=0 --set segment.bytes=65536
}

# updates COUNT: KEY:VALUE lines for ten keys.
updates() {
    seq "$1" | awk '{ print "k" $1 % 10 ":" $1 }'
}

kcat_reads() {
    timeout "$WAIT_SECONDS" kcat -b "$MQ_BROKER" -C -q -e -X check.crcs=true \
        -X fetch.wait.max.ms=10 -t t -f '%k:%s\n' "$@"
}

@test "kcat and mq-consume read a compacted topic to its end, though its last records are gone" {
    for codec in gzip snappy lz4 zstd; do
        updates 5000 | mq-produce t -K : -z "$codec"
    done
    printf 'k9:\nk0:\n' | kcat -b "$MQ_BROKER" -P -t t -K : -Z
    local left
    left=$(updates 4998 | tail -n 8)
    wait_for prints "$left" mq-consume t -K :
    assert_prints "$left" kcat_reads
    assert_prints '' kcat_reads -o 19999
    assert_prints '' mq-consume t --from 19999
    assert_prints 20002 ends_of t
    kill_broker
    assert_prints "$left" mq-consume --dir broker t -K :
    mq-log verify broker
    assert_prints 8 eval 'mq-log dump --records broker/t-0/*.log | wc -l'
}

@test "mq-consume --dir goes on when the broker compacts the files that it is reading" {
    mq-topic alter t --set min.compaction.lag.ms=3600000
    updates 400000 | mq-produce t -K :
    open_pipe
    spawn mq-consume --dir broker t -K : >pipe
    read -r -u "$PIPE" first
    assert_equal "$first" k1:1
    mq-topic alter t --unset min.compaction.lag.ms
    wait_for prints "$(updates 400000 | tail)" mq-consume t -K :
    timeout "$WAIT_SECONDS" grep -qx k0:400000 <&"$PIPE"
    assert_ends 0 "$PID"
}

@test "a compacted topic refuses records with no key" {
    assert_fails 1 'have a key' mq-produce t <<<line
    assert_prints 0 ends_of t
}

@test "the dirty ratio is a number from 0 to 1" {
    mq-topic alter t --set min.cleanable.dirty.ratio=1.0E-2 --set cleanup.policy=compact,delete
    mq-topic config t | grep -q $'^min.cleanable.dirty.ratio\t0.01\t'
    for bad in 1.5 -0.1 nan half ''; do
        run ! mq-topic alter t --set "min.cleanable.dirty.ratio=$bad"
        assert_output --partial 'from 0 to 1'
    done
}
