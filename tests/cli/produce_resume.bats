#!/usr/bin/env bats
# mq-produce --resume, and mq-offsets sources.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
}

# ship [ARGUMENT]...: one run, which must succeed in silence.
ship() {
    run -0 mq-produce --resume web t "${@:-app.log}"
    assert_output ''
}

assert_shipped() {
    assert_prints "$(printf '%s\n' "$@")" mq-consume t
}

arrives() {
    wait_for prints "$(printf '%s\n' "$@")" mq-consume t
}

# Skips the test where a user may not have a host name of their own.
need_hosts() {
    unshare --map-root-user --uts true || skip 'no user namespaces here'
}

# on_host NAME COMMAND...
on_host() {
    # shellcheck disable=SC2016 # for the inner shell
    unshare --map-root-user --uts sh -c 'hostname "$0" && exec "$@"' "$@"
}

position_of() {
    mq-offsets sources t "$1" | cut -f4
}

@test "each run ships what is new, keyed by the name, and leaves an unfinished line" {
    printf '1\n2\nhel' >app.log
    ship
    ship
    assert_shipped 1 2
    printf 'lo\n' >>app.log
    ship
    assert_prints $'web 1\nweb 2\nweb hello' mq-consume t -K ' '
    assert_regex "$(mq-offsets sources t)" "^web	$(uname -n)	$PWD/app.log	10	[0-9-]{10}T[0-9:]{8}Z$"
    # shellcheck disable=SC2016 # for awk
    assert_prints compact awk '$1 == "cleanup.policy" {print $2}' <(mq-topic config __mq_sources)
}

@test "what was written before a rotation is found, under each of its names" {
    next=1
    echo 1 >app.log
    ship
    for name in app.log.1 app.log-20270102 app-2027-01-02.log app.log.old elsewhere; do
        echo $((++next)) >>app.log
        mv app.log "$name"
        echo $((++next)) >app.log
        ship
    done
    assert_shipped {1..11}
}

@test "it is found when it has been gzipped, and rotated several times, in order" {
    printf '%s\n' "$PWD/app.log {" rotate\ 20 compress create '}' >rotation
    echo 1 >app.log
    ship
    for i in {2..13}; do
        echo "$i" >>app.log
        logrotate --force --state state rotation
    done
    echo 14 >>app.log
    ship
    ship
    assert_shipped {1..14}
}

@test "copytruncate between runs is noticed by content, with the copy gzipped or not" {
    seq 3 >app.log
    ship
    echo 4 >>app.log
    cp app.log app.log.1
    seq 5 20 >app.log
    ship
    echo 21 >>app.log
    mv app.log.1 app.log.2
    gzip -c app.log >app.log.1.gz
    seq 22 60 >app.log
    ship
    assert_shipped {1..60}
}

@test "a file that is being gzipped or copied is not shipped beside its original" {
    seq 50000 >app.log
    ship
    seq 50001 60000 >>app.log
    mv app.log app.log.1
    gzip -c app.log.1 >whole
    head -c 30000 whole >app.log.1.gz
    seq 60001 60100 >app.log
    head -c 100 app.log >app.log-20270102
    ship
    mv whole app.log.1.gz
    rm app.log.1
    cp app.log app.log-20270102
    ship
    rm app.log
    echo 60101 >app.log
    mq-produce --resume web t app.log || true
    mq-consume t | cmp - <(seq 60101)
}

@test "a copy is still known after its directory is restored with new inodes and times" {
    echo 1 >app.log
    ship
    cp app.log app.log.1
    ship
    echo 2 >app.log
    ship
    for name in app.log.1 app.log; do
        cp "$name" restored
        mv restored "$name"
    done
    ship
    assert_shipped 1 2
}

@test "a glob passes over archives that cannot be unpacked" {
    echo 1 >app.log
    printf '\xfd7zXZ\0\n' >app.log.1.xz
    ship 'app.log*'
    assert_shipped 1
}

@test "a shipped copy is known again when it is gzipped with another time, as logrotate does" {
    seq 3 >app.log
    ship
    cp app.log app.log.1
    ship
    echo 4 >app.log
    ship
    gzip app.log.1
    touch -d '1 minute ago' app.log.1.gz
    ship
    assert_shipped {1..4}
}

@test "files that open alike stay distinct" {
    seq -f 'banner %g' 2000 >banner
    cp banner a.log
    cp banner b.log
    ship '*.log'
    echo a1 >>a.log
    echo b1 >>b.log
    gzip a.log
    mv a.log.gz a.log.1.gz
    cat banner - <<<a2 >a.log
    ship '*.log'
    mq-consume t | cmp - <(cat banner banner && echo a1 && cat banner && echo a2 && echo b1)
}

@test "a job that logs the same line each day has it shipped each day" {
    printf '%s\n' "$PWD/app.log {" rotate\ 2 compress create '}' >rotation
    for _ in {1..5}; do
        echo ok >>app.log
        ship
        logrotate --force --state state rotation
    done
    assert_shipped ok ok ok ok ok
}

@test "a file that is replaced by a longer copy of itself goes on" {
    seq 3 >app.log
    ship
    seq 5 >new
    mv new app.log
    ship
    assert_shipped {1..5}
}

@test "files rotated before the first run are shipped only if they are named, and then once" {
    echo 1 | gzip >app.log.2.gz
    echo 2 >app.log.1
    echo 3 >app.log
    mq-produce --resume other u app.log
    ship 'app.log*'
    mv app.log.2.gz app.log.3.gz
    gzip app.log.1
    mv app.log.1.gz app.log.2.gz
    echo 4 >>app.log
    mv app.log app.log.1
    echo 5 >app.log
    ship app.log*
    ship 'app.log*'
    assert_shipped {1..5}
    mq-produce --resume other u app.log
    assert_prints "$(seq 3 5)" mq-consume u
}

@test "a file keeps its position while runs leave it out" {
    echo 1 >a.log
    echo 2 >b.log
    ship a.log
    ship b.log
    echo 3 >>a.log
    gzip a.log
    echo 4 >a.log
    ship b.log
    ship a.log
    assert_shipped {1..4}
}

@test "--start end applies only while there is no position" {
    echo old >app.log
    ship --start end '*.log'
    echo 1 >>app.log
    echo 2 >new.log
    ship --start end '*.log'
    assert_shipped 1 2
}

@test "lines that are gone are reported once, with exit 3, and the rest is shipped" {
    echo 1 >app.log
    ship
    echo 2 >>app.log
    rm app.log
    echo 3 >app.log
    run -3 mq-produce --resume web t app.log
    assert_output --regexp 'app.log was (removed|truncated).* byte 2: any lines after that are lost'
    ship
    assert_shipped 1 3
}

@test "so are those of a log that was empty when it was last seen" {
    : >app.log
    ship
    echo 1 >>app.log
    mv app.log app.log.2
    echo 2 >app.log.1
    echo 3 >app.log
    rm app.log.2
    run -3 mq-produce --resume web t app.log
    assert_output --regexp 'app.log was removed.* byte 0: any lines after that are lost'
    assert_shipped 2 3
}

@test "and it is a doubt if only compressed copies are left, unless an older one vouches for them" {
    # rotate: keeps two generations, and begins an empty log.
    rotate() {
        [[ ! -e app.log.1.gz ]] || mv app.log.1.gz app.log.2.gz
        gzip <app.log >app.log.1.gz
        : >next
        [[ $way == copytruncate ]] || mv next app.log
        : >app.log
    }
    : >app.log
    for way in rename copytruncate; do
        ship
        for line in lost "$way 1" "$way 2"; do
            echo "$line" >>app.log
            rotate
        done
        run -3 mq-produce --resume web t app.log
        assert_output --regexp 'app.log was empty when last seen.*app.log.2.gz came next'
        echo "$way 3" >>app.log
        rotate
        ship
    done
    assert_shipped {rename,copytruncate}\ {1..3}
}

@test "a generation that was never seen and has an odd name is reported, and its neighbours are not" {
    echo 1 >app.log
    echo a >app.log.err
    ship
    cp app.log app.log.bak
    mv app.log app.log.1
    gzip -c app.log.err >app.log.err.1.gz
    echo 2 >app.log
    ship
    for name in app.log.old app.log-saved.gz app.log.1.zip; do
        mv app.log "before-$name.txt"
        echo unseen >app.log
        [[ $name != *.gz ]] || gzip -c <<<unseen >app.log
        mv app.log "$name"
        echo "$name" >app.log
        run -3 mq-produce --resume web t app.log
        assert_output --partial "$name may hold lines of $PWD/app.log"
        ship
        rm "$name"
    done
    assert_shipped 1 2 app.log.old app.log-saved.gz app.log.1.zip
}

@test "a short log that is compressed to an odd name which a glob takes in is not shipped again" {
    mkdir logs
    echo 1 >logs/app.log
    ship 'logs/*'
    echo 2 >>logs/app.log
    gzip <logs/app.log >logs/a.gz
    : >logs/app.log
    ship 'logs/*'
    echo 3 >>logs/app.log
    ship 'logs/*'
    gzip <logs/app.log >logs/b.gz
    ship 'logs/*'
    ship 'logs/*'
    echo 4 >logs/app.log
    ship 'logs/*'
    assert_shipped {1..4}
}

@test "generations are shipped once and in order, if rotation uses zstd or lz4" {
    for pair in zstd:zst lz4:lz4; do
        program=${pair%:*}
        printf '%s\n' "$PWD/$program.log {" rotate\ 9 compress create "compressext .${pair#*:}" \
            "compresscmd $(command -v "$program")" 'compressoptions -c' '}' >rotation
        for i in {1..6}; do
            echo "$i" >>"$program.log"
            ((i % 3 != 1)) || mq-produce --resume web "$program" "$program.log"
            logrotate --force --state state rotation
        done
        mq-produce --resume web "$program" "$program.log"
        assert_prints "$(seq 6)" mq-consume "$program"
    done
}

@test "with xz or bzip2, a generation that is compressed before it was shipped is reported" {
    for pair in xz:xz bzip2:bz2; do
        program=${pair%:*} log=${pair%:*}.log
        printf '%s\n' "$PWD/$log {" rotate\ 9 compress delaycompress create \
            "compressext .${pair#*:}" "compresscmd $(command -v "$program")" '}' >rotation
        for i in {1..6}; do
            echo "$i" >>"$log"
            ((i > 4)) || mq-produce --resume web "$program" "$log*"
            logrotate --force --state state rotation
        done
        run -3 mq-produce --resume web "$program" "$log*"
        assert_output --regexp "$log.2.${pair#*:} may hold lines .* only gzip"
        assert_prints "$(seq 4 && echo 6)" mq-consume "$program"
    done
}

@test "a plain file that is renamed as if it were compressed is reported, and the run ends" {
    echo 1 >app.log
    ship
    mv app.log app.log.1.gz
    echo 2 >app.log
    run -3 timeout "$WAIT_SECONDS" mq-produce --resume web t app.log
    assert_shipped 1 2
}

@test "a damaged rotated file is named, and gives up what it can" {
    echo 0 >app.log
    ship
    seq 100000 >>app.log
    gzip -c app.log | head -c 100000 >app.log.1.gz
    echo last >app.log
    run -3 mq-produce --resume web t app.log
    assert_output --partial 'app.log.1.gz: the gzip data is cut short'
    ship
    mq-consume t >got
    cmp got <(seq 0 $(($(wc -l <got) - 2)) && echo last)
    (($(wc -l <got) > 10000))
}

@test "a missing or unreadable file is named" {
    echo 1 >app.log
    assert_fails 1 'cannot read missing.log' mq-produce --resume web t app.log missing.log
    assert_shipped 1
    echo 2 >secret.log
    chmod 0 secret.log
    ((EUID > 0)) || unprivileged=(setpriv '--bounding-set=-dac_override,-dac_read_search')
    assert_fails 1 'cannot read secret.log' "${unprivileged[@]}" mq-produce --resume web t secret.log
    run -1 "${unprivileged[@]}" mq-produce --resume web t '*.log'
    assert_output --partial 'secret.log: Permission denied'
    chmod 600 secret.log
    ship '*.log'
    assert_shipped 1 2
}

@test "an account that may read every file by a capability ships root's logs" {
    ((EUID == 0)) || skip 'only root can act as another account'
    setpriv --inh-caps +dac_read_search --ambient-caps +dac_read_search true || skip 'root lacks it here'
    echo 1 >app.log
    chmod 600 app.log
    mq-auth allow "$(id -nu 65534)" produce t --resume web
    setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +dac_read_search \
        --ambient-caps +dac_read_search mq-produce --resume web t app.log
    assert_shipped 1
}

@test "a bad line stops every run at the same place, after the lines before it" {
    printf '%s\n' '{"value":"a\tb"}' oops '{"value":"c"}' >app.log
    assert_fails 1 'app.log, line 2' mq-produce --resume web --json t app.log
    assert_fails 1 'app.log after byte 17, line 1' mq-produce --resume web --json t app.log
    printf '%s\n' '{"value":"a\tb"}' '{"value":"\n"}' >app.log
    ship --json app.log
    ship --json app.log
    assert_prints $'a\tb|\n|' mq-consume t -D '|'
}

@test "a run can end inside a line that is being split" {
    mq-topic create t --set max.message.bytes=2000
    repeated x 5000 >app.log
    ship
    { repeated x 1000 && printf '\nafter\n'; } >>app.log
    ship
    assert_prints 'mq.part=1+ mq.part=2+ mq.part=3+ mq.part=4  ' mq-consume t --format '%h '
    assert_prints "$(repeated x 6000)after" mq-consume t --format %s
}

@test "--multiline ends a quiet file's last record" {
    printf 'A\n b\nB\n c\n' >app.log
    ship --multiline '^[A-Z]' --multiline-timeout 50ms app.log
    ship --multiline '^[A-Z]' app.log
    assert_prints $'A\n b|B\n c|' mq-consume t -D '|'
}

@test "with the broker down, lines appended and the shipper killed, every line arrives once" {
    echo 1 >app.log
    spawn mq-produce --follow --resume web --timeout 100ms t app.log 2>said
    arrives 1
    kill_broker
    echo 2 >>app.log
    wait_for grep -q 'waiting for the cluster' said
    kill_and_reap "$PID"
    echo 3 >>app.log
    spawn mq-produce --follow --resume web t app.log
    restart_broker
    arrives 1 2 3
    kill "$PID"
    assert_ends 143 "$PID"
    ship
    assert_shipped 1 2 3
}

@test "a second run on the same host exits 75, and leaves the first alone" {
    echo 1 >app.log
    spawn mq-produce --follow --resume web t app.log
    arrives 1
    assert_fails 75 "process id $PID" mq-produce --resume web t app.log
    assert_fails 75 "process id $PID" mq-produce --resume web --takeover t app.log
    assert_fails 75 "process id $PID" mq-offsets sources t web --forget
    echo 2 >>app.log
    arrives 1 2
}

@test "runs that start together ship each line once" {
    seq 20000 >app.log
    for _ in {1..4}; do
        spawn mq-produce --resume web t app.log
    done
    for pid in "${SPAWNED[@]}"; do
        await "$pid" || assert_equal $? 75
    done
    mq-consume t | cmp - app.log
}

@test "another host needs --takeover, which fences the first" {
    need_hosts
    echo 1 >app.log
    spawn mq-produce --follow --resume web t app.log 2>said
    arrives 1
    assert_fails 1 'add --takeover' on_host second mq-produce --resume web t app.log
    on_host second mq-produce --resume web --takeover t app.log
    echo 2 >>app.log
    assert_ends 1 "$PID"
    grep -q 'fenced: a run on second has taken over' said
    assert_shipped 1
    on_host second mq-produce --resume web t app.log
    assert_shipped 1 2
}

@test "other writers' open and aborted transactions neither delay nor mislead a run" {
    echo 1 >app.log
    ship
    mq-consume __mq_sources --json >early
    echo 2 >>app.log
    ship
    open_pipe
    spawn mq-produce --atomic --json __mq_sources <pipe
    cat early >&"$PIPE"
    wait_for prints "$(tail -n 1 early | jq -c .value)" \
        sh -c 'mq-consume __mq_sources --isolation uncommitted --json | tail -n 1 | jq -c .value'
    echo 3 >>app.log
    ship
    cat early >&"$PIPE"
    kill "$PID"
    assert_ends 1 "$PID"
    ship
    assert_shipped 1 2 3
}

@test "--cursor-field commits the last line's field, and a line without it is refused" {
    assert_prints '' mq-offsets sources t web
    printf '{"m":{"c":"no"},"c":"s=%s"}\n' 1 '2;\u0078' >journal
    mq-produce --resume web --cursor-field c t <journal
    assert_prints 's=2;x' position_of web
    mq-produce --resume web --cursor-field c t </dev/null
    assert_prints 's=2;x' position_of web
    printf '%s\n' '{"c":3}' '{"d":4}' '{"c":5}' >later
    assert_fails 1 'line 2' mq-produce --resume web --cursor-field c t <later
    assert_prints 3 position_of web
    mq-consume t | cmp - <(cat journal && head -n 1 later)
}

@test "--cursor-field refuses the line that a dying writer has cut short" {
    for cut in '{"c":2' '{"c":"2","m":"hel' '{"c":"2","m":"hel{"c":"3"}' '{"c":2}{"c":3}'; do
        printf '{"c":1}\n%s' "$cut" >journal
        assert_fails 1 'line 2' mq-produce --resume web --cursor-field c t <journal
        assert_prints 1 position_of web
    done
}

@test "a name keeps both its cursor and its files' positions" {
    echo 1 >app.log
    ship
    mq-produce --resume web --cursor-field c t <<<'{"c":"x"}'
    ship
    assert_prints $'2\nx' position_of web
    assert_shipped 1 '{"c":"x"}'
}

@test "--cursor-field commits while the pipe stays open" {
    open_pipe
    spawn mq-produce --follow --resume web --cursor-field c t <pipe
    for i in 1 2 3; do
        echo "{\"c\":\"$i\"}" >&"$PIPE"
        wait_for prints "$i" position_of web
    done
    arrives '{"c":"'{1..3}'"}'
}

@test "mq-offsets sources checks for silence, and forgets" {
    echo 1 >app.log
    ship
    mq-produce --resume db/1 t app.log
    assert_prints $'db/1\nweb' jq -r .name <(mq-offsets sources t --json --max-silence 1h)
    run -4 mq-offsets sources t web --max-silence 0s
    assert_output --partial 'silent: web for'
    assert_fails 4 'no shipper nobody' mq-offsets sources t nobody --max-silence 1h
    assert_fails 1 'no shipper nobody' mq-offsets sources t nobody --forget
    assert_fails 2 NAME mq-offsets sources t --forget
    mq-offsets sources t web --forget
    assert_prints db/1 cut -f1 <(mq-offsets sources t)
    ship
    assert_shipped 1 1 1
}

@test "the next command sees what a run has committed, though the disk is slow" {
    preloading "MQ_TEST_SLOW_FLUSH=$PWD/slow"
    restart_broker
    echo 1 >app.log
    mq-produce --resume db t app.log
    touch slow
    ship
    assert_prints $'db\nweb' cut -f1 <(mq-offsets sources t)
    mq-offsets sources t db --forget
    assert_prints web cut -f1 <(mq-offsets sources t)
}

@test "lost answers, and a fence at the moment of a commit, repeat and lose nothing" {
    next=0
    for fault in mute usurp preempt drop; do
        meddle "$fault" 3
        for _ in 1 2; do
            echo $((++next)) >>app.log
            ship -b "$MEDDLER" app.log
        done
        assert_meddled
    done
    assert_shipped {1..8}
}

@test "a commit request that arrives late does not end the next transaction" {
    echo 1 >app.log
    meddle linger 2
    ship -b "$MEDDLER" app.log
    grep -q arrived faults
    assert_shipped 1
    # The claim and the first survey came before the retry, so the line's epoch is a later one.
    assert_prints 1 jq .producer_epoch <(mq-log dump --json broker/t-0 | head -n 1)
}

@test "a transaction is given up within 10 s; a single run then exits 75, and a follower goes on" {
    echo 1 >app.log
    meddle stall 3 10000
    spawn mq-produce -b "$MEDDLER" --resume web once app.log 2>said
    single=$PID
    meddle stall 3 10000
    spawn mq-produce -b "$MEDDLER" --follow --resume web t app.log
    assert_ends 75 "$single"
    grep -q 'the transaction expired' said
    assert_prints '' mq-consume once
    arrives 1
    assert_prints $'1\n1' mq-consume t --isolation uncommitted
}
