#!/usr/bin/env bats
# Users and access rules, as mq-auth makes them and the tools meet them.

load helpers
load tools
load broker
load cluster
load security

setup() {
    sandbox_enter
    start_broker
    add_user alice
}

# nobody PROGRAM [ARGUMENT]...: by descriptor, since that account may not be able to reach the build.
nobody() {
    setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/9 "${@:2}" \
        9<"$(command -v "$1")"
}

@test "users are added, changed, listed and deleted, and no password is stored or logged" {
    printf '\xef\xbb\xbfsecond-secret\r\n' >password
    assert_fails 1 exists add_user alice
    assert_fails 1 'no user bob' mq-auth user passwd bob
    assert_fails 2 'no terminal' mq-auth user add bob
    mq-auth user passwd alice --new-password-file password
    mq-auth allow alice consume t
    restart_broker
    assert_prints $'alice\tSCRAM-SHA-256,SCRAM-SHA-512' mq-auth user list
    assert_fails 1 'password is wrong' as_user alice mq-topic list --mechanism plain
    assert_fails 1 'password is wrong' as_user second-secret mq-topic list
    assert_fails 1 'blanks around' env MQ_PASSWORD='second-secret ' mq-topic list --user alice
    MQ_PASSWORD=second-secret mq-topic list --user alice
    run -1 grep -r -e pw-alice -e second-secret broker broker.log
    mq-auth user delete alice
    assert_prints '' mq-auth user list
    assert_prints '' mq-auth rules
}

@test "on a terminal a password is asked for, and not shown" {
    open_pipe
    spawn script --quiet --return --flush --command 'mq-topic list --user alice' /dev/null <pipe >screen
    wait_for grep -qi 'password for alice' screen
    echo pw-alice >&"$PIPE"
    assert_ends 0 "$PID"
    run -1 grep pw-alice screen
}

@test "a denied tool names the command that allows it, and no more is allowed" {
    echo one >in.log
    obey as_user alice mq-produce logs-a in.log
    as_user alice mq-produce --atomic logs-a in.log
    obey as_user alice mq-produce -z zstd --resume "it's" logs-a in.log
    obey as_user alice mq-consume logs-a >out
    assert_prints 3 wc -l <out
    assert_fails 1 'mq-auth allow alice produce other' as_user alice mq-produce other in.log
    assert_fails 1 "allow alice produce logs-a --resume web2" \
        as_user alice mq-produce --resume web2 logs-a in.log
    assert_fails 1 "allow alice admin '*'" as_user alice mq-auth allow alice consume t
    obey as_user alice mq-topic delete logs-a
    obey as_user alice mq-auth user list
}

@test "the advice covers groups, --into, --dead-letter, --output and mq-offsets" {
    seq 3 | mq-produce t
    obey as_user alice mq-consume -g g --exec 'grep -v 2 || exit 65' --batch 1 --into u --dead-letter bad t
    assert_prints $'1\n3\n2' eval 'mq-consume u && mq-consume bad'
    as_user alice mq-offsets reset g t --to beginning
    as_user alice mq-consume -g g --output out t
    assert_prints 3 wc -l <out
    as_user alice mq-offsets show g
    as_user alice mq-offsets list
    as_user alice mq-topic describe t
    as_user alice mq-offsets delete g
    obey as_user alice mq-offsets reset h t --to end
    obey as_user alice mq-topic trim t --before end
}

@test "a mirror logs in to each side as its own profile says" {
    echo one | mq-produce t
    echo pw-alice >password
    printf '[old]\nbroker = %s\nuser = alice\npassword-file = password\n' "$MQ_BROKER" >conf
    local source=$MQ_BROKER
    BROKER=target start_broker
    run -1 mq-replicate mirror --config conf --from-profile old t
    refute_output --partial 'alice admin'
    MQ_BROKER=$source eval "${output##*runs: }"
    mq-replicate mirror --config conf --from-profile old t
    assert_prints one mq-consume t
}

@test "a mirror's records are taken only from a user who may do more than produce" {
    local source=$MQ_BROKER
    echo one | mq-produce t
    BROKER=target start_broker
    add_user alice
    mq-replicate mirror --from "$source" t
    echo two | mq-produce -b "$source" t
    mq-auth allow alice produce t
    mq-auth allow alice consume t
    assert_fails 1 'target: access to the topic is denied' \
        as_user alice mq-replicate mirror --from "$source" t
    assert_prints one mq-consume t
    mq-auth allow alice admin '*'
    as_user alice mq-replicate mirror --from "$source" t
    assert_prints $'one\ntwo' mq-consume t
}

@test "a deny wins, and revoking one form leaves the others whole" {
    echo one >in.log
    mq-auth allow alice produce 'logs-*' --resume web1
    mq-auth allow alice produce other --resume web1
    mq-auth deny alice produce logs-auth
    as_user alice mq-produce --resume web1 logs-a in.log
    assert_fails 1 denied as_user alice mq-produce logs-auth in.log
    mq-auth revoke alice produce logs-auth
    as_user alice mq-produce logs-auth in.log
    mq-auth revoke alice produce 'logs-*'
    assert_fails 1 denied as_user alice mq-produce logs-a in.log
    as_user alice mq-produce --resume web1 other in.log
    assert_prints $'alice\tallow\tproduce\tother\t-\tweb1' mq-auth rules --short
    assert_fails 1 'no such rule' mq-auth revoke alice produce 'logs-*'
    assert_fails 2 'then a star' mq-auth allow alice produce '*-a'
}

@test "a shipper cannot touch another's position" {
    echo one >in.log
    mq-produce --resume web2 logs in.log
    mq-auth allow alice produce '*' --resume web1
    echo '{"key": "logs/1/web2", "value": null}' >forged
    run -1 as_user alice mq-produce --json __mq_sources forged
    run -1 as_user alice mq-produce --json --atomic __mq_sources forged
    run -1 as_user alice mq-offsets sources logs web2 --forget
    assert_output --partial 'allow alice produce logs --resume web2'
    mq-produce --resume web2 logs in.log
    assert_prints one mq-consume logs
}

@test "removing a user ends that user's connections" {
    echo one | mq-produce t
    mq-auth allow alice consume t
    MQ_PASSWORD=pw-alice spawn mq-consume -f --user alice t >out 2>err
    wait_for test -s out
    local reader=$PID
    # Its rules come back at once, so that only the login can be what it lacks.
    mq-auth allow '*' consume t
    mq-auth user delete alice
    echo two | mq-produce t
    wait_for grep -q 'cannot log in' err
    assert_prints one cat out
    kill_and_reap "$reader"
}

@test "every request, before login and with no rights, learns and changes nothing" {
    echo classified | mq-produce --atomic secret
    mq-consume -g secret secret
    # Until the transaction's fourth record says that it is complete, a restart repeats its marker.
    is_complete() {
        mq-topic describe __transaction_state | cut -f 7 | grep -qx 4
    }
    wait_for is_complete
    state() {
        mq-topic describe secret && mq-topic list && mq-topic config secret
        mq-auth rules && mq-auth user list && mq-replicate brokers | cut -f 1-4
        mq-offsets list && mq-offsets show secret | cut -f 1-5
    }
    state >before
    walker "${MQ_BROKER##*:}" secret secret alice pw-alice >there
    walker "${MQ_BROKER##*:}" secret absent alice pw-alice >not-there
    diff <(sed s/secret/absent/g there) not-there
    run -1 grep -a -e secret -e classified -e alice -e closed not-there
    grep -a ' filled ' there | grep -avE 'error_code=(29|30|31|53) |^metadata .*error_code=100 ' |
        cut -d ' ' -f 1 | uniq >open
    assert_prints 'list_groups sasl_handshake api_versions sasl_authenticate describe_cluster list_transactions' \
        xargs <open

    stop_broker
    start_broker --set local.accounts.enable=false
    walker "${MQ_BROKER##*:}" secret secret | grep -av 'closed$' | cut -d ' ' -f 1 | uniq >open
    assert_prints 'sasl_handshake api_versions sasl_authenticate' xargs <open
    assert_fails 1 'wants a login' mq-topic list
    stop_broker
    start_broker
    state | diff before -
}

@test "a commit that is denied one of its topics is answered with both their names" {
    mq-topic create t
    mq-auth allow alice consume t --group g
    probe 'find_coordinator 3 key=g'
    run -0 probe 'sasl_handshake 1 mechanism=PLAIN' read \
        "sasl_authenticate 1 auth_bytes=0x$(printf '\0alice\0pw-alice' | od -An -tx1 | tr -d ' \n')" read \
        'offset_commit 7 group_id=g name=t index=0 topics+ name=forbidden'
    assert_line --index 2 --partial ' name=t index=0 error_code=0 name=forbidden index=0 error_code=29 '
}

@test "an unknown user has one salt on all brokers, as a real user has" {
    salt() {
        probe 'sasl_handshake 1 mechanism=SCRAM-SHA-256' read \
            "sasl_authenticate 1 auth_bytes=n,,n=$1,r=x" | grep -ao ',s=[^,]*,i=[0-9]*'
    }
    BROKER=coord start_broker --dir coord
    local coordinator=$MQ_BROKER name
    for name in first second; do
        BROKER=$name start_broker --coord "$coordinator"
        salt ghost >"$name"-salt
    done
    cmp first-salt second-salt
    [[ $(salt phantom) != "$(<first-salt)" ]]
}

@test "a topic's writer is not told the ids that would let it end the --atomic runs of others" {
    ((EUID == 0)) || skip 'only root can act as another account'
    echo one | mq-produce --atomic t
    echo one >in.log
    mq-produce --resume web1 t in.log
    mq-auth allow "$(id -nu 65534)" produce t --resume web1
    mq-auth allow "$(id -nu 65534)" describe '*'
    run -0 nobody prober "${MQ_BROKER##*:}" 'list_transactions 0'
    assert_output --partial mq-resume/web1/t
    [[ $output != *mq-atomic* ]]
    mq-auth allow "$(id -nu 65534)" admin '*'
    run -0 nobody prober "${MQ_BROKER##*:}" 'list_transactions 0'
    assert_output --partial mq-atomic/t/
}

@test "the advice names no pattern, and no administrator's job where a producer's will do" {
    obey as_user alice mq-topic create t
    assert_prints produce cut -f 3 < <(mq-auth rules --short)
    run -1 as_user alice mq-consume -g '*' t
    [[ $output == *denied* && $output != *mq-auth* ]]
}

@test "one who only looks is advised nothing that reads records or changes anything" {
    echo one | mq-produce t
    mq-consume -g g t
    local look
    for look in 'mq-topic describe t' 'mq-topic config t' 'mq-offsets range t' \
        'mq-offsets show g' 'mq-auth rules' 'mq-auth user list' 'mq-replicate status t'; do
        # shellcheck disable=SC2086 # a list of words
        obey as_user alice $look
        assert_prints describe cut -f 3 < <(mq-auth rules --short)
        mq-auth user delete alice
        add_user alice
    done
    mq-auth allow alice describe '*'
    for look in 'mq-offsets list' 'mq-offsets show g' 'mq-replicate brokers' 'mq-replicate plan'; do
        # shellcheck disable=SC2086
        assert_equal "$(as_user alice $look | cut -f 1-4)" "$($look | cut -f 1-4)"
    done
    assert_fails 1 denied as_user alice mq-consume t
    assert_fails 1 denied as_user alice mq-produce t <<<two
    assert_fails 1 denied as_user alice mq-offsets delete g
    assert_fails 1 denied as_user alice mq-topic alter t --set retention.ms=1
    assert_fails 1 denied as_user alice mq-auth allow alice consume t
}

@test "one who checks replicas or shippers is advised only to read" {
    echo one >in.log
    mq-produce --resume web1 t in.log
    obey as_user alice mq-replicate verify t
    obey as_user alice mq-offsets sources t web1
    assert_prints $'consume\t__mq_sources\nconsume\tt' cut -f 3,4 < <(mq-auth rules --short)
}

@test "a group or a shipper whose name holds a separator is allowed by its own name only" {
    echo one >in.log
    mq-auth allow alice produce '*' --resume web
    assert_fails 1 denied as_user alice mq-produce --resume web/2 t in.log
    obey as_user alice mq-produce --resume web/2 t in.log
    obey as_user alice mq-consume -g g:x --exec cat --into u t
    assert_prints one mq-consume u
}

@test "nothing is unpacked for one who may not write" {
    ((EUID == 0)) || skip 'only root can act as another account'
    mq-topic create t
    local before
    before=$(peak_kib)
    assert_prints $'ready\nclosed' nobody crowd "${MQ_BROKER##*:}" 1 bombs 10
    assert_prints $'ready\nanswered' nobody crowd "${MQ_BROKER##*:}" 1 mirrors 10
    (($(peak_kib) - before < 32 * 1024))
}

# has_been_heard PORT: the broker has read what a client sent, or that client has its answer.
has_been_heard() {
    [[ -s out ]] || ss -HOtin state established "sport = :$1" | grep -q '^0 .* bytes_received:'
}

@test "a broker that is still joining denies nothing that the cluster's rules allow" {
    ((EUID == 0)) || skip 'only root can act as another account'
    start_cluster 2
    mq-topic create t --assign 1
    stop_nodes 1
    mq-auth allow '*' produce t -b "$(address_of 2)"
    freeze_nodes coord
    eval "on 1 launch_broker ${BROKER_OPTIONS[broker1]}"
    wait_for prober "${BROKER_PORTS[broker1]}" leave
    spawn nobody prober "${BROKER_PORTS[broker1]}" "$(produce_step t one)" >out
    wait_for has_been_heard "${BROKER_PORTS[broker1]}"
    thaw_nodes coord
    await "$PID"
    on 1 await_ready
    # If joining takes long it sends the client away, and it may not lead yet.
    assert grep -Eq '^closed$| error_code=(0|6) ' out
}

@test "one who may only create a topic is not told its settings" {
    ((EUID == 0)) || skip 'only root can act as another account'
    prober "${MQ_BROKER##*:}" \
        'create_acls 3 resource_type=2 resource_name=t pattern_type=3 principal=User:* host=* operation=5 permission_type=3'
    local checked
    for checked in 1 0; do
        run -0 nobody prober "${MQ_BROKER##*:}" \
            "create_topics 7 name=t num_partitions=-1 replication_factor=-1 validate_only=$checked"
        assert_output --partial ' error_code=0 '
        assert_output --partial ' topic_config_error_code=29 num_partitions=-1 '
        refute_output --partial retention.ms
    done
    assert_prints $'t\t1\t1' mq-topic list
}

@test "a directory server in trouble holds up only the accounts that it must name" {
    ((EUID == 0)) || skip 'only root can act as another account'
    local library=${MQ_TEST_BUILD:-$ROOT/build/plain}/tests/fault/preload/slow-accounts.so
    BROKER_PREFIX="env LD_PRELOAD=$library MQ_TEST_ACCOUNTS=$PWD/trigger" restart_broker
    mq-auth allow '*' consume t
    touch trigger
    spawn nobody prober "${MQ_BROKER##*:}" 'metadata 9' >out
    wait_for test -e trigger.asked
    echo one | mq-produce t
    rm trigger.asked
    await "$PID"
    assert_prints closed cat out
    assert_prints one nobody mq-consume t
}

@test "a name cannot forge a log line" {
    add_user $'x\nforged'
    run -1 env MQ_PASSWORD=wrong mq-topic list --user $'x\nforged'
    assert_logged 'a login failed for user x\nforged'
}

@test "another Unix account has no rights until it is given them, and an orphaned socket has none" {
    ((EUID == 0)) || skip 'only root can act as another account'
    echo one | mq-produce t
    kill -STOP "$BROKER_PID"
    nobody prober "${MQ_BROKER##*:}" 'delete_topics 1 topic_names=t' leave
    kill -CONT "$BROKER_PID"
    assert_logged 'without logging in'
    assert_fails 1 "mq-auth allow $(id -nu 65534) consume t" nobody mq-consume t
    assert_prints one obey nobody mq-consume t
}

@test "allow --group opens the groups that match its pattern, and no others" {
    seq 3 | mq-produce t
    mq-auth allow alice consume t --group 'alice-*'
    assert_prints "$(seq 3)" as_user alice mq-consume -g alice-1 t
    assert_fails 1 '--group bob-1' as_user alice mq-consume -g bob-1 t
}
