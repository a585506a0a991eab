#!/usr/bin/env bats
# mq-replicate plan, apply, throttle, cancel and forget.

load helpers
load tools
load cluster
load traffic

# fill TOPIC KIB [OPTION]...: so much, in small batches.
fill() {
    repeated x $(($2 * 1024)) | fold -w 1023 | mq-produce "$1" --batch-size 16K "${@:3}"
}

replicas_of() {
    mq-replicate status "$@" | cut -f4 | xargs
}

# Each broker's LEADERS/REPLICAS, on one line.
loads() {
    mq-replicate brokers | cut -f5,6 | tr '\t' / | xargs
}

# The topic's throttle settings that have a value.
throttle_of() {
    mq-topic config "$1" | awk -F '\t' '/throttled/ && $2 { print $2 }' | xargs
}

bytes_on() {
    mq-replicate brokers | awk -F '\t' -v id="$1" '$1 == id { print $7 }'
}

has_bytes() {
    (($(bytes_on "$1") > $2))
}

now_ms() {
    echo $((${EPOCHREALTIME/./} / 1000))
}

@test "when a fourth broker joins 4/4/4, the plan moves exactly 3 and the next is empty" {
    start_cluster 3
    mq-topic create t -p 6 -r 2
    seq 600 | mq-produce t
    assert_prints '' mq-replicate plan
    add_broker 4
    mq-replicate plan >moves
    assert_prints 3 grep -c $'^t\t[0-5]\t[1-3],[1-3]\t.*4' moves
    assert_prints 3 grep -c '' moves
    assert_prints '' mq-replicate apply --wait moves
    assert_regex "$(loads)" '^([12]/3 ?){4}$'
    assert_prints '' mq-replicate plan
    assert_fails 1 'line 1: the plan is stale' mq-replicate apply moves
    mq-consume t | sort -n | cmp - <(seq 600)
}

@test "a plan heeds racks, and --replicas spares the cluster's own topics unless they are named" {
    start_coordinator coord --dir "$SANDBOX/work/coord" --set offsets.topic.num.partitions=1
    add_broker 1 --rack east
    add_broker 2 --rack east
    add_broker 3 --rack west
    mq-topic create t --assign 1:2,2:1
    mq-consume -g g t
    mq-replicate plan t | mq-replicate apply --wait
    assert_regex "$(replicas_of t)" '^(([12],3|3,[12]) ?){2}$'
    mq-replicate plan --replicas 3 t | mq-replicate apply --wait
    assert_prints $'t\t2\t3' mq-topic list
    mq-replicate plan --replicas 1 | mq-replicate apply --wait
    assert_prints '3 1' sh -c 'mq-topic list --internal | cut -f3 | xargs'
    assert_fails 1 'can hold only 3' mq-replicate plan --replicas 4
    assert_fails 1 'can hold only 2' mq-replicate plan --drain 1
    assert_fails 1 'no broker 9' mq-replicate plan --drain 9
}

@test "a plan reads the same as editors save it, and a bad line changes nothing" {
    assert_prints '' mq-replicate apply --wait --throttle 1M <<<'# nothing, and no cluster either'
    start_cluster 2
    mq-topic create t --assign 1,1
    local bad status
    while IFS='|' read -r status bad; do
        assert_fails "$status" 'line 3: ' mq-replicate apply <<<$'t 0 1 2\n\n'"$bad"
    done <<'END'
2|t 1 1
2|t 1 1 2 3
2|t x 1 2
2|t 1 1 2,
2|t 1 1 2,2
2|t 1 1 1,2,3,4,5,6,7,8,9
2|t/ 1 1 2
2|t 0 1 1,2
1|u 1 1 2
1|t 2 1 2
1|t 1 2 1
1|t 1 1 3
END
    assert_fails 2 UTF-16 mq-replicate apply < <(echo 't 0 1 2' | iconv -t UTF-16)
    assert_prints '1 1' replicas_of t
    printf '\xef\xbb\xbfTOPIC  PARTITION  FROM  TO\r\n\r\n t\t1\t1\t"2,1" # ours\r\n#t 0 1 1\r\nt 0 1 2' |
        mq-replicate apply --wait
    assert_prints '2 2,1' replicas_of t
    assert_prints '0/1 2/2' loads
}

@test "a throttled move outlives the tool and the coordinator, and leaves no throttle behind" {
    start_cluster 2
    mq-topic create t --assign 1
    fill t 3000
    local began
    began=$(now_ms)
    spawn mq-replicate apply --wait --throttle 1M <<<'t 0 1 2'
    wait_for has_bytes 2 0
    kill_and_reap "$PID"
    kill_nodes coord
    start_nodes coord
    wait_for prints 2 replicas_of t
    (($(now_ms) - began > 2500)) || fail 'it went faster than its throttle'
    assert_prints '' throttle_of t

    # Deleting a topic ends its moves too. That of u would never end if the rate were left.
    mq-replicate apply --throttle 1 <<<'t 0 2 1'
    assert_prints '0:1 0:2' throttle_of t
    mq-topic create u --assign 2 --set 'leader.replication.throttled.replicas=*'
    fill u 1000
    mq-topic delete t
    mq-replicate apply --wait <<<'u 0 2 1'
}

@test "apply leaves no throttle when it is killed just before its moves start" {
    local alter_reassignments=45
    start_cluster 2
    mq-topic create t --assign 2
    meddle withhold 2 $alter_reassignments
    spawn mq-replicate apply -b "$MEDDLER" --throttle 1 <<<'t 0 2 1'
    wait_for grep -q withhold faults
    kill_and_reap "$PID"
    assert_prints '' throttle_of t
    # The move of u would never end if the rate were left.
    mq-topic create u --assign 2 --set 'leader.replication.throttled.replicas=*'
    fill u 1000
    mq-replicate apply --wait <<<'u 0 2 1'
}

@test "a throttle holds up neither replicas in sync nor a trim, and can be changed or cancelled" {
    start_cluster 3
    mq-topic create t --assign 1:2,1:2
    mq-topic create beside --assign 1:3 --set 'follower.replication.throttled.replicas=*'
    fill t 2000
    mq-replicate apply --throttle 1 <<<$'t 0 1,2 1,3\nt 1 1,2 3,2'
    fill t 500
    fill beside 2000
    mq-topic trim t --before 1
    assert_prints $'1,3\n1,2\n1,2' sh -c 'mq-replicate status | cut -f5'
    assert_fails 75 'moves are under way (2' mq-replicate apply <<<'beside 0 1,3 3,1'
    assert_fails 75 'moves are under way' mq-replicate plan

    assert_prints '' mq-replicate cancel
    assert_prints '1,2 1,2' replicas_of t
    assert_prints '' throttle_of t
    assert_prints '' mq-replicate cancel
    assert_fails 1 'no move' mq-replicate throttle 1G

    spawn mq-replicate apply --wait --throttle 1 <<<'t 0 1,2 1,3' 2>err
    wait_for prints '1,2,3 1,2' replicas_of t
    mq-replicate cancel
    assert_ends 1 "$PID"
    grep -q 'cancelled or replaced' err

    assert_fails 75 'nothing is being copied' \
        mq-replicate apply --wait --throttle 1 --timeout 1s <<<'t 0 1,2 1,3'
    mq-replicate throttle 1G
    wait_for prints '1,3 1,2' replicas_of t
    mq-replicate apply --throttle 1 <<<'t 1 1,2 3,2'
    wait_for test -s broker3/t-1/00000000000000000000.log
    mq-topic alter t --unset leader.replication.throttled.replicas \
        --unset follower.replication.throttled.replicas
    wait_for prints '1,3 3,2' replicas_of t
    assert_replicas_agree
}

@test "a broker that receives from two others keeps to its rate in all" {
    start_cluster 3
    mq-topic create t --assign 1,2
    fill t 4000
    local began
    began=$(now_ms)
    mq-replicate apply --wait --throttle 2M <<<$'t 0 1 3\nt 1 2 3'
    (($(now_ms) - began > 1400)) || fail 'it went faster than its throttle'
}

@test "a broker is forgotten only once it is drained and stopped, also if it died first" {
    start_cluster 3
    mq-topic create t --assign 1:3,3:2
    seq 100 | mq-produce t
    kill_nodes 3
    wait_for prints '1/1 1/1 0/2' loads
    assert_fails 1 'holds replicas (2)' mq-replicate forget 3
    assert_fails 1 'no broker 9' mq-replicate forget 9
    mq-replicate plan --drain 3 | mq-replicate apply --wait --throttle 100M
    assert_fails 75 'line 1: broker 3 is down' mq-replicate apply <<<'t 0 1,2 1,3'
    start_nodes 3
    assert_fails 1 'it is running' mq-replicate forget 3
    stop_nodes 3
    assert_prints '' mq-replicate forget 3
    stop_nodes coord
    start_nodes coord
    mq-topic create u
    assert_prints '1 2' sh -c 'mq-replicate brokers | cut -f1 | xargs'
    mq-consume t | sort -n | cmp - <(seq 100)
}

@test "a cluster grows from one broker to four and shrinks to three under producers and a group" {
    start_cluster 1
    start_traffic -p 4
    spawn mq-consume -f -g readers ours >grouped 2>grouped.err
    local member=$PID
    wait_for has_lines grouped 1
    for id in 2 3 4; do
        add_broker "$id"
        wait_for mq-replicate plan
        mq-replicate plan | mq-replicate apply --wait --throttle 5M
        await_traffic
    done
    assert_prints '3/9 3/9 3/9 3/9' loads

    mq-replicate plan --drain 1 | mq-replicate apply --wait
    stop_nodes 1
    mq-replicate forget 1
    assert_prints '4/12 4/12 4/12' loads
    await_traffic
    finish_traffic
    wait_for has_lines grouped "$(<ours.count)"
    kill "$member"
    await "$member" || true
    sort -n grouped | cmp - <(seq "$(<ours.count)")
    assert_prints '' cat ours.err followed.err grouped.err
    assert_prints '' sed -n '/Delivery failed/p' theirs.err
    assert_replicas_agree
}
