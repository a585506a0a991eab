#!/usr/bin/env bats
# The store in etcd, call by call.

load helpers
load etcd

# open_store NAME [URLS] [PREFIX]: starts an etcd-store for `ask`, and sets $PID.
open_store() {
    local to from
    declare -gA TO FROM
    mkfifo "$1.in" "$1.out"
    exec {to}<>"$1.in" {from}<>"$1.out"
    TO[$1]=$to FROM[$1]=$from
    spawn etcd-store "${2:-$ETCD_URLS}" "${3:-/mq}" <"$1.in" >"$1.out"
}

# ask NAME WORD...
ask() {
    local answer
    echo "${*:2}" >&"${TO[$1]}"
    read -r -t "$WAIT_SECONDS" -u "${FROM[$1]}" answer
    echo "$answer"
}

# take NAME: gets the lease, and loads the store into the file `loaded`.
take() {
    wait_for prints ok ask "$1" hold
    prints ok ask "$1" load loaded
}

@test "a writer that is deposed is refused, and must load again before it writes" {
    start_etcd 1
    echo one >one && echo two >two && echo stale >stale
    open_store old && open_store new
    take old
    prints ok ask old append one
    prints other ask new hold

    # Its lease runs out, and it is not told.
    take new
    prints ok ask new append two
    run ask old append stale
    assert_output --partial 'no longer holds the lease'
    prints other ask old hold

    # With a lease that is alive, only the fence stands in its way.
    prints ok ask new hold
    etcd_delete /mq:holder
    wait_for prints ok ask old hold
    run ask new compact stale
    assert_output --partial 'no longer holds the lease'
    run ask old append stale
    assert_output --partial 'may have written'
    take old
    assert_equal "$(<loaded)" $'one\ntwo'
}

@test "writes of any size are whole or absent, history is dropped, and clusters keep apart" {
    start_etcd 1
    head -c 9000000 /dev/urandom >large # over 128 pieces
    head -c 200000 /dev/urandom >medium
    open_store a
    take a
    cat large >expected
    prints ok ask a append large
    for i in {1..300}; do # over a page of keys
        echo "$i" >small && echo "$i" >>expected
        ask a append small
    done >answers
    assert_equal "$(sort -u answers)" ok
    take a
    cmp loaded expected

    prints ok ask a compact medium
    prints ok ask a compact medium
    assert_equal "$(etcd_keys /mq:data | wc -l)" 4
    run etcd_post 1 kv/range '{"key": "AA==", "revision": "100"}'
    assert_output --partial 'has been compacted'

    local pid=$PID
    echo 'compact large' >&"${TO[a]}"
    until (($(etcd_keys /mq:data | wc -l) > 4)); do :; done
    kill_and_reap "$pid"
    etcd_delete /mq:holder
    open_store b
    take b
    cmp loaded medium || cmp loaded large
    cat loaded small medium >expected
    prints ok ask b append small
    prints ok ask b append medium
    take b
    cmp loaded expected

    open_store neighbour '' /mq/inner
    take neighbour
    assert [ ! -s loaded ]
    wait_for prints ok ask b hold
    etcd_delete "$(etcd_keys /mq:data | sed -n 2p)"
    run ask b load loaded
    assert_output --partial 'is damaged: a piece is missing'
}

@test "a write whose answer is lost is found by reading back, and is stored once" {
    start_etcd 1
    meddle_with_etcd lose 3
    open_store a "http://127.0.0.1:$(free_port),$MEDDLER_URL"
    take a
    for i in {1..12}; do
        echo "$i" >small
        prints ok ask a append small
    done
    take a
    assert_equal "$(<loaded)" "$(seq 12)"
    assert [ "$(grep -c lost faults)" -ge 6 ]
}
