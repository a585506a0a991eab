# shellcheck shell=bash
# kcat on its defaults joins a new group. Later a second one joins, and later leaves, while records
# trickle in. Members hear of that through heartbeats 3 s apart, so from run to run it comes at
# another moment between two of them.

# start_member: sets $MEMBER to its process id, and $NEWS to a descriptor with all that it says.
start_member() {
    exec {NEWS}< <(exec kcat -b "$MQ_BROKER" -u -X auto.offset.reset=earliest -f 'record\n' \
        -G "$TOPIC" "$TOPIC" 2>&1)
    MEMBER=$!
}

# time_until LABEL TARGET SINCE DESCRIPTOR PATTERN: samples the time until such a line comes.
time_until() {
    local line=
    # shellcheck disable=SC2053 # a pattern
    until [[ $line == $5 ]]; do
        read -r -t 60 -u "$4" line || fail "on $SIDE, kcat never said $5"
    done
    sample "$1" ms "$2" $((${EPOCHREALTIME/./} - $3)) 1e3
}

trickle() {
    for _ in {1..600}; do
        echo record
        sleep 0.1
    done
}

groups_turn() {
    local began first first_news producer calm
    calm=$(awk -v run="$RUN" -v runs="$RUNS" 'BEGIN { print 3 + 3 * (run + 0.5) / (runs + 1) }')
    use_cluster 1
    create_topic default -p 2
    echo record | mq-produce "$TOPIC"
    mq-produce "$TOPIC" < <(trickle) &
    producer=$!

    began=${EPOCHREALTIME/./}
    start_member
    time_until 'groups, first record' 10x "$began" "$NEWS" record
    first=$MEMBER first_news=$NEWS

    sleep "$calm"
    began=${EPOCHREALTIME/./}
    start_member
    time_until 'groups, one joins' 1x "$began" "$NEWS" '*assigned: *'

    sleep "$calm"
    began=${EPOCHREALTIME/./}
    kill "$MEMBER"
    time_until 'groups, one leaves' 1x "$began" "$first_news" '*assigned: *,*'

    kill "$first" "$producer"
    wait "$first" "$MEMBER" "$producer" || true
    exec {NEWS}<&- {first_news}<&-
    delete_topic
}

row groups alternate groups_turn
