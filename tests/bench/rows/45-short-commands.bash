# shellcheck shell=bash disable=SC2016 # another shell expands the commands
# Short commands as whole processes, each beside `kcat -L` against Kafka.

COMMAND_REPEATS=20

# time_command COMMAND: it finds the topic in $T, which is also the name of a group that has read it.
time_command() {
    T=$TOPIC timed bash -ec "for _ in {1..$COMMAND_REPEATS}; do $1; done" >/dev/null
}

commands_turn() {
    local command
    use_cluster 1
    create_topic default
    echo x | mq-produce "$TOPIC"
    if [[ $SIDE == kafka ]]; then
        time_command 'kcat -L -b $MQ_BROKER'
    else
        mq-consume -g "$TOPIC" "$TOPIC" >/dev/null
    fi
    for command in 'echo x | mq-produce $T' 'mq-consume $T' \
        'mq-topic '{list,describe,'config $T'} 'mq-offsets '{list,'show $T','range $T'} \
        'mq-replicate '{brokers,status,plan} 'mq-auth '{rules,'user list'}; do
        [[ $SIDE == kafka ]] || time_command "$command"
        sample "${command% \$T}" ms 1x "$WALL_US" "${COMMAND_REPEATS}e3"
    done
    if [[ $SIDE == mq ]]; then
        expect <(printf 'x\n%.0s' $(seq 0 "$COMMAND_REPEATS")) read_back
        mq-offsets delete "$TOPIC"
    fi
    delete_topic
}

row commands alternate commands_turn
