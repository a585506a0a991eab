#!/usr/bin/env bats
# mq-consume: which records it prints, and how.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
}

# stamped TOPIC PARTITION:SECONDS...: a record for each, whose value is its time.
stamped() {
    local each
    for each in "${@:2}"; do
        printf '{"partition":%d,"timestamp":%d000,"value":%d}\n' "${each%:*}" "${each#*:}" "${each#*:}"
    done | mq-produce --json "$1"
}

sorted() {
    mq-consume "$@" | sort -n | xargs
}

@test "a missing topic is exit 1 and is not created, and an empty one is exit 0" {
    echo a | mq-produce t
    assert_fails 1 'there is no topic nosuch' mq-consume t nosuch
    assert_prints $'t\t1\t1' mq-topic list
    mq-topic create empty -p 3
    assert_prints '' mq-consume empty
}

@test "it reads several topics once each, past empty partitions" {
    mq-topic create a -p 3
    echo 1 | mq-produce -p 1 a
    echo 2 | mq-produce b
    assert_prints '1 2' sorted a b a
}

@test "--from, --to, -c and -p select by offset, also inside a batch" {
    mq-topic create t -p 2
    seq 0 9 | mq-produce -p 0 t
    seq 10 19 | mq-produce -p 1 t
    assert_prints '3 4 13 14' sorted t --from 3 --to 5
    assert_prints '18 19' sorted t -p 1 --from 8
    assert_prints '0 1 2' sorted t -p 0 -c 3
    assert_prints '' sorted t --from end
    assert_prints '' sorted t --from 10
    assert_prints '' sorted t -c 0
    assert_fails 1 'no partition 2' mq-consume t -p 2
}

@test "an offset beyond the end is an error" {
    seq 3 | mq-produce t
    assert_fails 1 'offset 4 is beyond the end' mq-consume t --from 4
    assert_fails 1 'offset 4 is beyond the end' mq-consume t --to 4
}

@test "an instant is the same however it is written, and --to leaves it out" {
    stamped t 0:1704067199 0:1704067200 0:1704067201
    for time in 2024-01-01T05:30:00+05:30 2024-01-01T00:00:00Z @1704067200 2024-01-01; do
        assert_prints '1704067200 1704067201' sorted t --from $time
        assert_prints 1704067199 sorted t --to $time
    done
    TZ=EST5 assert_prints '1704067200 1704067201' sorted t --from '2023-12-31 19:00'
}

@test "times can be relative, and one after the last record is the end" {
    stamped t 0:1
    echo 2 | mq-produce t
    assert_prints 2 sorted t --from -2h
    assert_prints 1 sorted t --to yesterday
    assert_prints '' sorted t --from 2999-01-01
    assert_prints '1 2' sorted t --to 2999-01-01
}

@test "--tail is the topic's last records, whichever partitions they are in" {
    mq-topic create t -p 3
    stamped t 0:1 1:2 0:3 2:4 2:5 2:6 2:7 1:8 2:9
    assert_prints '5 6 7 8 9' sorted t --tail 5
    assert_prints '2 8' sorted t --tail 5 -p 1
    assert_prints '3 4' sorted t --tail 2 --to @5
    assert_prints '' sorted t --tail 0
    assert_prints "$(seq -s ' ' 9)" sorted t --tail 100
}

@test "--grep and -k filter, and -c counts what passes" {
    printf 'a:sshd[12]\nb:cron\na:x\0sshd[3]\n:sshd\nsshd[4]\n' | mq-produce -K: t
    assert_prints '0 2 4 ' mq-consume t --grep 'sshd\[[0-9]+]$' --format '%o '
    assert_prints '1 3 ' mq-consume t --grep 'cron|d$' --format '%o '
    assert_prints '0 2 ' mq-consume t -k a --format '%o '
    assert_prints '3 ' mq-consume t -k '' --format '%o '
    assert_prints '0 2 3 ' mq-consume t --grep sshd -c 3 --format '%o '
}

@test "filters see typed keys and values as they are printed" {
    printf '1 10\n2 25\n2 31\n' | mq-produce -K ' ' --key-type int64 --value-type int32 t
    assert_prints 25 mq-consume t --key-type int64 --value-type int32 -k 2 --grep '5$'
}

@test "-0, -D, -K and --format shape the output" {
    echo '{"key":"k","value":"vv","timestamp":7,"headers":{"a":"1","b":null}}' | mq-produce --json t
    mq-consume t -0 | cmp - <(printf 'vv\0')
    assert_prints $'k\tvv%s' mq-consume t -K '\t' -D %s
    mq-consume t --format '%t %p %o %T %k %K %s %S %h %%\x41\\%R\n' |
        cmp - <(printf 't 0 0 7 k 1 vv 2 a=1,b=NULL %%A\\\0\0\0\2\n')
}

@test "a record that is not of its type is named, after those before it" {
    printf 'ab\nabc\n' | mq-produce t
    run -1 mq-consume t --value-type int16
    assert_line --index 0 24930
    assert_line --index 1 --partial 'offset 1: the value: it has 3 bytes'
}

@test "on a terminal, control bytes are shown escaped" {
    printf '\e[2J:\a\té\xff\xc2\x9b\n' | mq-produce -K: -H $'h=\e' t
    assert_prints $'\\x1b[2J \\x07\té\\xff\\xc2\\x9b h=\\x1b' on_terminal "mq-consume t --format '%k %s %h\n'"
    assert_prints $'\\x07\té\\xff\\xc2\\x9b' on_terminal 'mq-consume t'
}

@test "large records keep their place among small ones, in a file and in a pipe" {
    { echo a && seq -s ' ' 100000 && seq -s , 50000 && echo b; } >lines
    mq-produce -k key t lines
    mq-consume t >got
    cmp got lines
    mq-consume t -K : >got
    sed 's/^/key:/' lines | cmp - got
    mq-consume t | cmp - lines
}

@test "output that cannot be written is exit 1" {
    seq 3 | mq-produce t
    assert_fails 1 'No space left' bash -c 'mq-consume t >/dev/full'
    seq -s ' ' 100000 | mq-produce large
    assert_fails 1 'No space left' bash -c 'mq-consume large --format %s >/dev/full'
}

@test "a closed standard output is exit 1, and a closed standard error does no harm" {
    seq 3 | mq-produce t
    assert_fails 1 'Bad file descriptor' bash -c 'mq-consume t >&-'
    assert_fails 1 'Bad file descriptor' bash -c 'mq-produce t <&-'
    assert_prints $'1\n2\n3' bash -c 'mq-consume t <&- 2>&-'
}

@test "it ends at the end that it saw at the start, however slow its reader is" {
    seq 2000000 | mq-produce t
    mq-consume t --timeout 2s | {
        read -r first
        seq 5 | mq-produce t
        echo "$first"
        cat
    } | cmp - <(seq 2000000)
}

@test "records that have expired are exit 3, unless gaps are skipped" {
    mq-topic create t --set retention.ms=1
    seq 0 49 | mq-produce t
    wait_for prints $'t\t0\t50\t50' mq-offsets range t
    mq-topic alter t --unset retention.ms
    seq 50 99 | mq-produce t
    for how in "--broker=$MQ_BROKER" --dir=broker; do
        [[ $how == --broker* ]] || stop_broker
        assert_fails 3 '40 records expired' mq-consume "$how" t --from 10
        mq-consume "$how" t --from 10 --on-gap skip 2>said | cmp - <(seq 50 99)
        grep -q '40 records expired' said
        mq-consume "$how" t | cmp - <(seq 50 99)
    done
}

@test "a batch that fails its checksum is exit 3, after what came before it" {
    echo good | mq-produce t
    echo spoiled | mq-produce t
    meddle flip 1
    run -3 mq-consume -b "$MEDDLER" t
    assert_line --index 0 good
    assert_line --index 1 --partial 'offset 1: a batch does not match its checksum'
}

@test "lost connections and partial batches lose and repeat nothing" {
    seq 1000000 | mq-produce --batch-size 100K t
    for fault in 'cut 2' 'shorten 1'; do
        # shellcheck disable=SC2086 # two words
        meddle $fault
        mq-consume -b "$MEDDLER" t | cmp - <(seq 1000000)
        assert_meddled
    done
}

@test "--dir gives what the broker gives, after a clean stop and after kill -9" {
    mq-topic create t -p 2
    stamped t 0:1 1:2 0:3 1:4
    seq 300000 | mq-produce -z zstd t
    local selections=('' '--from 1 --to 3' '--from @2 --to @4' '--tail 1000 -p 1' '--grep 777')
    for i in "${!selections[@]}"; do
        # shellcheck disable=SC2086 # a list of words
        mq-consume t --json ${selections[i]} | sort >"expected$i"
    done
    for ending in kill_broker stop_broker; do
        $ending
        for i in "${!selections[@]}"; do
            # shellcheck disable=SC2086 # a list of words
            mq-consume --dir broker t --json ${selections[i]} | sort | cmp - "expected$i"
        done
        restart_broker
    done
    assert_fails 1 'holds no topic nosuch' mq-consume --dir broker nosuch
    assert_fails 1 'not an mq data directory' mq-consume --dir "$HOME" t
}

@test "damage on disk is exit 3 after what came before it, and --dir can read past it" {
    for word in before damaged after; do
        echo $word | mq-produce t
    done
    stop_broker
    sed -i s/damaged/DAMAGED/ broker/t-0/*.log
    run -3 mq-consume --dir broker t
    assert_line --index 0 before
    assert_prints $'before\nafter' mq-consume --dir broker t --on-gap skip
    restart_broker
    run -3 mq-consume t
    assert_line --index 0 before
    refute_output --partial DAMAGED
}
