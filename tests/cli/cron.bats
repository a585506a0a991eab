#!/usr/bin/env bats
# mq-cron-retention and mq-cron-rebalance.

load helpers
load tools
load cluster

# bare SCRIPT ARGUMENT...: runs it with no environment, from a directory where the tools lie too.
bare() {
    [[ -d 'a bin' ]] || { mkdir 'a bin' &&
        ln -s "$ROOT"/bin/mq-cron-* "$(command -v mq-topic)" "$(command -v mq-replicate)" 'a bin'; }
    env -i ASAN_OPTIONS="$ASAN_OPTIONS" TMPDIR="$TMPDIR" "a bin/$1" -b "$MQ_BROKER" "${@:2}"
}

# TOPIC:START for each partition, on one line.
starts() {
    mq-topic describe | cut -f1,6 | tr '\t' : | xargs
}

retention_of() {
    mq-topic config "$1" | awk '$1 == "retention.ms" { print $2 }'
}

@test "a topic follows its first rule, and the broker no longer deletes what that keeps" {
    start_broker
    for topic in access-1 access-audit debug monthly other -dash __ours; do
        seq 100 | mq-produce -- "$topic"
    done
    mq-topic create debug-table --set cleanup.policy=compact
    mq-consume -g loader -c 40 access-1 >/dev/null
    touch debug-file # which a pattern must not expand to
    printf '\xef\xbb\xbf# ours\r\n\r\naccess-audit\tSkip\r\n%s\r\n%s\r\n%s\r\n%s' \
        'access-*  Older-Than = 0  keep-unread-by=loader # until it is loaded' \
        'debug* older-than=1h keep-bytes=0' 'monthly older-than=4w2.5d' '[-_]* older-than=0' >policy

    run -0 --separate-stderr bare mq-cron-retention --dry-run policy
    assert_equal "$(cut -f1,4 <<<"$output" | xargs -d '\n')" $'access-1\t40 debug\t100 -dash\t100'
    assert_prints 604800000 retention_of access-1
    assert_prints '-dash:0 __ours:0 access-1:0 access-audit:0 debug:0 debug-table:0 monthly:0 other:0' starts

    run -0 bare mq-cron-retention policy
    assert_line --partial 'set retention.ms of access-1 to -1'
    assert_prints '-dash:100 __ours:0 access-1:40 access-audit:0 debug:100 debug-table:0 monthly:0 other:0' starts
    assert_prints -1 retention_of access-1
    assert_prints 2635200000 retention_of monthly
    assert_prints 604800000 retention_of debug
    for option in --dry-run --timeout=1m; do
        run -0 bare mq-cron-retention policy $option
        assert_output ''
    done
}

@test "a size limit that still deletes unread records is pointed out, but not on every run" {
    start_broker
    mq-topic create t --set retention.bytes=1000000
    seq 10 | mq-produce t
    mq-consume -g loader t >/dev/null
    echo 't older-than=1d keep-unread-by=loader' >policy
    for option in --timeout=1m --dry-run; do
        run -0 bare mq-cron-retention policy $option
        assert_line --partial 't has retention.bytes'
    done
    run -0 bare mq-cron-retention policy
    assert_output ''
}

@test "a mirror keeps what its source keeps until it is promoted" {
    BROKER=source start_broker
    local source=$MQ_BROKER
    seq 10 | mq-produce t
    start_broker
    mq-replicate mirror --from "$source"
    echo '* older-than=0' >policy
    bare mq-cron-retention policy
    assert_prints t:0 starts
    mq-replicate promote
    bare mq-cron-retention policy
    assert_prints t:10 starts
}

@test "a bad line of a policy is reported by number before anything is changed" {
    start_broker
    seq 10 | mq-produce a
    seq 10 | mq-produce b
    mq-consume -g loader a >/dev/null
    local status text bad
    while IFS='|' read -r status text bad; do
        printf 'a older-than=0 keep-unread-by=loader\n\n%s\n' "$bad" >policy
        assert_fails "$status" "policy, line 3: $text" bare mq-cron-retention policy
    done <<'END'
2|give older-than|b
2|give older-than|b keep-unread-by=loader
2|'older=1d' is none of|b older=1d
2|'skip' is none of|b skip older-than=1d
2|'older-than=' is none of|b older-than=
2|older-than is given twice|b older-than=1d older-than=2d
2|'$(id)' is not a pattern|$(id) older-than=1d
2|--older-than: '3'|nothing older-than=3
2|--keep-bytes: '1X'|nothing older-than=1d keep-bytes=1X
1|there is no group 'loadre'|b older-than=0 keep-unread-by=loadre
END
    echo 'a older-than=0' | iconv -t UTF-16 >policy
    assert_fails 2 UTF-16 bare mq-cron-retention policy
    assert_fails 1 'cannot read the policy missing' bare mq-cron-retention missing
    assert_prints 'a:0 b:0' starts
    assert_prints 604800000 retention_of a
    assert_prints '' bare mq-cron-retention "$ROOT/src/dist/samples/retention.policy"
}

@test "a policy is not run twice at once, and a topic with no leader stops only its own line" {
    start_cluster 2
    mq-topic create a --assign 2
    mq-topic create b --assign 1
    seq 10 | mq-produce b
    printf 'a older-than=0\nb older-than=0\n' >policy
    assert_fails 75 'another run' flock policy mq-cron-retention policy
    stop_nodes 2
    assert_fails 75 'line 1: timed out' bare mq-cron-retention policy --timeout 1s
    assert_prints 'a:- b:10' starts
}

@test "rebalancing prints its moves, leaves internal topics alone, and waits for good health" {
    start_cluster 2 --set default.replication.factor=1
    mq-topic create t --assign 1,1,1,1,2,2
    mq-topic create __ours --assign 1,1
    add_broker 3
    stop_nodes 3
    wait_for prints down sh -c 'mq-replicate brokers | tail -n 1 | cut -f4'
    assert_fails 75 'broker 3 is down' bare mq-cron-rebalance
    start_nodes 3
    assert_fails 2 "--throttle: 'fast'" bare mq-cron-rebalance --throttle fast
    run -0 bare mq-cron-rebalance --dry-run
    assert_output --regexp $'^t\t[0-3]\t1\t3\nt\t[0-3]\t1\t3$'
    assert_prints "$output" bare mq-cron-rebalance
    assert_prints '4 2 2' sh -c 'mq-replicate brokers | cut -f6 | xargs'
    run -0 bare mq-cron-rebalance
    assert_output ''
    bare mq-cron-rebalance --drain 3 --throttle off
    assert_prints '5 3 0' sh -c 'mq-replicate brokers | cut -f6 | xargs'
}

@test "rebalancing does not overlap itself" {
    start_cluster 2
    mq-topic create t --assign 1,1
    repeated x 200000 | fold -w 1000 | mq-produce t --batch-size 2K
    spawn mq-cron-rebalance --throttle 1 >plan
    wait_for sh -c 'mq-replicate brokers | tail -n 1 | cut -f7 | grep -vx 0'
    assert_fails 75 'another run is in progress' bare mq-cron-rebalance
    mq-replicate throttle off
    assert_ends 0 "$PID"
}
