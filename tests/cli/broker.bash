# shellcheck shell=bash
# What the tests of the broker and its files share, on top of helpers.bash and tools.bash.

# probe STEP...: see tests/fault/prober.c.
probe() {
    prober "${MQ_BROKER##*:}" "$@"
}

# produce_step TOPIC VALUES [WORD]...: a step that sends one batch.
produce_step() {
    echo "produce 9 acks=-1 timeout_ms=60000 topics.name=$1 topics.partitions.records=$2 ${*:3}"
}

# fetch_step TOPIC OFFSET [WORD]...
fetch_step() {
    echo "fetch 12 topics.topic=$1 topics.partitions.fetch_offset=$2" \
        "topics.partitions.partition_max_bytes=10000000 ${*:3}"
}

# range_of TOPIC: "START END" of its only partition.
range_of() {
    mq-offsets range "$1" | cut -f3,4 | tr '\t' ' '
}

# segment_of TOPIC [BASE]
segment_of() {
    printf '%s/%s-0/%020d.log\n' "$BROKER" "$1" "${2:-0}"
}

# segment_bytes: what all segments hold, with those in the trash or deleted but still open.
segment_bytes() {
    {
        find "$BROKER" -type f \( -name '*.log' -o -path '*/trash/*' \) -printf '%s\n'
        find "/proc/$BROKER_PID/fd" -lname '* (deleted)' -exec stat -L -c %s {} +
    } | awk '{ sum += $1 } END { print sum + 0 }'
}

# produce_tens TOPIC: the numbers 0 to 49, each at its own offset, in batches of ten.
produce_tens() {
    local first
    for first in 0 10 20 30 40; do
        probe "$(produce_step "$1" "$(seq -s , "$first" $((first + 9)))")" | grep -q ' error_code=0 '
    done
}

# position_of TOPIC OFFSET: where the batch that starts with it lies in its segment.
position_of() {
    mq-log dump "$BROKER/$1-0" | awk -v offset="$2" '$3 == offset { print $6 }'
}

# overwrite FILE POSITION TEXT
overwrite() {
    printf %b "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# fingerprint DIRECTORY: changes with any file in it.
fingerprint() {
    find "$1" -type f -exec cksum {} + | sort
}

# assert_logged TEXT: the broker has logged just one line since the last call, and it has TEXT.
assert_logged() {
    wait_for test -s "$BROKER.log"
    [[ $(wc -l <"$BROKER.log") == 1 && $(<"$BROKER.log") == *"$1"* ]] ||
        fail "expected one line with '$1', got: $(<"$BROKER.log")"
    : >"$BROKER.log"
}

# limited ULIMIT-OPTION VALUE: brokers started from now on run under that limit.
limited() {
    printf 'ulimit %s %s && exec "$@"\n' "$1" "$2" >"$SANDBOX/limited"
    # shellcheck disable=SC2034 # for launch_broker
    BROKER_PREFIX="bash $SANDBOX/limited"
}

# peak_kib: the most memory that the broker has used.
peak_kib() {
    awk '$1 == "VmHWM:" { print $2 }' "/proc/$BROKER_PID/status"
}

# For a start that should fail.
brokerd() {
    timeout "$WAIT_SECONDS" mq-brokerd --dir broker --listen 127.0.0.1:0 "$@"
}
