#!/usr/bin/env bats
# Groups of several members, which come, stall and are killed.

load helpers
load tools
load members
load cluster

# member NAME [OPTION]...: follows t in group g, into ./NAME.out.
member() {
    spawn mq-consume -f -g g t "${@:2}" >>"$1.out" 2>>"$1.err"
}

assert_each_once() {
    sort -n ./*.out | cmp - <(seq "$1")
}

@test "each partition has one reader, a spare idles, and a clean hand-over repeats nothing" {
    start_broker
    mq-topic create t -p 4
    start_trickle t
    local pids=() count
    for count in 1 2 3 4 5; do
        member "m$count"
        pids+=("$PID")
        wait_for has_members g "$count"
    done
    assert_prints 4 bash -c 'mq-offsets show g | cut -f7 | sort -u | grep -cv "^-$"'
    for count in 4 3 2 1; do
        terminate "${pids[count - 1]}"
        wait_for has_members g "$count"
    done
    stop_trickle
    wait_for mq-offsets check g
    assert_each_once "$(<last)"
}

# sessions_pass: returns when a member that was killed just now has timed out.
sessions_pass() {
    spawn mq-consume -f -g clock t >/dev/null
    wait_for has_members clock 1
    kill_and_reap "$PID"
    wait_for bash -c 'mq-offsets list | grep -q "^clock	Empty"'
}

@test "a long command and a stuck reader outlast a session, also while the group waits for them" {
    start_broker
    fill t 2 1000
    member long --exec "$GATED"
    wait_for test -e running
    member second
    open_pipe
    spawn mq-consume -f -g h t >pipe 2>stuck.err
    read -r -u "$PIPE"
    echo "$REPLY" >stuck
    spawn mq-consume -f -g h t >other
    wait_for is_rebalancing g
    wait_for is_rebalancing h
    sessions_pass
    is_rebalancing g
    is_rebalancing h
    touch go
    spawn cat <&"$PIPE" >>stuck
    wait_for mq-offsets check g
    wait_for mq-offsets check h
    assert_each_once 2000
    wait_for has_lines 2000 stuck other
    sort -n stuck other | cmp - <(seq 2000)
    assert_prints '' cat ./*.err
}

@test "a member that has lost its partitions prints and commits no more of them" {
    start_broker
    fill t 1 10
    member frozen --batch 2 --exec "$GATED"
    local frozen=$PID
    wait_for test -e running
    kill -STOP "$frozen"
    mq-consume -g g t | cmp - <(seq 10)
    touch go
    kill -CONT "$frozen"
    wait_for has_members g 1
    assert_prints $'1\n2' cat frozen.out
    assert_prints 10 positions_of g
    grep -q 'partitions back' frozen.err
}

@test "a killed member's successor does not wait for its session, whichever seat it takes" {
    start_broker
    fill t 2 1
    member first
    local first=$PID
    wait_for has_members g 1
    member second
    wait_for has_members g 2
    terminate "$first"
    wait_for mq-offsets check g
    kill_and_reap "$PID"
    echo 3 | mq-produce t
    assert_prints 3 mq-consume -g g --timeout 4s t
    member third
    wait_for has_members g 1
    kill_and_reap "$PID"
    mq-offsets reset g t --to beginning
}

@test "members share a group with kcat on each assignor, whoever leads" {
    start_broker
    mq-topic create t -p 4
    local strategy leader kcat ours sent=0
    for strategy in range,roundrobin range cooperative-sticky; do
        for leader in kcat mq; do
            [[ $leader == kcat ]] || { member mq && ours=$PID && wait_for has_members g 1; }
            spawn kcat -b "$MQ_BROKER" -q -u -G g -X partition.assignment.strategy="$strategy" \
                -X auto.offset.reset=earliest -X heartbeat.interval.ms=100 t >>kcat.out
            kcat=$PID
            [[ $leader == mq ]] || { wait_for has_members g 1 && member mq && ours=$PID; }
            wait_for prints '2 2' bash -c \
                "mq-offsets show g | cut -f7 | grep -v '^-' | sort | uniq -c | awk '{ print \$1 }' | xargs"
            mq-produce t < <(seq $((sent + 1)) $((sent + 8)))
            sent=$((sent + 8))
            wait_for has_lines "$sent" ./*.out
            kill -TERM "$kcat"
            await "$kcat"
            terminate "$ours"
        done
    done
    assert_each_once 48
    has_lines 1 mq.out
    has_lines 1 kcat.out
}

@test "a follower outlasts each broker with no repeats, and a signal ends it in an outage" {
    start_cluster 3
    mq-topic create t
    member only
    local node only=$PID
    wait_for has_members g 1
    for node in 1 2 3; do
        kill_nodes "$node"
        echo "$node" | mq-produce t
        wait_for prints "$node" positions_of g
        start_nodes "$node"
        wait_for all_in_sync
    done
    assert_each_once 3
    kill_nodes 1 2 3
    terminate "$only"
}

# churn MEMBERS: kills and restarts members of two groups, one of each kind, while numbers flow.
# A member's files are new each time, since a kill may tear the last line.
churn() {
    local -A running
    local turn mode slot
    for ((turn = 0; turn < $1 + 4; turn++)); do
        slot=$((turn % $1))
        for mode in after before; do
            [[ -z ${running[$mode$slot]-} ]] || kill_and_reap "${running[$mode$slot]}"
            spawn mq-consume -f -g "$mode" --commit "$mode" t >"$mode.$1.$turn" 2>>said
            running[$mode$slot]=$PID
        done
        "${MIDWAY:-true}" "$turn"
        wait_for has_members after $((turn < $1 ? turn + 1 : $1))
        wait_for has_members before $((turn < $1 ? turn + 1 : $1))
    done
    for slot in "${!running[@]}"; do
        kill_and_reap "${running[$slot]}"
    done
}

whole_lines() {
    local file
    for file; do
        head -n "$(wc -l <"$file")" "$file"
    done
}

assert_promises_kept() {
    stop_trickle
    mq-consume -g after t >after.rest
    mq-consume -g before --commit before t >before.rest
    whole_lines after.* | sort -nu | cmp - <(seq "$(<last)")
    assert_prints '' bash -c 'sort | uniq -d' < <(whole_lines before.*)
    has_lines 1 before.[0-9]*
}

@test "with 1, 2, 4 and 5 members killed under load, after never skips and before never repeats" {
    start_broker
    mq-topic create t -p 4
    start_trickle t
    local members
    for members in 1 2 4 5; do
        churn "$members"
    done
    assert_promises_kept
}

# Each broker in turn, so that both groups lose their coordinator as they grow from one member.
kill_a_broker() {
    kill_nodes $(($1 % 3 + 1))
    start_nodes $(($1 % 3 + 1))
    wait_for all_in_sync
}

@test "the same holds when the group's broker is killed too" {
    start_cluster 3
    mq-topic create t -p 4
    start_trickle t
    MIDWAY=kill_a_broker churn 5
    assert_promises_kept
}

@test "a list that would lack the groups of a broker that is down is exit 75" {
    start_cluster 1
    echo x | mq-produce t
    mq-offsets reset g t --to 1
    stop_nodes 1
    add_broker 2
    assert_fails 75 'has no leader' mq-offsets list --timeout 1s -b "$(address_of 2)"
}
