# shellcheck shell=bash
# Apache Kafka as a peer: gets it from Maven Central, runs its tools, and runs
# KRaft clusters on loopback. cluster.bash describes a cluster's directory.
#
#     kafka_start "$dir" 3 num.partitions=6
#     kafka_tool TopicCommand --bootstrap-server "$(cluster_brokers "$dir")" --list
#     cluster_stop "$dir"

KAFKA_SCRIPTS=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
KAFKA_VERSION=${KAFKA_VERSION:-4.4.0}
KAFKA_JARS=$(realpath -m "$KAFKA_SCRIPTS/../../build/kafka-$KAFKA_VERSION")

# shellcheck source=cluster.bash
source "$KAFKA_SCRIPTS/cluster.bash"

# These start soonest and take least memory. The benchmark sets its own for servers.
KAFKA_TOOL_JVM=(-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC)
KAFKA_SERVER_JVM=("${KAFKA_TOOL_JVM[@]}")

# Puts the jars in $KAFKA_JARS, unless they are there.
kafka_fetch() {
    [[ ! -d $KAFKA_JARS ]] || return 0
    echo "Getting Apache Kafka $KAFKA_VERSION from Maven Central into $KAFKA_JARS" >&2
    mvn --batch-mode --quiet --file "$KAFKA_SCRIPTS/pom.xml" dependency:copy-dependencies \
        -Dkafka.version="$KAFKA_VERSION" -DoutputDirectory="$KAFKA_JARS.part" >&2 &&
        mv "$KAFKA_JARS.part" "$KAFKA_JARS"
}

# kafka_java CLASS-OR-SOURCE-FILE [ARGUMENT]...: runs a program on Kafka's jars.
kafka_java() {
    (kafka_java_exec "$@")
}

# The same in place of the shell, so that a background job's process id is the JVM's.
kafka_java_exec() {
    exec java "${KAFKA_TOOL_JVM[@]}" -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
        -cp "$KAFKA_JARS/*" "$@"
}

# kafka_tool CLASS [ARGUMENT]...: TopicCommand, say, or consumer.ConsoleConsumer.
kafka_tool() {
    kafka_java "org.apache.kafka.tools.$1" "${@:2}"
}

# kafka_format DIR NODES [KEY=VALUE]...: lays out a cluster without starting it.
# Every node is a broker, and the first three are also controllers.
kafka_format() {
    local dir=$1 count=$2 id ports voters=() cluster_id
    local quorum=$((count < 3 ? 1 : 3)) replicas=$((count < 3 ? count : 3))
    shift 2
    kafka_fetch || return
    cluster_id=$(printf 'mq-peer-%08x' "$SRANDOM" | base64 | tr -d =)
    mapfile -t -O 1 ports < <(unused_ports $((count + quorum)))
    for ((id = 1; id <= quorum; id++)); do
        voters+=("$id@127.0.0.1:${ports[count + id]}")
    done

    for ((id = 1; id <= count; id++)); do
        local address=127.0.0.1:${ports[id]}
        local roles=broker listeners=PLAINTEXT://$address
        if ((id <= quorum)); then
            roles+=,controller
            listeners+=,CONTROLLER://${voters[id - 1]#*@}
        fi
        mkdir -p "$dir/$id"
        echo "$address" >"$dir/$id/address"
        printf '%s\n' >"$dir/$id/server.properties" \
            "node.id=$id" \
            "process.roles=$roles" \
            "listeners=$listeners" \
            "advertised.listeners=PLAINTEXT://$address" \
            "controller.listener.names=CONTROLLER" \
            "controller.quorum.voters=$(IFS=, && echo "${voters[*]}")" \
            "log.dirs=$dir/$id/data" \
            "offsets.topic.replication.factor=$replicas" \
            "transaction.state.log.replication.factor=$replicas" \
            "transaction.state.log.min.isr=$(((replicas + 1) / 2))" \
            "$@"
        kafka_java kafka.tools.StorageTool format --cluster-id "$cluster_id" \
            --config "$dir/$id/server.properties" >/dev/null || return
    done
}

# kafka_launch DIR/ID: starts one node, or starts it again, and returns at once.
kafka_launch() {
    node_run "$1" java "${KAFKA_SERVER_JVM[@]}" -Dorg.slf4j.simpleLogger.showDateTime=true \
        -cp "$KAFKA_JARS/*" kafka.Kafka "$1/server.properties"
}

# kafka_await DIR/ID: returns when the node serves.
kafka_await() {
    node_await "$1" grep -q 'Kafka Server started' "$1/log"
}

# kafka_start DIR NODES [KEY=VALUE]...: formats a cluster and returns when it serves.
kafka_start() {
    kafka_format "$@" && cluster_each "$1" kafka_launch && cluster_each "$1" kafka_await
}
