# shellcheck shell=bash
# What the files here share, on top of what all bats files do. Starting a JVM takes a second or
# two, so one test often checks several things.

# shellcheck source=../cli/helpers.bash
source "${BASH_SOURCE[0]%/*}/../cli/helpers.bash"
# shellcheck source=kafka.bash
source "${BASH_SOURCE[0]%/*}/kafka.bash"

# shellcheck disable=SC2034 # where interop.mk puts the clients
INSTALLED=$ROOT/build/clients

# java_tool CLASS [ARGUMENT]...: runs one of Kafka's tools against $MQ_BROKER.
java_tool() {
    kafka_tool "$@" --bootstrap-server "$MQ_BROKER"
}

# java_produce TOPIC [OPTION]...
java_produce() {
    java_tool ConsoleProducer --topic "$@"
}

# java_consume TOPIC COUNT [OPTION]...: prints the first records of partition 0.
java_consume() {
    java_tool consumer.ConsoleConsumer --topic "$1" --partition 0 --offset earliest \
        --max-messages "$2" --timeout-ms $((WAIT_SECONDS * 1000)) "${@:3}"
}

# log_lines COUNT
log_lines() {
    awk -v count="$1" -f "$ROOT/tests/bench/lines.awk"
}

# offset_range TOPIC [OPTION]...: prints START-END for each partition, on one line.
offset_range() {
    mq-offsets range "$@" | cut -f 3,4 | tr '\t' - | xargs
}

# add_administrator NAME: returns when every broker knows it. It needs cli/security.bash.
add_administrator() {
    local address
    mq-auth allow "$1" admin '*'
    add_user "$1"
    for address in ${MQ_BROKER//,/ }; do
        MQ_BROKER=$address wait_for as_user "$1" mq-topic list
    done
}
