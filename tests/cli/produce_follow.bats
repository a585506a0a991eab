#!/usr/bin/env bats
# mq-produce --follow, with no saved position.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
    mq-topic create t
}

# follow ARGUMENT...: its warnings go to ./said.
follow() {
    spawn mq-produce --follow t "$@" 2>said
}

# arrives LINE...: waits until the topic holds just those.
arrives() {
    wait_for prints "$(printf '%s\n' "$@")" mq-consume t
}

@test "a line that is written in two goes is one record" {
    printf 'a\nhel' >app.log
    follow app.log
    arrives a
    printf 'lo\n' >>app.log
    arrives a hello
    kill "$PID"
    assert_ends 143 "$PID"
    assert_prints '' cat said
}

@test "lines that the writer appends to the renamed file arrive too, even once it is deleted" {
    exec {old}>>app.log
    echo 1 >&"$old"
    follow app.log
    arrives 1
    mv app.log app.log.1
    echo 2 >app.log
    arrives 1 2
    echo 3 >&"$old"
    arrives 1 2 3
    gzip app.log.1
    echo 4 >&"$old"
    echo 5 >>app.log
    arrives 1 2 3 4 5
    assert_prints '' cat said
}

@test "a rotated file's last line needs no newline, and keeps its place" {
    printf '1\n2' >app.log
    follow app.log
    arrives 1
    mv app.log app.log.old
    echo 3 >app.log
    arrives 1 2 3
}

@test "a compressor that does not keep the file's time brings nothing in again" {
    echo 1 >app.log
    follow app.log
    arrives 1
    mv app.log app.log.1
    echo 2 >app.log
    arrives 1 2
    gzip -c app.log.1 >app.log.1.gz
    rm app.log.1
    echo 3 >>app.log
    arrives 1 2 3
    cp app.log app.log.1
    : >app.log
    echo 4 >>app.log
    arrives 1 2 3 4
    mv app.log.1.gz app.log.3.gz
    kill -STOP "$PID"
    gzip -c app.log.1 >app.log.2.gz
    rm app.log.1
    kill -CONT "$PID"
    echo 5 >>app.log
    arrives 1 2 3 4 5
}

@test "nor does a gzipped copy in another directory, or under a name of its own" {
    mkdir old
    echo 1 >app.log
    spawn mq-produce --follow --resume web t 'old/*' app.log 2>said
    arrives 1
    next=1
    for name in old/app.log.1 old/app-1.log; do
        kill -STOP "$PID"
        echo $((++next)) >>app.log
        mv app.log "$name"
        gzip "$name"
        echo $((++next)) >app.log
        kill -CONT "$PID"
        wait_for prints "$(seq "$next")" mq-consume t
    done
    touch old/new
    echo 6 >>app.log
    arrives {1..6}
    kill "$PID"
    assert_ends 143 "$PID"
    mq-produce --resume web t 'old/*' app.log
    arrives {1..6}
    [[ ! -s said ]]
}

@test "generations that may have come and gone unseen are reported" {
    echo 1 >app.log
    follow app.log
    arrives 1
    kill -STOP "$PID"
    for i in 2 3 4; do
        mv app.log app.log.1
        echo "$i" >app.log
    done
    kill -CONT "$PID"
    arrives 1 3 4
    assert_prints 1 grep -c 'app.log was rotated several times unseen.* are lost' said
}

@test "copytruncate is noticed by content when the file has regrown past the old position" {
    seq 3 >app.log
    follow app.log
    arrives 1 2 3
    kill -STOP "$PID"
    echo 4 >>app.log
    cp app.log app.log.1
    seq 5 20 >app.log
    kill -CONT "$PID"
    arrives {1..20}
    assert_prints '' cat said
}

@test "lines read between the copy and the truncation do not bring the copy in again" {
    seq 3 >app.log
    follow app.log
    arrives 1 2 3
    cp app.log app.log.1
    echo 4 >>app.log
    arrives 1 2 3 4
    echo five >app.log
    arrives 1 2 3 4 five
    assert_prints '' cat said
}

@test "a hole of NUL bytes after copytruncate is skipped, with one warning" {
    exec {writer}>app.log
    seq 3000 >&"$writer"
    follow app.log
    arrives {1..3000}
    cp app.log app.log.1
    : >app.log
    echo 3001 >&"$writer"
    arrives {1..3001}
    echo 3002 >&"$writer"
    arrives {1..3002}
    mq-consume t | cmp - <(seq 3002)
    assert_prints 1 grep -c '' said
    grep -q 'app.log: skipped a hole of 13893 NUL bytes' said
}

@test "a truncation with no copy is reported" {
    seq 3 >app.log
    follow app.log
    arrives 1 2 3
    echo new >app.log
    arrives 1 2 3 new
    grep -q 'app.log was truncated.* byte 6: any lines after that are lost' said
}

@test "a quoted glob takes in new files and directories, and a header names each line's file" {
    mkdir a
    echo 1 >a/x.log
    echo old >a/x.log.1
    follow '*/*.log'
    arrives 1
    mkdir b
    echo no >b/y.txt
    echo 2 >b/y.log
    arrives 1 2
    mv a/x.log a/x.log.2
    echo 3 >>a/x.log.2
    arrives 1 2 3
    assert_prints "$(printf "mq.file=$PWD/%s.log\n" a/x b/y a/x)" mq-consume t --format '%h\n'
}

@test "a file that does not exist yet is waited for, and a lone file gets no header" {
    follow app.log
    wait_for grep -q 'there is no app.log yet' said
    echo 1 >app.log
    arrives 1
    assert_prints '[]' jq -c .headers <(mq-consume t --json)
}

@test "a link is followed to its target, through that one's rotation" {
    mkdir real
    echo 1 >real/0.log
    ln -s real/0.log app.log
    follow app.log
    arrives 1
    kill -STOP "$PID"
    echo 2 >>real/0.log
    mv real/0.log real/0.log.20270102-101500
    echo 3 >real/0.log
    mv real/0.log real/0.log.20270102-111500
    echo 4 >real/0.log
    kill -CONT "$PID"
    arrives 1 2 3 4
}

@test "--start end begins after the last whole line" {
    printf 'old\nhel' >app.log
    mq-topic delete t
    follow --start end app.log
    wait_for mq-topic describe t # it has found the files by then
    echo lo >>app.log
    arrives hello
}

@test "--multiline sends the last record once no more lines come, from a file or a pipe" {
    printf 'A\n b\nB\n c\n d' >app.log
    follow --multiline '^[A-Z]' --multiline-timeout 50ms app.log
    wait_for prints $'A\n b|B\n c|' mq-consume t -D '|'
    open_pipe
    spawn mq-produce --follow --multiline '^[A-Z]' --multiline-timeout 50ms u <pipe
    printf 'C\n e\n' >&"$PIPE"
    wait_for prints $'C\n e|' mq-consume u -D '|'
}

@test "a line over the limit is split, and the next one follows" {
    mq-topic alter t --set max.message.bytes=2000
    { repeated x 5000 && printf '\nafter\n'; } >app.log
    follow app.log
    wait_for prints after mq-consume t --tail 1
    assert_prints 'mq.part=1+ mq.part=2+ mq.part=3 ' mq-consume t --format '%h ' -c 3
    assert_prints "$(repeated x 5000)after" mq-consume t --format %s
}

@test "it outlasts an outage and a rotation during it, and says so once" {
    echo 1 >app.log
    follow --timeout 100ms app.log
    arrives 1
    kill_broker
    echo 2 >>app.log
    wait_for grep -q 'waiting for the cluster' said
    echo 3 >>app.log
    mv app.log app.log.1
    echo 4 >app.log
    restart_broker
    arrives 1 2 3 4
    assert_prints 1 grep -c 'waiting for the cluster' said
}

@test "after a signal, an outage is borne only until the timeout" {
    echo 1 >app.log
    follow --timeout 100ms app.log
    arrives 1
    kill_broker
    echo 2 >>app.log
    wait_for grep -q 'waiting for the cluster' said
    kill "$PID"
    assert_ends 75 "$PID"
}

@test "writes to other files do not wake it" {
    echo 1 | tee other >app.log
    follow app.log
    arrives 1
    before=$(awk '/^voluntary/ {print $2}' "/proc/$PID/status")
    for i in {1..100}; do
        /bin/echo "$i" >>other
    done
    (($(awk '/^voluntary/ {print $2}' "/proc/$PID/status") - before < 30))
}

@test "options that do not go together are usage errors" {
    touch app.log
    mkfifo fifo
    assert_fails 2 'cannot go back in a pipe' mq-produce --resume n t
    assert_fails 2 'needs --resume' mq-produce --takeover t app.log
    assert_fails 2 'needs --resume' mq-produce --cursor-field c t
    assert_fails 2 'reads standard input' mq-produce --resume n --cursor-field c t app.log
    assert_fails 2 '--start needs' mq-produce --start end t app.log
    assert_fails 2 --atomic mq-produce --atomic --follow t app.log
    assert_fails 2 --whole mq-produce --whole --follow t app.log
    assert_fails 2 '--acks all' mq-produce --acks 1 --resume n t app.log
    assert_fails 2 'printable' mq-produce --resume $'a\nb' t app.log
    assert_fails 2 'not a regular file' mq-produce --follow t fifo
    assert_fails 1 'cannot read .: Is a directory' mq-produce --follow t .
}
