# shellcheck shell=bash
# Numbered lines that keep flowing while a test causes faults: mq-produce writes them to the topic
# "ours" and mq-consume follows that, and idempotent kcat writes them to "theirs".

# number_lines NAME: prints until the file `enough` exists, and leaves its count in NAME.count.
number_lines() {
    exec awk -v count_file="$1.count" 'BEGIN {
        while (count < 2000000 && (getline line < "enough") < 0) {
            for (i = 0; i < 100; i++)
                print ++count
            fflush()
            system("exec sleep 0.04")
        }
        print count > count_file
    }'
}

# start_traffic [MQ-TOPIC-OPTION]...
start_traffic() {
    mq-topic create ours "$@"
    mq-topic create theirs "$@"
    mkfifo ours.pipe theirs.pipe
    spawn sh -c 'exec mq-produce --timeout 2m ours <ours.pipe' 2>ours.err
    TRAFFIC_PIDS=("$PID")
    # -E, since it would take an outage of all brokers for the end. It leaves a frozen leader
    # only when its requests there have timed out, by default after a minute. It must not be made to
    # look for leaders more often: if librdkafka 2.0 knows the new one before such a timeout, it may
    # skip the batch that timed out, and then dies of the broker's refusal.
    spawn sh -c 'exec "$@" <theirs.pipe' - kcat -P -E -b "$MQ_BROKER" -t theirs \
        -X enable.idempotence=true -X socket.timeout.ms=2000 -X reconnect.backoff.max.ms=200 \
        -X sticky.partitioning.linger.ms=0 2>theirs.err
    TRAFFIC_PIDS+=("$PID")
    spawn number_lines ours >ours.pipe
    spawn number_lines theirs >theirs.pipe
    spawn mq-consume -f ours >followed 2>followed.err
    await_traffic
}

partition_ends() {
    mq-topic describe ours theirs --timeout 1s | cut -f7 | paste -sd ' ' | grep -v -- -
}

ends_are_beyond() {
    local before=("$@") after i
    read -ra after < <(partition_ends) || return
    for i in "${!before[@]}"; do
        ((after[i] > before[i])) || return
    done
}

note_ends() {
    read -ra ENDS < <(partition_ends)
}

# Returns once every partition of both topics has committed something new.
await_traffic() {
    wait_for note_ends
    wait_for ends_are_beyond "${ENDS[@]}"
}

# assert_numbered COUNT: its input has lines of "PARTITION NUMBER", with each number once and each
# partition's in order.
assert_numbered() {
    awk -v count="$1" '
        $2 <= last[$1] || $2 > count || seen[$2]++ { print "out of place: " $0; exit 1 }
        { last[$1] = $2 }
        END { if (NR != count) { print NR " lines of " count; exit 1 } }'
}

has_lines() {
    (($(wc -l <"$1") >= $2))
}

# Ends the writers, and checks that nothing was lost, repeated or reordered.
finish_traffic() {
    local pid topic
    touch enough
    for pid in "${TRAFFIC_PIDS[@]}"; do
        await "$pid" || fail "a writer failed: $(tail ours.err theirs.err)"
    done
    for topic in ours theirs; do
        mq-consume "$topic" --format '%p %s\n' | assert_numbered "$(<$topic.count)"
    done
    wait_for has_lines followed "$(<ours.count)"
    sort -n followed | cmp - <(seq "$(<ours.count)")
}

# Waits until all replicas are in sync, and compares them.
assert_replicas_agree() {
    wait_for mq-replicate status --check
    mq-replicate verify >verified || fail "$(<verified)"
}

# leader_epochs DIRECTORY: those under which a broker's records were written, on one line.
leader_epochs() {
    mq-log dump --json "$1" | jq -rs 'map(.epoch) | unique | join(" ")'
}
