#!/usr/bin/env bats
# Topics, groups, transactions and connections come and go, each under a new name, while the
# daemons and three tools that never end are watched. Whatever is kept for one that has gone shows
# as growth. The samples are left in $MQ_TEST_SAMPLES.

load ../cli/helpers
load ../cli/cluster

CODECS=(gzip snappy lz4 zstd)

# What Kafka's defaults keep for days is kept for seconds, so that a steady state is reached.
KEPT_MS=15000

start_everything() {
    local id
    start_coordinator coord --dir coord --set transactional.id.expiration.ms=$KEPT_MS
    WATCHED[coordinator]=$(pid_of coord)
    for id in 1 2 3; do
        add_broker "$id" --set producer.id.expiration.ms=$KEPT_MS
        WATCHED[broker$id]=$(pid_of "$id")
    done
    mq-topic create shipped -p 2 --set retention.ms=$KEPT_MS
    mq-topic create filtered --set retention.ms=$KEPT_MS
    mq-topic create keyed --set cleanup.policy=compact --set segment.bytes=20000
    : >app.log
    spawn mq-produce --follow --resume soak shipped app.log
    WATCHED[shipper]=$PID
    spawn mq-consume --follow -g filter --exec cat --into filtered shipped
    WATCHED[filter]=$PID
    spawn mq-consume --follow -g reader filtered >/dev/null
    WATCHED[reader]=$PID
}

# churn_topic NAME CODEC: a topic, a group and a transactional id, from birth to death.
churn_topic() {
    mq-topic create "$1" -p 2
    seq 200 | mq-produce -z "$2" "$1"
    seq 20 | mq-produce --atomic "$1"
    mq-topic alter "$1" --set retention.ms=3600000
    [[ $(mq-consume -g "$1" "$1" | wc -l) == 220 ]]
    mq-offsets delete "$1"
    mq-topic delete "$1"
}

# Connections that leave in the middle of a request, and of a wait for records.
churn_connections() {
    local address
    address=$(address_of $(($1 % 3 + 1)))
    printf '\0\0\1\0half' >"/dev/tcp/${address/://}"
    timeout -s KILL 0.2 mq-consume --follow --from end shipped >/dev/null || (($? == 137))
} 2>/dev/null

churn_log() {
    seq -f "round $1 line %.0f" 50 >>app.log
    seq -f "key%.0f $1" 20 | mq-produce -K ' ' keyed
    if (($1 % 20 == 0)); then
        mv app.log app.log.1
        : >app.log
    fi
}

sample() {
    local name pid descriptors
    for name in "${!WATCHED[@]}"; do
        pid=${WATCHED[$name]}
        ! has_ended "$pid" || fail "$name has ended"
        descriptors=("/proc/$pid/fd"/*)
        awk -v OFS='\t' -v name="$name" -v second="$SECONDS" -v open="${#descriptors[@]}" \
            '$1 == "VmRSS:" { print name, second, $2, open }' "/proc/$pid/status"
    done
}

@test "memory and descriptors stay flat while all else comes and goes" {
    local round end=$((SECONDS + MQ_TEST_SECONDS))
    declare -A WATCHED=()
    start_everything
    for ((round = 1; SECONDS < end; round++)); do
        churn_topic "passing-$round" "${CODECS[round % ${#CODECS[@]}]}"
        churn_connections "$round"
        churn_log "$round"
        sleep 0.5 # keeps the load light
        sample >&4
    done 4>"$MQ_TEST_SAMPLES"
    run -0 jq -nrR -f "$BATS_TEST_DIRNAME/flat.jq" "$MQ_TEST_SAMPLES"
    printf '# %s\n' "$((round - 1)) rounds; the medians of each quarter:" "${lines[@]}" >&3
    refute_output --partial GROWS
}
