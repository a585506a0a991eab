#!/usr/bin/env bats
# mq-consume --output: each record once in a file, whatever crashes.

load helpers
load tools
load members

setup() {
    sandbox_enter
    start_broker
    mkdir logs
}

write() {
    mq-consume -g "${GROUP:-g}" --output logs/out "$@" t
}

# crash_at BYTES [OPTION]...: runs the writer, and has the kernel kill it when the file is that long.
crash_at() {
    local code=0
    prlimit --core=0 --fsize="$1" mq-consume -g "${GROUP:-g}" --output logs/out "${@:2}" t || code=$?
    assert_equal "$code" $((128 + $(kill -l XFSZ)))
} 2>/dev/null

# rotate DIRECTIVE...
rotate() {
    printf '%s\n' "$PWD/logs/out {" 'rotate 99' "$@" '}' >rotate.conf
    chmod 644 rotate.conf
    chmod 755 logs
    PATH=$PATH:/usr/sbin logrotate --force --state rotate.state rotate.conf
}

# What the file and its rotations hold, oldest first.
everything() {
    find logs -name 'out*' | sort -t . -k 2,2nr | xargs zcat -f
}

@test "it appends what is new, after whatever the file held" {
    echo before >logs/out
    seq 3 | mq-produce t
    assert_prints '' write -c 2
    write
    write
    assert_prints $'before\n1\n2\n3' cat logs/out
    assert_prints 3 positions_of g
}

@test "a crash at any byte of an append from several partitions is made good" {
    fill t 3 4
    local size
    for size in {0..26}; do
        rm -f logs/out
        GROUP=g$size crash_at "$size"
        GROUP=g$size write
        sort -n logs/out | cmp - <(seq 12)
    done
}

@test "so is a crash after the write, and one in the recovery" {
    seq 1000 1009 | mq-produce t
    crash_at 6
    crash_at 7
    crash_at 12
    seq 1000 1009 | tail -c +13 >>logs/out
    write
    cmp logs/out <(seq 1000 1009)
    assert_prints 10 positions_of g
}

@test "recovery finds a rotated copy, however it was made and however much it had" {
    seq 1000 1009 | mq-produce t
    local way first size count=0
    for way in create nocreate copytruncate 'create compress' 'copytruncate compress'; do
        for first in 0 2; do
            for size in 0 12 15; do
                GROUP=g$((++count))
                rm -f logs/*
                write -c "$first"
                crash_at $((first * 5 + size))
                # shellcheck disable=SC2086 # a list of words
                rotate $way
                ((size != 12)) || { touch logs/out && rotate "${way% *}" "${way#* }"; }
                write
                everything | cmp - <(seq 1000 1009) || fail "$way, $first, $size"
                [[ $way == *compress ]] || assert_prints '' awk '!/^10..$/' logs/*
            done
        done
    done
}

@test "a record that is torn in a gzipped file survives a crash in its completion" {
    echo abcdefgh | mq-produce t
    crash_at 2
    rotate create compress
    crash_at 3
    rotate create compress
    write
    assert_prints abcdefgh everything
}

@test "earlier rotations and other files with the same lines are not taken for the append" {
    printf 'tick\ntick\n' | mq-produce t
    write -c 1
    rotate copytruncate
    crash_at 0
    echo tick >logs/other
    rotate copytruncate
    write
    assert_prints $'tick\ntick' everything
}

@test "where it cannot tell, it exits 3 and changes nothing" {
    seq 1000 1009 | mq-produce t
    write -c 2
    crash_at 17
    cp -p logs/out kept
    assert_fails 3 'do not print as they did' write --json
    assert_fails 1 'in the middle of an append' mq-consume -g g t
    echo foreign >>logs/out
    assert_fails 3 'something else has been written' write
    cmp logs/out <(cat kept && echo foreign)
    : >logs/out
    assert_fails 3 'offsets 2 to 9): neither that file nor a copy' write
    assert_prints 2 positions_of g
    mq-offsets reset g t --to 8
    write
    assert_prints $'1008\n1009' cat logs/out
}

@test "a group has one writer, and no other members" {
    echo 1 | mq-produce t
    spawn mq-consume -f -g g --output logs/out t
    wait_for mq-offsets check g
    assert_fails 75 'another process is writing' write
    assert_fails 75 'has a writer already' mq-consume -g g --output logs/second t
    assert_fails 1 'one of them has --output' mq-consume -g g t
    assert_fails 1 'not a regular file' mq-consume -g h --output /dev/null t
    echo 2 | mq-produce t
    wait_for prints $'1\n2' cat logs/out
}

@test "another host is refused until the group is reset" {
    unshare --user --map-root-user --uts true || skip "there are no user namespaces"
    echo 1 | mq-produce t
    unshare --user --map-root-user --uts \
        sh -c 'echo elsewhere >/proc/sys/kernel/hostname || hostname elsewhere; mq-consume -g g --output there t'
    assert_fails 1 'writes its file on host elsewhere' write
    echo 2 | mq-produce t
    mq-offsets reset g t --shift 0
    write
    assert_prints 2 cat logs/out
}

# Waits for a few milliseconds, so that kills land on every step.
dither() {
    read -r -t "0.0$((RANDOM % 5))$((RANDOM % 9 + 1))" <>"$SANDBOX/never" || true
}

@test "killed again and again, with the broker too, and rotated, the file is exact" {
    mq-topic create t
    start_trickle t
    local turn
    for turn in {1..60}; do
        spawn mq-consume -f -g g --output logs/out t 2>>said
        wait_for test -e logs/out
        ((turn % 10 != 1)) || wait_for test -s logs/out # else a slow machine would never get to write
        dither
        ((turn % 20 != 7)) || { kill_broker && restart_broker && dither; }
        ((turn % 10 != 3)) || { mv logs/out "logs/out.$((100 - turn))" && : >>logs/out && dither; }
        kill_and_reap "$PID"
        ((turn % 10 != 8)) || { mv logs/out "logs/out.$((100 - turn))" && gzip "logs/out.$((100 - turn))"; }
    done
    stop_trickle
    write
    everything | cmp - <(seq "$(<last)")
}
