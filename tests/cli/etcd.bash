# shellcheck shell=bash
# A real etcd for a test. Its members are 1, 2, ..., and end with the test.

# start_etcd MEMBERS: sets $ETCD_URLS, and returns when all of them serve.
start_etcd() {
    local member
    ETCD_PORTS=() ETCD_PEER_PORTS=() ETCD_PIDS=() ETCD_URLS='' ETCD_PEERS=''
    for member in $(seq "$1"); do
        ETCD_PORTS[member]=$(free_port) ETCD_PEER_PORTS[member]=$(free_port)
        ETCD_URLS+=${ETCD_URLS:+,}$(etcd_url "$member")
        ETCD_PEERS+=${ETCD_PEERS:+,}m$member=http://127.0.0.1:${ETCD_PEER_PORTS[member]}
    done
    for member in $(seq "$1"); do
        launch_etcd "$member"
    done
    for member in $(seq "$1"); do
        wait_for etcd_post "$member" kv/range '{"key": "AA=="}'
    done
}

etcd_url() {
    echo "${ETCD_SCHEME:-http}://127.0.0.1:${ETCD_PORTS[$1]}"
}

# launch_etcd MEMBER: with the options in $ETCD_OPTIONS too.
launch_etcd() {
    local peer=http://127.0.0.1:${ETCD_PEER_PORTS[$1]}
    # shellcheck disable=SC2086 # a list of words
    spawn env -i ETCD_UNSUPPORTED_ARCH="$(dpkg --print-architecture)" \
        "${MQ_TEST_ETCD:-$ROOT/build/etcd/usr/bin/etcd}" --name "m$1" --data-dir "etcd$1" \
        --listen-client-urls "$(etcd_url "$1")" --advertise-client-urls "$(etcd_url "$1")" \
        --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \
        --initial-cluster "$ETCD_PEERS" ${ETCD_OPTIONS-} </dev/null >>"etcd$1.log" 2>&1
    ETCD_PIDS[$1]=$PID
}

kill_etcd() {
    kill_and_reap "${ETCD_PIDS[$1]}"
}

# etcd_post MEMBER METHOD JSON: with the options in $ETCD_CURL_OPTIONS too.
etcd_post() {
    # shellcheck disable=SC2086 # a list of words
    curl -q -sS --fail-with-body --noproxy '*' -m 5 ${ETCD_CURL_OPTIONS-} -d "$3" \
        "$(etcd_url "$1")/v3/$2"
}

# etcd_keys PREFIX: lists those that begin with it.
etcd_keys() {
    etcd_post 1 kv/range "$(jq -n --arg p "$1" \
        '{key: $p | @base64, range_end: ($p + "~") | @base64, keys_only: true}')" |
        jq -r '.kvs[]?.key | @base64d'
}

etcd_delete() {
    etcd_post 1 kv/deleterange "$(jq -n --arg key "$1" '{key: $key | @base64}')" >/dev/null
}

etcd_leader() {
    local member
    for member in "${!ETCD_PORTS[@]}"; do
        etcd_post "$member" maintenance/status '{}' |
            jq -e '.leader == .header.member_id' >/dev/null && echo "$member" && return
    done
    return 1
}

# meddle_with_etcd FAULT AMOUNT: starts tests/fault/http-meddler.c before member 1, with its
# output in ./faults.
meddle_with_etcd() {
    spawn http-meddler "${ETCD_PORTS[1]}" "$@" >faults
    wait_for test -s faults
    # shellcheck disable=SC2034 # for the caller
    MEDDLER_URL=http://$(head -n 1 faults)
}
