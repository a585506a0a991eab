#!/usr/bin/env bats
# What the daemons log when something is wrong, and when it is over.

load helpers
load tools
load cluster

# story NODE: its lines, without times, names and ports.
story() {
    cut -d ' ' -f 3- "$(node_name "$1").log" | sed 's/127.0.0.1:[0-9]*/ADDRESS/'
}

# tells NODE PATTERN...: its log has a line for each, and no others.
tells() {
    local lines i=0 pattern
    mapfile -t lines < <(story "$1")
    printf '%s\n' "${lines[@]}"
    for pattern in "${@:2}"; do
        # shellcheck disable=SC2053 # a pattern
        [[ ${lines[i++]-} == $pattern ]] || return
    done
    ((i == ${#lines[@]}))
}

@test "the coordinator tells of a lost broker, of what that puts out of service, and of the end" {
    start_cluster 2 --set broker.session.timeout.ms=60000
    mq-topic create copied --assign 2:1
    mq-topic create single --assign 2,2
    kill_nodes 2
    lost=('broker 2 at ADDRESS is not answering; *start it again'
        "*out of service: 2 with no leader, 0 with too few*'mq-replicate status --check' names them*")
    wait_for tells coord "${lost[@]}"
    start_nodes 2
    wait_for grep -q 'all replicas in sync' coord.log
    sed -i '/in service again$/d' coord.log
    tells coord "${lost[@]}" 'broker 2 is back' 'all partitions are in service, and all replicas in sync'
    tells 2
}

@test "a leader that its followers cannot reach is named by them, and they by the coordinator" {
    start_coordinator coord --dir coord --set replica.lag.time.max.ms=1000
    add_broker 1
    add_broker 2 --advertise "127.0.0.1:$(free_port)"
    mq-topic create -b "$(address_of 1)" --timeout 1s t --assign 2:1 || true
    wait_for tells 1 'cannot copy from broker 2 at ADDRESS: *refused; *--advertise'
    wait_for tells coord 'broker 1 has fallen behind broker 2, *check its disk and network'
}

@test "a broker tells once that it has no coordinator, and once that it has" {
    start_cluster 1
    stop_nodes coord
    wait_for tells 1 'cannot use the coordinator at ADDRESS: *nothing fails over until*'
    start_nodes coord
    wait_for tells 1 'cannot use the coordinator*' 'the coordinator is there now'
}

@test "a flood of bad clients is cut short on both daemons" {
    start_cluster 1
    began=$SECONDS
    for node in 1 coord; do
        address=$(address_of "$node")
        for _ in {1..120}; do
            exec {fd}<>"/dev/tcp/${address/://}"
            printf 'GET / HTTP/1.0\r\n\r\n' >&"$fd"
            read -r -u "$fd" _ 2>/dev/null || true
            exec {fd}<&-
        done
        count=$(story "$node" | grep -c 'may be speaking another protocol')
        ((count >= 50 && count <= 51 + (SECONDS - began) / 10))
    done
}
