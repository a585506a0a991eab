#!/usr/bin/env bats
# mq-offsets on groups.

load helpers
load tools
load members

setup() {
    sandbox_enter
    start_broker
    fill t 2 10
}

@test "show and list give positions, lag and members" {
    mq-offsets reset g t -p 0 --to 4
    assert_prints $'t\t0\t4\t10\t6\t-\nt\t1\t-\t10\t10\t-' bash -c 'mq-offsets show g | cut -f1-5,7'
    assert_prints '{"group":"g","state":"Empty","members":0,"lag":16}' mq-offsets list --json
    spawn mq-consume -f -g g t >/dev/null
    wait_for prints $'g\tStable\t1\t0' mq-offsets list
    assert_regex "$(mq-offsets show g | tail -n 1)" $'^t\t1\t10\t10\t0\t0\t'"$(uname -n)-.*\.$PID$"
}

@test "list sums a group's topics, and leaves out one that is gone" {
    fill a 3 5
    fill z 1 7
    printf 'a\t1\t2\nt\t0\t10\nt\t1\t9\nz\t0\t3\n' | mq-offsets import g
    printf 'z\t0\t6\n' | mq-offsets import h
    assert_prints $'g\tEmpty\t0\t18\nh\tEmpty\t0\t1' mq-offsets list
    mq-topic delete t
    assert_prints $'g\tEmpty\t0\t17\nh\tEmpty\t0\t1' mq-offsets list
}

@test "list stays small when many groups each read a little of a wide topic" {
    mq-topic create wide -p 10000
    seq 3 | mq-produce -p 7 wide
    for group in {1..150}; do
        mq-offsets import "g$group" <<<$'wide\t7\t1'
    done
    assert_small mq-offsets list >listed
    assert_prints 150 grep -c $'\t2$' listed
}

@test "age is that of the first unread record, and check exits 4 beyond a limit" {
    local now=$EPOCHSECONDS
    printf '{"timestamp":%d000,"value":""}\n' $((now - 90000)) $((now - 7200)) "$now" |
        mq-produce --json old
    mq-offsets reset g old --to 1
    mq-offsets show g --json | jq -e '.age >= 7200 and .age < 7400 and .lag == 2'
    assert_prints '' mq-offsets check g --max-lag 2 --max-age 3h
    assert_fails 4 'a lag of 2, which is more than 1' mq-offsets check g --max-lag 1
    assert_fails 4 'topic old, partition 0: a record has been waiting' mq-offsets check g --max-age 1h
    assert_fails 4 'lag of 2' mq-offsets check g
    mq-offsets reset g old --to end
    mq-offsets check g --max-age 0
}

@test "a group that does not exist is an error, and is not created" {
    assert_fails 1 'there is no group g' mq-offsets check g --max-lag 100
    assert_fails 1 'there is no group g' mq-offsets show g
    assert_fails 1 'there is no group g' mq-offsets delete g
    assert_fails 1 'there is no group g' mq-offsets reset g t --shift 1
    assert_prints '' mq-offsets list
}

@test "reset moves to a position or by a shift, and all partitions or none" {
    assert_prints '' mq-offsets reset g t --to end
    mq-offsets reset g t --shift -3 -p 1
    assert_prints $'t\t0\t10\t0\nt\t1\t7\t0' mq-offsets reset g t --to -1h --dry-run
    assert_fails 1 'cannot be shifted by 2' mq-offsets reset g t --shift 2
    assert_fails 1 'cannot be shifted by -8' mq-offsets reset g t --shift -8
    assert_fails 1 'beyond the end' mq-offsets reset g t --to 11
    assert_fails 2 'either --to or --shift' mq-offsets reset g t
    assert_prints $'18\n19\n20' mq-consume -g g t
}

@test "a live member is named, and nothing changes" {
    spawn mq-consume -f -g g t >/dev/null
    wait_for mq-offsets check g
    assert_fails 75 ".$PID (mq-consume" mq-offsets reset g t --to 0
    assert_fails 75 ".$PID (mq-consume" mq-offsets import g <<<'t 0 1'
    assert_fails 75 ".$PID (mq-consume" mq-offsets delete g
    assert_fails 75 ".$PID (mq-consume" mq-offsets delete g t
    assert_prints '10 10' positions_of g
}

@test "import restores what show printed, in each of its forms" {
    mq-offsets reset g t -p 0 --to 4
    mq-offsets show g >tsv
    mq-offsets show g --json >json
    on_terminal 'mq-offsets show g' >table
    printf '\xef\xbb\xbf"Committed";"Topic";"Partition"\r\n\r\n4;"t";0\r\n-;t;1' >sheet
    local form
    for form in tsv json table sheet; do
        mq-offsets reset g t --to end
        assert_prints '' mq-offsets import g <"$form"
        assert_prints '4 -' positions_of g
    done
    mq-offsets import copy tsv
    assert_prints '4 -' positions_of copy
}

@test "an import that sets one position and removes another is stored as one batch" {
    mq-offsets reset g t --to 1
    mq-offsets import g <<<$'t 0 4\nt 1 -'
    assert_prints '4 -' positions_of g
    assert_prints 2 eval 'mq-log dump broker/__consumer_offsets-*/*.log | wc -l'
}

@test "an import with a wrong line names it, and changes nothing" {
    mq-offsets reset g t --to 1
    refused() {
        assert_fails 1 "$1" mq-offsets import g < <(printf 't\t0\t5\t10\n%b' "$2")
    }
    refused "line 2: '1,000' is not an offset" 't\t1\t1,000\n'
    refused 'line 2: offset 11 is beyond the end' 't\t1\t11\n'
    refused 'line 3: topic t has no partition 2' '\nt\t2\t0\n'
    refused 'line 2: there is no topic u' 'u\t0\t0\n'
    refused 'partition 0 is on line' 't\t0\t6\n'
    refused 'line 2: expected a topic' '{"topic":"t","partition":1}\n'
    refused 'line 2: the input ends in the middle' 't\t1\t1'
    assert_fails 1 'holds no positions' mq-offsets import g </dev/null
    assert_prints '1 1' positions_of g
}

@test "delete forgets one topic's positions, or the group" {
    echo x | mq-produce u
    mq-consume -g g t u >/dev/null
    mq-offsets delete g t
    assert_prints u bash -c 'mq-offsets show g | cut -f1'
    assert_fails 1 'no positions in topic t' mq-offsets delete g t
    mq-offsets delete g
    assert_prints '' mq-offsets list
}
