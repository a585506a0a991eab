# shellcheck shell=bash disable=SC2016 # another shell expands the commands
# Short commands as whole processes, each beside `kcat -L` against Kafka.

COMMAND_REPEATS=20

# time_command COMMAND: it finds the topic in $T, which is also the name of a group that has read it.
# $N counts the repeats.
time_command() {
    T=$TOPIC D=$CLUSTER/1/data timed bash -ec "for N in {1..$COMMAND_REPEATS}; do $1; done" >/dev/null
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
        'mq-topic '{create,'alter -p 2',delete}' $T-$N' 'mq-topic trim --before $N $T' \
        'mq-offsets reset $T $T --to end' 'mq-log dump $D/$T-0' \
        'mq-replicate '{brokers,status,plan} 'mq-auth '{rules,'user list'}; do
        [[ $SIDE == kafka ]] || time_command "$command"
        sample "${command%% \$[TND]*}" ms 1x "$WALL_US" "${COMMAND_REPEATS}e3"
    done
    if [[ $SIDE == mq ]]; then
        expect <(printf '0\t%d\t%d\n' "$COMMAND_REPEATS" $((COMMAND_REPEATS + 1))) \
            cut -f 2-4 <(mq-offsets range "$TOPIC")
        mq-offsets delete "$TOPIC"
    fi
    delete_topic
}

row commands alternate commands_turn
