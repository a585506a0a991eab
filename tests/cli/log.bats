#!/usr/bin/env bats
# mq-log, on a directory whose topic t has two segments of 0 to 29 and 30 to 49.

load helpers
load tools
load broker

setup() {
    sandbox_enter
    start_broker
    mq-topic create t --set segment.bytes=500
    produce_tens t
    stop_broker
    FIRST=$(segment_of t) LAST=$(segment_of t 30)
}

# assert_mends FROM TO: verify finds just those offsets, and after a repair all others are served.
assert_mends() {
    local before rest
    before=$(fingerprint broker)
    run -3 --separate-stderr mq-log verify broker
    assert_output --regexp "^t"$'\t0\t'"$1"$'\t'"$2"$'\t[^\n]*$'
    run -3 mq-log dump broker
    assert_prints "$before" fingerprint broker

    mq-log repair broker >repaired
    assert_prints "$1"$'\t'"$2" cut -f3,4 repaired
    assert_prints '' mq-log verify broker
    assert_prints '' mq-log repair broker

    : >broker.log
    start_broker
    rest=$(seq 0 49 | awk -v from="$1" -v to="$2" '$1 < from || $1 >= to { print $1, $1 }')
    assert_prints "$rest" mq-consume --format '%o %s\n' t
    assert_prints "$rest" timeout "$WAIT_SECONDS" kcat -b "$MQ_BROKER" -X check.crcs=true -Ceqt t -f '%o %s\n'
    echo 50 | mq-produce t
    assert_prints '50 50' mq-consume --from 50 --format '%o %s\n' t
    assert_prints '' cat broker.log
}

@test "dump shows the batches of a directory, a partition or a segment, also of a copy" {
    run -0 mq-log dump broker
    assert_line --index 1 --regexp $'^t\t0\t10\t19\t10\t141\t151\t0\t0\tnone\tdata\t'
    assert_equal "${#lines[@]}" 5
    assert_prints "$output" mq-log dump broker/t-0/
    assert_prints "$(head -n 3 <<<"$output")" mq-log dump "$FIRST"
    assert_prints "$(tail -n 2 <<<"$output")" mq-log dump "$LAST"
    cp "$LAST" .
    assert_equal "$(mq-log dump --json "${LAST##*/}" | jq .offset)" $'30\n40'
    cp "$LAST" copy.log
    assert_fails 1 'not named as a segment is' mq-log dump copy.log
}

@test "dump --records shows each record on one line, also those that only the journal has" {
    start_broker
    printf 'a\tb\n\033c' | mq-produce --whole -k key -H h=1 -z gzip u
    kill_broker
    : >"$(segment_of u)"
    run -0 mq-log dump --records broker/u-0
    assert_output --regexp $'^u\t0\t0\t[0-9]+\t1\tkey\ta[^\t]+b\\\\n\\\\x1bc$'
    assert_equal "$(mq-log dump --records --json broker/t-0 | jq -r .value)" "$(seq 0 49)"
}

@test "a sound directory passes, and repair leaves its records alone" {
    cp -a broker/t-0 before
    assert_prints '' mq-log verify broker
    assert_prints '' mq-log repair broker
    cmp "$FIRST" "before/${FIRST##*/}"
    assert [ ! -e broker/set-aside ]
}

@test "a path that is not mq's is exit 1 and stays as it is, and a running broker's is not repaired" {
    mkdir empty
    local command
    for command in dump verify repair; do
        assert_fails 1 empty mq-log "$command" empty
        assert_fails 1 nosuch mq-log "$command" nosuch
    done
    rmdir empty
    start_broker
    assert_fails 75 broker mq-log repair broker
}

@test "repair sets a damaged batch aside, byte for byte" {
    overwrite "$FIRST" 220 X
    tail -c +142 "$FIRST" | head -c 151 >damaged
    assert_mends 10 20
    cmp damaged "$(cut -f5 repaired)"
}

@test "repair mends a damaged length" {
    overwrite "$FIRST" $((141 + 8)) '\x7f'
    assert_mends 10 20
}

@test "repair mends a damaged offset, which no checksum covers" {
    overwrite "$FIRST" $((141 + 7)) '\x0b'
    assert_mends 10 20
}

@test "repair mends zeros across the first two batches" {
    overwrite "$FIRST" 0 "$(repeated 0 200 | sed 's/0/\\0/g')"
    assert_mends 0 20
}

@test "repair mends the last batch, and readers still come to an end" {
    overwrite "$LAST" 250 X
    assert_mends 40 50
}

@test "repair mends a segment that is cut short" {
    truncate -s 200 "$FIRST"
    tail -c +142 "$FIRST" >damaged
    assert_mends 10 30
    cmp damaged "$(cut -f5 repaired)"
}

@test "repair mends a missing first segment" {
    rm "$FIRST"
    assert_mends 0 30
}

@test "repair mends a missing last segment after the broker has seen it" {
    rm "$LAST"
    start_broker
    kill_broker
    assert_mends 30 50
}

@test "a missing last segment is noticed when the state file is gone too" {
    rm "$LAST" broker/t-0/state
    run -3 mq-log verify broker
    assert_line --index 0 --partial 'state file'
    start_broker
    assert_prints '0 50' range_of t
    stop_broker
    assert_mends 30 50
}

@test "after repair, a partition whose directory is gone goes on at its next offset" {
    rm -r broker/t-0
    start_broker
    stop_broker
    run -3 mq-log verify broker
    assert_output --partial 'files are gone'
    mq-log repair broker
    mq-log verify broker
    start_broker
    echo a | mq-produce t
    assert_prints '50 a' mq-consume --format '%o %s\n' t
}

@test "verify names a damaged journal or cluster state, and repair does not call that mended" {
    rm broker/journal.*
    run -3 mq-log verify broker
    assert_output --partial journal
    mq-log repair broker
    mq-log verify broker
    overwrite broker/coord/state 20 XXXX
    run -3 mq-log verify broker
    assert_output --partial coord/state
    run -3 mq-log repair broker
    assert_output --partial --recover
}
