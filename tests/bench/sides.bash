# shellcheck shell=bash
# The systems. Each has the same functions, called as "${SIDE}_launch" and so on:
#
#     describe                       prints its version
#     format DIR NODES [KEY=VALUE]   as in kafka.bash; mq ignores Kafka's settings
#     launch DIR/ID, await DIR/ID    the same
#     freeze DIR, thaw DIR           around the other side's turn

# What Kafka's start script passes. The larger heap that its manual shows is for a broker with
# thousands of partitions, and would count against it in the memory row.
# shellcheck disable=SC2034 # kafka_launch reads it
KAFKA_SERVER_JVM=(-Xms1g -Xmx1g -server -XX:+UseG1GC -XX:MaxGCPauseMillis=20
    -XX:InitiatingHeapOccupancyPercent=35 -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15)

# shellcheck disable=SC2034 # turns.bash reads these
{
    KAFKA_TUNING=(
        # Linux sizes socket buffers better than the fixed 100 KiB.
        socket.send.buffer.bytes=-1 socket.receive.buffer.bytes=-1
        "num.recovery.threads.per.data.dir=$(nproc)"
        # Otherwise deleted topics stay for a minute, and are written back in later turns.
        log.segment.delete.delay.ms=0 log.initial.task.delay.ms=0
        # Otherwise a transaction that follows another at once waits 20 ms.
        add.partitions.to.txn.retry.backoff.ms=1
    )

    # A cluster that is frozen between turns must not take its brokers for dead.
    KAFKA_FREEZABLE=(broker.session.timeout.ms=3600000)
}

kafka_describe() {
    echo "Apache Kafka $KAFKA_VERSION on $(java --version | head -n 1)"
}

# kafka_signal SIGNAL DIR
kafka_signal() {
    cluster_pids "$2" | xargs kill -s "$1"
}

kafka_freeze() {
    kafka_signal STOP "$1"
}

kafka_thaw() {
    kafka_signal CONT "$1"
}

mq_describe() {
    echo "$(mq-brokerd --version) ($(git -C "$BENCH" describe --always --dirty 2>/dev/null ||
        echo 'no commit'))"
}

# Several brokers get a coordinator, as node 0. It has no `address`, since it serves no clients.
mq_format() {
    local id ports
    mapfile -t ports < <(unused_ports $(($2 + 1)))
    for ((id = 1; id <= $2; id++)); do
        mkdir -p "$1/$id"
        echo "127.0.0.1:${ports[id]}" >"$1/$id/address"
    done
    if (($2 > 1)); then
        mkdir "$1/0"
        echo "127.0.0.1:${ports[0]}" >"$1/coordinator"
    fi
}

mq_launch() {
    local id=${1##*/} coordinator=$1/../coordinator command
    if ((id == 0)); then
        command=(mq-coordd --listen "$(<"$coordinator")")
    else
        command=(mq-brokerd --listen "$(<"$1/address")")
        [[ -z ${OVER_TLS-} ]] || command+=(--tls-cert "$OVER_TLS/both.pem")
        [[ ! -e $coordinator ]] || command+=(--id "$id" --coord "$(<"$coordinator")")
    fi
    node_run "$1" "${command[@]}" --dir "$1/data" --ready-fd 4 4>"$1/ready"
}

mq_await() {
    node_await "$1" test -s "$1/ready"
}

# An idle mq-brokerd takes nothing from Kafka.
mq_freeze() {
    :
}

mq_thaw() {
    :
}

nats_describe() {
    echo "$(nats-server --version), with nats.go $(awk '$1 ~ /nats.go$/ { print $2 }' \
        "$BENCH/jetstream/go.mod")"
}

# It runs alone, and never outlives its turn.
nats_format() {
    mq_format "$1" 1
    {
        echo "listen: \"$(<"$1/1/address")\""
        echo 'jetstream {'
        echo "store_dir: \"$1/1/data\""
        [[ $NATS_FLUSHING != both ]] || echo 'sync_interval: always'
        echo '}'
    } >"$1/1/nats.conf"
}

nats_launch() {
    node_run "$1" nats-server --config "$1/nats.conf"
}

nats_await() {
    node_await "$1" grep -q 'Server is ready' "$1/log"
}
