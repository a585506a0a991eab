#!/usr/bin/env bats
# mq-brokerd as a daemon: starting, stopping, options and limits.

load helpers
load tools
load broker

@test "it says nothing while all is well, and SIGINT stops it too" {
    start_broker
    seq 3 | mq-produce t
    kill -HUP "$BROKER_PID"
    assert_prints "$(seq 3)" mq-consume t
    kill -INT "$BROKER_PID"
    await_broker
    assert_prints '' cat broker.log
}

@test "a second broker is kept out of the directory, and off the port" {
    start_broker
    seq 3 | mq-produce t
    assert_fails 75 broker brokerd
    assert_fails 1 'cannot listen' brokerd --dir other --listen "$MQ_BROKER"
    assert [ ! -e other ]
    assert_prints "$(seq 3)" mq-consume t
}

@test "it refuses to listen beyond loopback" {
    assert_fails 2 --insecure brokerd --listen 0.0.0.0:0
    assert_fails 2 --insecure brokerd --listen '[::]:0'
    assert [ ! -e broker ]
}

@test "by default its data is under the user's home, and private" {
    umask 0
    local place
    for place in "$HOME/.local/share" "$PWD/xdg"; do
        spawn mq-brokerd --listen 127.0.0.1:0 --ready-fd 1 >"ready.${place##*/}"
        wait_for test -s "ready.${place##*/}"
        echo secret | mq-produce -b "$(<"ready.${place##*/}")" t
        kill "$PID"
        assert_ends 0 "$PID"
        assert_prints 700 stat -c %a "$place/mq"
        assert_prints '' find "$place/mq" -perm /077
        assert_prints secret mq-consume --dir "$place/mq" t
        export XDG_DATA_HOME=$PWD/xdg
    done
    assert_fails 2 --dir env -u HOME -u XDG_DATA_HOME mq-brokerd --listen 127.0.0.1:0
}

@test "--ready-fd gets the address and is closed" {
    mkfifo ready
    spawn bash -c 'exec mq-brokerd --dir data --listen 127.0.0.1:0 --ready-fd 7 7>ready'
    run -0 timeout "$WAIT_SECONDS" cat ready
    assert_output --regexp '^127\.0\.0\.1:[1-9][0-9]*$'
    mq-topic list -b "$output"
}

@test "--config takes options and settings as Windows saves them, and --set overrides it" {
    printf '\xef\xbb\xbf# mine\r\n\r\nRack = left\r\nNUM.PARTITIONS=3\r\nlog.retention.hours = 2\r\n' >conf
    start_broker --config conf --set log.retention.ms=5000000
    mq-topic create t
    assert_prints $'t\t3\t1' mq-topic list
    mq-topic config t | grep -q $'^retention.ms\t5000000\t'
    probe 'metadata 12' | grep -q ' rack=left '
}

@test "a bad option or setting is exit 2, is named, and makes no directory" {
    printf 'rack = a\nnum.partitons = 3\n' >conf
    assert_fails 2 num.partitons brokerd --config conf
    assert_fails 2 nosuch brokerd --set nosuch=1
    assert_fails 2 num.partitions brokerd --set num.partitions=0
    assert_fails 2 --set brokerd --set num.partitions
    assert_fails 2 --nosuch brokerd --nosuch
    assert_fails 2 extra brokerd extra
    assert_fails 2 99999 brokerd --listen 127.0.0.1:99999
    assert_fails 2 --id brokerd --id -5
    assert_fails 2 --ready-fd brokerd --ready-fd 99
    assert_fails 2 directory brokerd --dir ''
    assert [ ! -e broker ]
    assert_fails 1 conf brokerd --dir conf
}

@test "a stop under load loses nothing that was acknowledged, and stores nothing else" {
    start_broker
    mq-topic create t
    spawn mq-produce --timeout 1s --batch-size 4K t < <(seq 100000000) 2>said
    wait_for mq-consume --from 5000 -c 1 t
    stop_broker
    assert_ends 75 "$PID"
    start_broker
    local acknowledged
    acknowledged=$(grep -oE '[0-9]+ of [0-9]+' said | cut -d ' ' -f1)
    ((acknowledged >= 5000))
    mq-consume t | cmp - <(seq "$acknowledged")
}

@test "clients are told the address of --advertise, with the broker's own port unless it has one" {
    start_broker --advertise localhost
    mq-replicate brokers | grep -qF "localhost:${BROKER_PORTS[broker]}"
    seq 3 | mq-produce t
    stop_broker
    local elsewhere
    elsewhere=127.0.0.1:$(free_port)
    start_broker --advertise "$elsewhere"
    kcat -L -b "127.0.0.1:${BROKER_PORTS[broker]}" | grep -qF "at $elsewhere"
    assert_fails 2 '--advertise' brokerd --advertise host:port
}

@test "thousands of partitions need no more than 256 descriptors" {
    limited -n 256
    start_broker
    mq-topic create t -p 2000
    seq 4000 | mq-produce --partitioner round-robin t
    kill_broker
    start_broker
    mq-consume t | sort -n | cmp - <(seq 4000)
    assert_prints '' cat broker.log
}

@test "clients cannot use up the descriptors that the store needs" {
    (ulimit -n 64 && assert_fails 1 'limit on open files is 64' brokerd)
    limited -n 96
    start_broker
    mq-topic create t -p 100
    open_pipe
    spawn mq-produce --partitioner round-robin t <pipe {PIPE}>&-
    echo 0 >&"$PIPE"
    wait_for prints 0 mq-consume t
    local held=() fd
    for _ in {1..150}; do
        exec {fd}<>"/dev/tcp/127.0.0.1/${MQ_BROKER##*:}"
        held+=("$fd")
    done
    assert_prints closed probe 'metadata 12'
    assert_logged 'raise the limit on open files'
    seq 1000 >&"$PIPE"
    exec {PIPE}>&-
    assert_ends 0 "$PID"
    for fd in "${held[@]}"; do
        exec {fd}>&-
    done
    mq-consume t | sort -n | cmp - <(seq 0 1000)
    assert_prints '' cat broker.log
}

@test "a coordinator's store that is old, lost or damaged changes nothing until --recover" {
    start_broker
    seq 3 | mq-produce early
    stop_broker
    cp -a broker/coord backup
    start_broker
    mq-topic create late -p 2 --set retention.ms=-1
    seq 3 | mq-produce -p 1 late
    local harm
    for harm in 'cp backup/state broker/coord' 'rm -r broker/coord' 'overwrite broker/coord/state 20 XXXX'; do
        stop_broker
        $harm
        run brokerd
        ((status == 1 || status == 3))
        assert_output --partial --recover
        [[ $harm != overwrite* ]] || mv broker/coord damaged
        start_broker --recover
        stop_broker
        start_broker
        assert_prints "$(seq 3 && seq 3)" mq-consume early late
        mq-topic config late | grep -q $'^retention.ms\t-1\t'
    done
    echo 4 | mq-produce early
    assert_prints "$(seq 4)" mq-consume early
}
