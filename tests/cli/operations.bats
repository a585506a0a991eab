#!/usr/bin/env bats
# The procedures of mq-operations(7), with its own commands. What it says in words is done here.

load helpers
load tools
load cluster
load pages

teardown() {
    tail -n 10 ./*/mq-*.log || true
    sandbox_leave
}

procedure() {
    follow mq-operations.7 "$1"
}

# More numbers go to the topic "access", and all so far must come back.
assert_serves() {
    seq $((SENT + 1)) $((SENT + 1000)) >fresh
    ((SENT += 1000))
    at here "mq-produce access $PWD/fresh"
    at here 'mq-consume access' | cmp - <(seq "$SENT")
}

secure_one_machine() {
    export MQ_NEW_PASSWORD=pw MQ_PASSWORD=pw
    at a 'mq-brokerd --dir /srv/mq &'
    SENT=1000
    seq "$SENT" | at a 'mq-produce access'
    procedure 'Securing it'
    step
    step_is_file /etc/mq/broker.conf a b c d
    stop_on a mq-brokerd
    step
    step_is_file /etc/mq/client.conf here
    cp a/etc/mq/cert.pem here/etc/mq
    step
    assert_followed
}

grow_to_three() {
    secure_one_machine
    for machine in b c d; do
        cp a/etc/mq/{*.pem,cluster.key} "$machine/etc/mq"
    done
    stop_on a mq-brokerd
    procedure 'From one machine to three'
    step
    step
    assert_followed
}

@test "every heading with commands has its test" {
    awk '/^\.S[hs] / { heading = substr($0, 5) } /^\.(Bd|Dl) / { print heading }' \
        "$ROOT/man/mq-operations.7" | uniq >headings
    (($(wc -l <headings) > 10))
    while read -r heading; do
        grep -qF "'$heading'" "$BATS_TEST_FILENAME" "$ROOT/tests/cli/pages.bash" || fail "$heading"
    done <headings
}

@test "one machine is secured, and grows to three, and to four and back, with quiet logs" {
    grow_to_three
    assert_prints $'access\t1\t3' at here 'mq-topic list'
    assert_serves
    at here 'mq-produce --user web1 access /dev/null'
    run -1 at here 'mq-consume --user web1 access'
    at here 'mq-topic create wide -p 4'

    procedure 'Adding and removing a broker'
    step
    assert_prints 4 at here "mq-replicate brokers | awk '\$6 > 0' | wc -l"
    step
    stop_on d mq-brokerd
    step
    assert_followed
    assert_prints 3 at here 'mq-replicate brokers | wc -l'
    assert_serves
    run -1 grep -v 'broker 4 is forgotten' ./*/mq-*.log
}

@test "a rolling upgrade loses nothing" {
    grow_to_three
    stop_on a mq-coordd
    procedure 'From one machine to three'
    run_commands "${STEPS[0]%%'*$'*}"
    for machine in a b c; do
        procedure 'A rolling upgrade'
        step
        stop_on "$machine" mq-brokerd
        assert_serves
        step "$machine"
        assert_followed
    done
    assert_serves
}

@test "a disk is replaced, a replica mended, and the coordinator's store rebuilt" {
    grow_to_three
    at here 'mq-topic create scratch --assign 2 && echo lost | mq-produce scratch'
    stop_on b mq-brokerd
    rm -r b/srv/mq
    procedure 'Replacing a disk or a broker'
    step
    step
    assert_followed
    assert_prints kept at here 'echo kept | mq-produce scratch && mq-consume scratch'
    assert_serves

    flip_byte c/srv/mq/access-0/00000000000000000000.log 100
    procedure 'A damaged or different replica'
    run -3 step
    wait_for run_commands "${STEPS[0]}"
    step
    assert_followed

    stop_on a mq-coordd
    rm -r a/srv/mq/coord
    procedure 'A lost coordinator store'
    step
    assert_followed
    wait_for grep -q 'rebuilt the store from the brokers' a/mq-coordd.log
    at here 'mq-topic create new'
    assert_serves
}

@test "three machines with etcd outlast the loss of the first" {
    grow_to_three
    procedure 'Three machines that outlast any one'
    step
    cp a/etc/mq/etcd.* b/etc/mq
    cp a/etc/mq/etcd.* c/etc/mq
    ETCD_UNSUPPORTED_ARCH=$(dpkg --print-architecture) step
    step_is_file /etc/mq/coord.conf a b c
    wait_for grep -q 'ready to serve client' a/etcd.log
    stop_on a mq-coordd
    step
    for machine in a b c; do
        wait_for at here 'mq-replicate status --check'
        stop_on "$machine" mq-brokerd
        run_commands "${STEPS[0]}" "$machine"
    done
    assert_equal "${#STEPS[@]}" 1
    wait_for at here 'mq-replicate status --check'
    for program in etcd mq-coordd mq-brokerd; do
        kill_and_reap "${PAGE_PIDS[a:$program]}"
    done
    assert_serves
}

@test "a backup brings back records, settings and positions" {
    secure_one_machine
    at here 'mq-topic alter access --set retention.ms=-1 && mq-consume -g g -c 400 access' >/dev/null
    at d true
    { echo '[main]' && cat here/etc/mq/client.conf; } >>d/etc/mq/client.conf
    procedure 'Backup and restore'
    step
    stop_on d mq-brokerd
    step
    rm -r d/srv/backup
    at here 'mq-topic delete access'
    step
    assert_followed
    assert_serves
    assert_prints 401 at here 'mq-consume -g g -c 1 access'
    at here 'mq-topic config access' | grep -qx 'retention.ms.-1.topic'

    stop_on a mq-brokerd
    cp -a a/srv/mq copy
    rm -r a/srv/mq
    mv copy a/srv/mq
    at a 'mq-brokerd --config /etc/mq/broker.conf &'
    assert_serves
}

@test "a full disk is trimmed, and takes writes again" {
    mkdir broker
    echo 'mount -t tmpfs -o size=24m,mode=700 none broker && exec "$@"' >confined
    BROKER_PREFIX='unshare --map-root-user --mount sh confined'
    $BROKER_PREFIX true || skip "this user may not make a mount namespace"
    start_broker
    stands_for here:9092 "$MQ_BROKER"
    mq-topic create access --set segment.bytes=2000000
    run -75 mq-produce --timeout 1s access < <(seq -f %0999g 30000)
    cat /dev/zero >"/proc/$BROKER_PID/root/$PWD/broker/ballast" || true
    grep -q "No space left on device; .* see 'A full disk'" broker.log
    procedure 'A full disk'
    STEPS=("${STEPS[@]//10G/3M}")
    step
    step
    assert_followed
    seq -f %0999g 3000 | mq-produce access
    assert_prints "$(printf %0999d 3000)" mq-consume --tail 1 access
}

@test "moving from another cluster keeps offsets and positions" {
    start_broker
    seq 100 | mq-produce t
    mq-consume -g g -c 40 t >/dev/null
    move_from_kafka "$MQ_BROKER"
}
