#!/usr/bin/env bats
# mq-topic watch.

load helpers
load tools
load cluster
load terminal

PROMPT='[$]'
CLOCK='[0-9:]{8}'

# latest TOPIC FILTER: applies a jq filter to its last row in ./rows.
latest() {
    jq -sc "map(select(.topic == \"$1\")) | last | $2" rows
}

@test "without a terminal it prints a row for each topic and interval, with the group furthest behind" {
    start_broker
    mq-topic create a -p 2
    mq-topic create b
    seq 100 | mq-produce a
    mq-consume -g near -c 90 a >/dev/null
    mq-consume -g $'far\taway' -c 30 a >/dev/null
    size=$(mq-topic describe a --json | jq -s 'map(.bytes) | add')
    mq-topic watch -c 2 --interval 100ms >rows
    for _ in 1 2; do
        printf 'a\t2\t0\t0\t0\t%d\t70\tfar\\taway\nb\t1\t0\t0\t0\t0\t-\t-\n' "$size"
    done | diff - <(cut -f 2- rows)
    date -d "$(head -n 1 rows | cut -f 1)"
    mq-topic watch --count 1 --interval 100ms --internal | grep -q __consumer_offsets
    assert_prints b eval 'mq-topic watch b -c 1 --interval 100ms | cut -f 2'

    assert_fails 1 'there is no topic c' mq-topic watch c
    assert_fails 2 'the shortest is 100ms' mq-topic watch --interval 0
    stop_broker
    assert_fails 75 'cannot connect' mq-topic watch -c 1 --timeout 200ms
}

# Offsets and sizes are asked for one after the other, so one record can fall into two rows.
line_shows_in_both_rates() {
    mq-produce t line &&
        jq -se 'any(.topic == "t" and .records_per_s > 0 and .bytes_per_s > 1000 * .records_per_s / 2)' rows
}

@test "rates follow the records, through new topics, trims, deletions and an outage" {
    start_broker
    mq-topic create first
    spawn mq-topic watch --json --interval 100ms --timeout 1s >rows 2>said
    wait_for test -s rows
    repeated x 1000 >line
    echo >>line
    wait_for line_shows_in_both_rates
    mq-topic trim t --before end
    mq-topic delete t
    wait_for eval 'tail -n 2 rows | jq -se "all(.topic == \"first\")"'
    mq-topic create t -p 3
    wait_for prints '[3,0,0]' latest t '[.partitions, .records_per_s, .bytes]'
    jq -se 'all(.records_per_s >= 0 and .bytes_per_s >= 0 or .offline > 0)' rows

    stop_broker
    wait_for grep -q 'waiting for the cluster' said
    restart_broker
    wait_for grep -q 'the cluster is back' said
    assert_equal "$(wc -l <said)" 2
}

@test "a partition that does not answer is counted, and the rest is still shown" {
    start_cluster 2
    mq-topic create t --assign 1,2
    seq 10 | mq-produce -p 0 t
    stop_nodes 2
    mq-topic watch -c 1 --interval 100ms --json t >rows
    assert_prints '[2,1,0,true]' latest t '[.partitions, .offline, .records_per_s, .bytes > 0]'
}

@test "on a terminal it draws graphs, fits the window as that changes, and leaves its picture at ^C" {
    start_broker
    mq-topic create busy
    mq-topic create quiet-topic-with-a-long-name
    mq-topic create zzz
    mq-offsets reset $'\e[2J' busy --to 0
    open_terminal 80 10
    enter 'mq-topic watch --interval 200ms; echo not reached'
    wait_for eval 'screen | grep -q zzz'
    wait_for eval 'echo x | mq-produce busy; screen | grep -q "^busy .*█"'
    seq 1500 | mq-produce busy
    wait_for shows "$CLOCK  0 rec/s, 0B/s, [0-9.]+K in 3 topics" 'TOPIC +REC/S  BYTES/S   SIZE    LAG  GROUP' \
        'busy .* 0 +0B +[0-9.]+K +[0-9.]+k  \\x1b\[2J' 'quiet-topic-with-a-.* 0 +0B +0B +-' 'zzz .*'
    resize 26 10
    wait_for shows "$CLOCK  0 rec/s, 0B/s,.*…" 'TOPIC +REC/S    LAG' 'busy +0 +[0-9.]+k' 'quiet.*… +0 +-' 'zzz .*'
    resize 26 5
    wait_for shows "$CLOCK .*" 'TOPIC .*' 'busy .*' 'and 2 quieter'
    resize 100 10
    stop_broker
    wait_for shows '.*waiting for the cluster to come back' 'TOPIC .*' 'busy .* - +- .*' 'quiet.*' 'zzz .*'
    terminal send-keys C-c
    wait_for shows '.*come back' 'TOPIC .*' 'busy .*' 'quiet.*' 'zzz .*' '\^C' "$PROMPT"
}
