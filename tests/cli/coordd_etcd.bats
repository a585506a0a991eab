#!/usr/bin/env bats
# mq-coordd on a real etcd.

load helpers
load security
load tools
load cluster
load etcd
load traffic

# They stop sooner while etcd is there to take the lease back.
teardown() {
    local node failed=0
    for node in "${!BROKER_PIDS[@]}"; do
        [[ $node != coord* ]] || stop_nodes "$node" || failed=1
    done
    sandbox_leave && return "$failed"
}

# The coordinator that the holder key names.
active_coordinator() {
    local member node holder
    for member in "${!ETCD_PORTS[@]}"; do
        holder=$(etcd_post "$member" kv/range "{\"key\": \"$(printf /mq:holder | base64)\"}" |
            jq -er '.kvs[0].value // empty | @base64d') && break
    done 2>/dev/null
    for node in coord coord2 coord3; do
        [[ -v BROKER_PORTS[$node] && $holder == "$(address_of $node) "* ]] && echo $node && return
    done
    return 1
}

# coordd [OPTION]...: one that is expected to be refused.
coordd() {
    timeout "$WAIT_SECONDS" mq-coordd --listen 127.0.0.1:0 "$@"
}

@test "a cluster under load outlasts its active coordinator, a member of etcd, and all of etcd" {
    local node member
    start_etcd 3
    for node in coord coord2 coord3; do
        start_coordinator $node --etcd "$ETCD_URLS" --set auto.leader.rebalance.enable=false \
            --set broker.session.timeout.ms=10000
    done
    add_brokers 1 2 3
    start_traffic -p 3

    kill_nodes "$(active_coordinator)"
    await_traffic
    mq-topic create after-kill --if-not-exists

    # The frozen one wakes up deposed.
    node=$(active_coordinator)
    freeze_nodes "$node"
    mq-topic create after-freeze --if-not-exists
    thaw_nodes "$node"
    wait_for grep -q 'lost the lease\|no longer holds' "$node.log"
    await_traffic
    assert_equal "$(leader_epochs broker1)" 0

    # The first member is the one that they have been talking to.
    kill -STOP "${ETCD_PIDS[1]}"
    mq-topic create after-member --if-not-exists
    kill -CONT "${ETCD_PIDS[1]}"

    member=$(etcd_leader)
    kill_etcd "$member"
    kill_nodes 1
    await_traffic
    start_nodes 1
    wait_for mq-replicate status --check

    for member in 1 2 3; do
        kill_etcd "$member"
    done
    wait_for grep -q 'cannot change until its store is back' coord*.log
    await_traffic
    for member in 1 2 3; do
        launch_etcd "$member"
    done
    mq-topic create after-etcd --if-not-exists
    finish_traffic
    assert_replicas_agree
    assert_equal "$(mq-topic list | cut -f1 | xargs)" 'after-etcd after-freeze after-kill after-member ours theirs'
}

@test "a write or a load that takes longer than the lease does not lose it" {
    start_etcd 1
    start_coordinator coord --etcd "$ETCD_URLS"
    add_broker 1
    stop_nodes coord
    meddle_with_etcd delay 250
    start_coordinator coord --etcd "$MEDDLER_URL"
    mq-topic create t -p 16000
    assert [ "$(etcd_keys /mq:data | wc -l)" -gt 12 ]
    stop_nodes coord
    start_nodes coord
    mq-topic create u
    run -1 grep 'lost the lease\|no longer holds' coord.log
}

@test "a store is imported once, only into an empty place, and is not used again" {
    start_etcd 1
    start_cluster 2
    seq 100 | mq-produce t
    assert_fails 75 coord coordd --etcd "$ETCD_URLS" --import coord
    stop_nodes coord
    cp -r coord stale
    assert_fails 1 "no coordinator's store in broker1" coordd --etcd "$ETCD_URLS" --import broker1
    assert_fails 75 'etcd at' coordd --etcd "http://127.0.0.1:$(free_port)" --import coord

    start_coordinator coord --etcd "$ETCD_URLS" --import coord
    mq-topic create u
    assert_fails 1 'has been imported' coordd --dir coord
    assert_fails 1 'has been imported' coordd --etcd "$ETCD_URLS" --etcd-prefix /b --import coord
    run -75 coordd --etcd "$ETCD_URLS" --import stale
    assert_output --partial 'stop it first'

    stop_nodes coord
    assert_equal "$(etcd_keys /mq:holder)" ''
    assert_fails 1 'already holds a cluster' coordd --etcd "$ETCD_URLS" --import stale
    assert [ ! -e stale/imported ]

    etcd_delete "$(etcd_keys /mq:data | head -n 1)"
    run -3 coordd --etcd "$ETCD_URLS"
    assert_output --partial 'is damaged'
    start_coordinator coord --etcd "$ETCD_URLS" --etcd-prefix /anew --recover
    mq-topic create v
    assert_equal "$(mq-topic list | cut -f1 | xargs)" 't u v'
    assert_prints "$(seq 100)" mq-consume t
}

@test "mq-coordd reaches etcd over TLS, whatever proxy is set, and checks its certificate" {
    for name in ours other; do
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=$name \
            -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.pem 2>/dev/null
    done
    ETCD_SCHEME=https ETCD_CURL_OPTIONS='--cacert ours.pem --cert ours.pem --key ours.key' \
        ETCD_OPTIONS='--cert-file ours.pem --key-file ours.key --client-cert-auth
            --trusted-ca-file ours.pem' start_etcd 1
    local options=(--etcd "$ETCD_URLS" --etcd-cert ours.pem --etcd-key ours.key)
    start_coordinator coord2 "${options[@]}" --etcd-ca other.pem
    wait_for grep -q certificate coord2.log
    https_proxy=http://127.0.0.1:$(free_port) start_coordinator coord "${options[@]}" --etcd-ca ours.pem
    add_broker 1
    mq-topic create t
}

@test "mq-coordd logs in to etcd, and again when its token is void" {
    certify ca
    certify server ca IP:127.0.0.1
    # shellcheck disable=SC2034 # for etcd.bash
    local ETCD_SCHEME=https ETCD_CURL_OPTIONS='--cacert ca.pem'
    ETCD_OPTIONS='--cert-file server.pem --key-file server.key --bcrypt-cost 4' start_etcd 1
    etcd_post 1 auth/user/add '{"name": "root", "password": "etcd-secret"}'
    etcd_post 1 auth/role/add '{"name": "root"}'
    etcd_post 1 auth/user/grant '{"user": "root", "role": "root"}'
    etcd_post 1 auth/enable '{}'
    local options=(--etcd "$ETCD_URLS" --etcd-ca ca.pem --etcd-user root --etcd-password-file)
    echo wrong-secret >wrong
    echo etcd-secret >right
    start_coordinator coord2 "${options[@]}" wrong
    wait_for grep -q 'authentication failed' coord2.log
    start_coordinator coord "${options[@]}" right
    add_broker 1
    mq-topic create t
    kill_etcd 1
    ETCD_OPTIONS='--cert-file server.pem --key-file server.key' launch_etcd 1
    mq-topic create u
    run -1 grep secret coord.log coord2.log
}

@test "options for etcd that make no sense are refused" {
    local url
    url=http://127.0.0.1:$(free_port)
    assert_fails 2 'is not a URL' coordd --etcd "${url#http://}"
    assert_fails 2 'is not a URL' coordd --etcd "$url,"
    assert_fails 2 'takes no user' coordd --etcd "http://me:secret@${url#http://}"
    assert_fails 2 'a prefix is' coordd --etcd "$url" --etcd-prefix a:b
    assert_fails 2 'is for https' coordd --etcd "$url" --etcd-ca /dev/null
    assert_fails 1 'cannot read missing' coordd --etcd "${url/http/https}" --etcd-ca missing
    assert_fails 2 --import coordd --etcd "$url" --dir here
    assert_fails 2 'with --etcd' coordd --import here
}

@test "mq-coordd on etcd stays under 10 MiB with 1,000 partitions" {
    sanitized && skip 'sanitizers multiply memory'
    start_etcd 1
    start_coordinator coord --etcd "$ETCD_URLS"
    add_brokers 1 2 3
    assert_coordinator_stays_small
}
