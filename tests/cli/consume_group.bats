#!/usr/bin/env bats
# mq-consume -g with one member: what it prints, and what it commits.
# shellcheck disable=SC2016 # commands for another shell

load helpers
load tools
load members

setup() {
    sandbox_enter
    start_broker
}

@test "-c twice gives the next records each time, and groups are independent" {
    seq 7 | mq-produce t
    assert_prints $'1\n2\n3' mq-consume -g g -c 3 t
    assert_prints $'4\n5\n6' mq-consume -g g -c 3 t
    mq-consume -g other t | cmp - <(seq 7)
    assert_prints 7 mq-consume -g g t
    assert_prints '' mq-consume -g g t
    assert_prints $'g\tEmpty\t0\t0\nother\tEmpty\t0\t0' mq-offsets list
}

@test "output that cannot be written is exit 1, and the position does not move" {
    seq 3 | mq-produce t
    run -1 bash -c 'mq-consume -g g t >/dev/full'
    assert_output --partial 'No space left'
    assert_prints 0 positions_of g
}

@test "what the reader took from the pipe is committed, and what it left comes again" {
    seq 100000 | mq-produce t
    mq-consume -g g t | { read -r && read -r && read -r -n 1; }
    assert_equal "${PIPESTATUS[0]}" 141
    assert_prints 2 positions_of g
    mq-consume -g g t | dd of=taken bs=300001 count=1 iflag=fullblock status=none
    assert_prints $((2 + $(wc -l <taken))) positions_of g
    assert_prints 1 bash -c 'mq-consume -g h t | head -1'
    seq $(($(positions_of h) + 1)) 100000 >rest
    mq-consume -g h t | cmp - rest
}

@test "a follower ends by SIGPIPE when its reader has gone, and leaves the group" {
    seq 2 | mq-produce t
    mq-consume -f -g g t | { read -r && read -r; }
    assert_equal "${PIPESTATUS[0]}" 141
    assert_prints $'g\tEmpty\t0\t0' mq-offsets list
}

@test "a file is flushed before the commit" {
    local how library=${MQ_TEST_BUILD:-$ROOT/build/plain}/tests/fault/preload/bad-flush.so
    seq 3 | mq-produce t
    for how in '' --exec=cat; do
        touch trigger
        run -1 bash -c "LD_PRELOAD=$library MQ_TEST_BAD_FLUSH=trigger mq-consume -g g $how t >out"
        assert_output --partial 'cannot flush standard output'
        assert_prints 0 positions_of g
    done
    mq-consume -g g t >out
    assert_prints 3 positions_of g
}

@test "it ends at the end that it saw at the start, though a writer goes on" {
    seq 100000 | mq-produce t
    mq-consume -g g t | { read -r && seq 5 | mq-produce t && cat; } | cmp - <(seq 2 100000)
    mq-consume -g g t | cmp - <(seq 5)
}

@test "SIGTERM commits what was delivered, though the reader is stuck, and leaves the group" {
    seq 200000 | mq-produce t
    open_pipe
    spawn mq-consume -f -g g t >pipe
    dd of=taken bs=500000 count=1 iflag=fullblock status=none <&"$PIPE"
    terminate "$PID"
    assert_prints "$(wc -l <taken)" positions_of g
    assert_prints $'g\tEmpty\t0' bash -c 'mq-offsets list | cut -f1-3'
    dd bs=2M count=1 status=none <&"$PIPE" >>taken
    cmp taken <(seq "$(wc -l <taken)")
}

@test "--start is committed at once, and counts only for a group with no position" {
    seq 3 | mq-produce t
    assert_prints '' mq-consume -g g --start end t
    echo 4 | mq-produce t
    assert_prints 4 mq-consume -g g --start 99 t
    assert_prints $'3\n4' mq-consume -g h --start 2 t
    assert_fails 1 'beyond the end' mq-consume -g i --start 99 t
}

@test "--start end skips nothing of a partition that was added between two runs" {
    echo old | mq-produce t
    echo old | mq-produce u
    assert_prints '' mq-consume -g g --start end t
    mq-topic alter t -p 2
    echo new | mq-produce -p 1 t
    assert_prints new mq-consume -g g --start end t u
}

@test "--commit never only looks, even while the group has a member" {
    seq 4 | mq-produce t
    assert_prints $'1\n2\n3\n4' mq-consume -g g --commit never t
    assert_prints '' mq-offsets list
    mq-offsets reset g t --to 2
    spawn mq-consume -g g --exec "$GATED" t >out
    wait_for test -e running
    assert_prints $'3\n4' mq-consume -g g --commit never t
    assert_prints 2 positions_of g
    touch go
    await "$PID"
}

@test "--commit before does not repeat what was left in a pipe" {
    seq 100000 | mq-produce t
    assert_prints $'1\n2' mq-consume -g g --commit before -c 2 t
    mq-consume -g g --commit before t | read -r
    local position
    position=$(positions_of g)
    ((position > 3 && position < 100000))
    mq-consume -g g --commit before t | cmp - <(seq $((position + 1)) 100000)
}

@test "records that a filter passes over are committed too" {
    seq 20 | mq-produce t
    assert_prints 5 mq-consume -g g --grep 5 -c 1 t
    assert_prints 5 positions_of g
    assert_prints 15 mq-consume -g g --grep 5 t
    assert_prints '' mq-consume -g h --grep x --exec false t
    assert_prints $'g\tEmpty\t0\t0\nh\tEmpty\t0\t0' mq-offsets list
}

@test "a record that cannot be printed stops the position just before it" {
    printf 'abcd\nabc\nabcd\n' | mq-produce t
    run -1 mq-consume -g g --value-type int32 t
    assert_prints 1 positions_of g
}

@test "a position that has expired is exit 3, unless gaps are skipped" {
    seq 0 49 | mq-produce t
    mq-consume -g g -c 10 t >/dev/null
    mq-topic alter t --set retention.ms=1
    wait_for prints $'t\t0\t50\t50' mq-offsets range t
    mq-topic alter t --unset retention.ms
    seq 50 99 | mq-produce t
    assert_fails 3 '40 records expired' mq-consume -g g t
    assert_prints 10 positions_of g
    mq-consume -g g --on-gap skip t 2>said | cmp - <(seq 50 99)
    assert_prints 1 grep -c '40 records expired' said
    assert_prints 100 positions_of g
}

@test "a follower reads partitions that are added, from their beginning" {
    echo old | mq-produce t
    spawn mq-consume -f -g g --start end t >out
    wait_for prints 1 positions_of g
    mq-topic alter t -p 2
    echo new | mq-produce -p 1 t
    wait_for prints '1 1' positions_of g
    assert_prints new cat out
}

@test "--exec gets bounded batches from one partition, described in its environment" {
    fill t 2 5
    mq-consume -g g --batch 3 t --exec \
        'echo $MQ_TOPIC $MQ_PARTITION $MQ_FIRST_OFFSET $MQ_LAST_OFFSET: $(cat)' | sort >out
    assert_prints $'t 0 0 2: 1 2 3\nt 0 3 4: 4 5\nt 1 0 2: 6 7 8\nt 1 3 4: 9 10' cat out
    assert_prints '5 5' positions_of g
    repeated x 40000000 | fold -w 99999 | mq-produce big
    assert_small mq-consume -g g --exec 'wc -c' big >sizes
    assert_prints '40000401 1' awk '{ n += $1; if ($1 > most) most = $1 } END { print n, most < 8.5e6 }' sizes
}

@test "records never reach the shell, and a command may ignore its input or print much" {
    printf '%s\n' '$(touch hit)' '"; touch hit; "' | mq-produce t
    seq 300000 | mq-produce t
    assert_prints 4000000 bash -c "mq-consume -g g --batch 200000 --exec 'head -c 2000000 /dev/zero' t | wc -c"
    mq-consume --exec cat t | cmp - <(mq-consume t)
    [[ ! -e hit ]]
}

@test "a command that fails is exit 75, and leaves the position at its batch" {
    seq 9 | mq-produce t
    assert_fails 75 'offsets 3 to 5: the command exited with status 65' \
        mq-consume -g g --batch 3 --exec '! grep -q 5 || exit 65' t
    assert_fails 75 'ended by signal 9' mq-consume -g g --exec 'kill -9 $$' t
    assert_prints 3 positions_of g
    assert_fails 75 'will not come again' mq-consume -g g --batch 3 --commit before --exec false t
    assert_prints 6 positions_of g
}

@test "a position in a topic that was deleted meanwhile is not committed for its successor" {
    local anew='mq-topic delete t && seq 11 20 | mq-produce t'
    seq 5 | mq-produce t
    assert_fails 1 'cannot commit' mq-consume -g g --exec "$anew" t
    mq-consume -g g t | cmp - <(seq 11 20)
    assert_fails 1 'group h' timeout "$WAIT_SECONDS" mq-consume -f -g h --into u --exec "$anew" t
    mq-consume -g h t | cmp - <(seq 11 20)
}

@test "SIGTERM lets the running command finish, and commits it" {
    seq 4 | mq-produce t
    spawn mq-consume -g g --batch 2 --exec "$GATED" t >out
    wait_for test -e running
    kill -TERM "$PID"
    touch go
    assert_ends 143 "$PID"
    assert_prints $'1\n2' cat out
    assert_prints 2 positions_of g
}

@test "under nohup, a hang-up spares the command too" {
    seq 2 | mq-produce t
    nohup mq-consume -g g --exec 'kill -HUP $$ $PPID; cat' t >out
    assert_prints $'1\n2' cat out
}

@test "--dead-letter sets aside just the records that the command rejects" {
    { seq 20 && echo bad && seq 21 30 && echo bad; } | mq-produce -k key -H h=v t
    mq-consume -g g --dead-letter dead t --exec 'cat >batch; ! grep -q bad batch || exit 65; cat batch' |
        cmp - <(seq 30)
    assert_prints $'key bad h=v,mq.origin=t/0/20\nkey bad h=v,mq.origin=t/0/31' \
        mq-consume dead --format '%k %s %h\n'
    assert_prints 32 positions_of g
    assert_fails 75 'status 1' mq-consume -g h --dead-letter dead --exec false t
}

@test "options that do not go together are usage errors" {
    assert_fails 2 'mq-offsets reset' mq-consume -g g --from 1 t
    assert_fails 2 'mq-offsets reset' mq-consume -g g --tail 1 t
    assert_fails 2 '--commit needs --group' mq-consume --commit before t
    assert_fails 2 '--dead-letter needs --exec' mq-consume -g g --dead-letter d t
    assert_fails 2 'would discard' mq-consume -g g --exec '' t
    assert_fails 2 'feed itself' mq-consume -g g --into t t
    assert_fails 2 "group's name" mq-consume -g '' t
    assert_fails 1 'there is no topic t' mq-consume -g g t
    assert_prints '' mq-offsets list
}
