# shellcheck shell=bash
# A cluster of servers on loopback, Kafka's or ours, described by a directory:
#
#     DIR/ID/address    HOST:PORT, where node ID serves clients
#     DIR/ID/pid        while it runs
#     DIR/ID/log        what it printed since it last started
#     DIR/ID/data/
#
# No state lives in variables, so any shell that knows DIR can stop the cluster.

# poll_until SECONDS COMMAND...
poll_until() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "timed out waiting for: $*" >&2
            return 1
        fi
        sleep 0.02
    done
}

# unused_ports COUNT: prints that many, one a line. They lie above the ports that
# Linux gives to outgoing connections, so a node finds its own free on restart, and
# apart from those that tests/cli/helpers.bash hands out.
unused_ports() {
    local taken port count=$1
    taken=$(awk '{ print $2 }' /proc/net/tcp*)
    while ((count > 0)); do
        port=$((61000 + SRANDOM % 4500))
        [[ $taken != *$(printf :%04X "$port")* ]] || continue
        taken+=$(printf :%04X "$port")
        count=$((count - 1))
        echo "$port"
    done
}

# A zombie counts, since nothing may be there to reap an orphan, but only when its last
# thread is gone: until then it holds its ports and locks.
process_has_ended() {
    ! grep -qs '^State:.[^Z]\|^Threads:.\([2-9]\|1.\)' "/proc/$1/status"
}

# node_run DIR/ID COMMAND...: starts the node's server and returns at once.
node_run() {
    local node=$1
    shift
    : >"$node/log"
    # bats waits for whatever holds descriptor 3.
    "$@" </dev/null >>"$node/log" 2>&1 3>&- &
    echo $! >"$node/pid"
    disown $!
}

node_is_ready_or_gone() {
    "${@:2}" || process_has_ended "$(<"$1/pid")"
}

# node_await DIR/ID COMMAND...: returns when COMMAND says that the node serves, or fails with the
# end of its log.
node_await() {
    poll_until 180 node_is_ready_or_gone "$@" && "${@:2}" && return
    echo "the server in $1 did not start:" >&2
    tail -n 20 "$1/log" >&2
    return 1
}

# node_stop DIR/ID [SIGNAL]: returns when the process is gone.
node_stop() {
    local pid
    [[ -e $1/pid ]] || return 0
    pid=$(<"$1/pid")
    process_has_ended "$pid" || kill -s "${2:-KILL}" "$pid"
    poll_until 60 process_has_ended "$pid" && rm "$1/pid"
}

# cluster_each DIR COMMAND [ARGUMENT]...: runs `COMMAND DIR/ID ARGUMENT...` for every node.
cluster_each() {
    local node
    for node in "$1"/[0-9]*; do
        "$2" "$node" "${@:3}" || return
    done
}

# cluster_stop DIR [SIGNAL]: the default, KILL, suits data that is about to be deleted.
cluster_stop() {
    cluster_each "$1" node_stop "${2:-KILL}"
}

# cluster_brokers DIR: prints HOST:PORT[,...].
cluster_brokers() {
    cat "$1"/*/address | paste -sd,
}

# cluster_pids DIR: prints them, one a line.
cluster_pids() {
    cat "$1"/*/pid
}
