#!/usr/bin/env bats
# mq-cluster, the script.

load helpers

teardown() {
    local file
    for file in "$SANDBOX"/work/*/coord.address; do
        [[ ! -e $file ]] || mq-cluster stop "${file%/*}"
    done
    sandbox_leave
}

@test "a cluster serves at once, and comes back on the same ports with its records and settings" {
    local dir=$'-a "b" $c *\n%s'
    MQ_BROKER=$(mq-cluster start --set num.partitions=4 --set=num.partitions=2 -- "$dir")
    assert_regex "$MQ_BROKER" '^(127\.0\.0\.1:[0-9]+,){2}127\.0\.0\.1:[0-9]+$'
    seq 100 | mq-produce -k one t
    assert_equal "$(mq-cluster status -- "$dir" | cut -f1,3 | xargs)" \
        'coord running broker1 running broker2 running broker3 running'
    mq-cluster stop -- "$dir"
    run -4 mq-cluster status -- "$dir"
    refute_output --partial running

    assert_equal "$(mq-cluster start -- "$dir")" "$MQ_BROKER"
    assert_equal "$(mq-consume t)" "$(seq 100)"
    mq-topic create u
    assert_equal "$(mq-topic list)" $'t\t2\t3\nu\t2\t3'
}

@test "start brings back what has died and adds brokers, and leaves the rest alone" {
    MQ_BROKER=$(mq-cluster start -n 2 c)
    local first second
    first=$(<c/broker1.pid) second=$(<c/broker2.pid)
    kill -KILL "$second"
    wait_for prints stopped sh -c 'mq-cluster status c | grep broker2 | cut -f3'
    run -0 mq-cluster start -n3 c
    assert_output --regexp "^$MQ_BROKER,"
    assert_equal "$(<c/broker1.pid)" "$first"
    mq-topic create t -r 3

    run -1 mq-cluster start -n 2 c
    assert_output --partial 'has 3 brokers'
    run -1 mq-cluster start --set num.partitions=2 c
    assert_output --partial 'stop it to change'
    mq-cluster status c
}

@test "a stale pid file never gets another process signalled" {
    mq-cluster start -n 1 c
    cp c/broker1.born born
    mq-cluster stop c
    spawn sleep 600
    echo "$PID" >c/broker1.pid
    echo -1 >c/coord.pid
    cp born c/broker1.born
    cp born c/coord.born
    run -4 mq-cluster status c
    refute_output --partial running
    mq-cluster stop c
    run ! has_ended "$PID"
    mq-cluster start c
}

@test "a start that fails says why, and leaves nothing running and no bad setting behind" {
    run -1 mq-cluster start --set no.such=1 c
    assert_output --partial no.such
    echo 'rack.name = x' >c/broker.conf
    run -1 mq-cluster start -n 1 c
    assert_output --regexp 'broker1 did not start: .*rack\.name'
    run -4 mq-cluster status c
    refute_output --partial running
    : >c/broker.conf

    # As an editor may leave it.
    printf '\xef\xbb\xbfNum.Partitions = 5\r\n\r\nlog.retention.ms = 7000' >c/coord.conf
    mq-cluster start -n 1 --set num.partitions=2 c
    mq-cluster stop c
    MQ_BROKER=$(mq-cluster start c)
    mq-topic create t
    assert_equal "$(mq-topic list)" $'t\t2\t1'
    mq-topic config t | grep $'^retention.ms\t7000\t'
}

@test "misuse of mq-cluster is refused before anything is made" {
    local words
    for words in '' start 'go c' 'start c d' 'start -n 0 c' 'start -n x c' 'start c -n' \
        'start -p 70000 c' 'start --set x c' 'stop -n 1 c' 'start --what c'; do
        # shellcheck disable=SC2086 # a list of words
        run -2 mq-cluster $words
    done
    run -1 mq-cluster stop c
    assert [ ! -e c ]
    mkdir mine && touch mine/file
    run -1 mq-cluster start mine
    assert_equal "$(ls mine)" file
}
