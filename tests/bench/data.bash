# shellcheck shell=bash
# The records: making them, giving them a topic, and checking what comes back.

# kcat's fastest settings against Kafka, found by trying; a row uses the same against mq.
#
# Producing in bulk, kcat is bound by its own CPU: longer linger, other queue and batch sizes,
# acks=1 and lz4 were no faster beyond the noise. Consuming, it takes up to four times as long
# when its queue fills, since it then sleeps for a second.
# shellcheck disable=SC2034 # the rows read them
{
    KCAT_PRODUCE=(kcat -P -X socket.nagle.disable=true)
    KCAT_CONSUME=(kcat -C -q -o beginning -X fetch.wait.max.ms=10
        -X fetch.message.max.bytes=8000000 -X queued.min.messages=10000000
        -X queued.max.messages.kbytes=2097151)
}

# scaled COUNT: prints COUNT times $SCALE, and at least 1.
scaled() {
    awk -v count="$1" -v scale="$SCALE" \
        'BEGIN { count *= scale; printf "%.0f\n", count < 1 ? 1 : count }'
}

# Makes $INPUT, of $INPUT_LINES lines: five million of 100 bytes, or $LOG over and over to the
# same size. Empty lines are left out, because kcat drops them.
make_input() {
    local lines size
    lines=$(scaled 5000000)
    INPUT=$WORK/input
    if [[ -z ${LOG-} ]]; then
        awk -v count="$lines" -f "$BENCH/lines.awk" >"$INPUT"
    else
        grep -a . <"$LOG" >"$INPUT" || fail "LOG=$LOG has no text"
        while size=$(stat -c %s "$INPUT") && ((size < lines * 100)); do
            dd if="$INPUT" of="$INPUT" iflag=count_bytes count="$size" bs=1M oflag=append \
                conv=notrunc status=none
        done
        lines=$(head -c $((lines * 100)) "$INPUT" | wc -l)
        truncate -s "$(head -n $((lines ? lines : 1)) "$INPUT" | wc -c)" "$INPUT"
    fi
    INPUT_LINES=$(wc -l <"$INPUT")
    sync --file-system "$WORK"
}

# take_lines COUNT: makes $PART of the first $PART_LINES lines of the input, COUNT if it is scaled
# and there are that many.
# shellcheck disable=SC2034 # the rows read it
take_lines() {
    PART=$WORK/part
    head -n "$(scaled "$1")" "$INPUT" >"$PART"
    PART_LINES=$(wc -l <"$PART")
}

TOPICS_MADE=0

# create_topic FLUSHING [OPTION]...: makes a new $TOPIC with mq-topic's options, and returns when
# all is quiet. FLUSHING is `default` (mq does, Kafka does not), `neither` or `both`.
create_topic() {
    local flushing=()
    case $SIDE,$1 in
    mq,neither) flushing=(--set flush.messages=9223372036854775807) ;;
    kafka,both) flushing=(--set flush.messages=1) ;;
    esac
    TOPIC=bench$((++TOPICS_MADE))
    mq-topic create "$TOPIC" "${flushing[@]}" "${@:2}"
    mq-offsets range "$TOPIC" >/dev/null # waits for every partition's leader
    settle
    touch_page_cache
}

# A virtual machine may hand memory that has been free for two seconds back to its host, and
# writing through such pages takes three times as long. This leaves enough fresh ones for a turn
# that stores $COPIES of the input.
touch_page_cache() {
    dd if=/dev/zero of="$WORK/zeros" bs=1M count="$(scaled $((700 * ${COPIES:-1})))" status=none
    rm "$WORK/zeros"
}

topic_has_left_disk() {
    [[ -z $(find "$CLUSTER" -name "$TOPIC-*" -print -quit 2>/dev/null) ]]
}

delete_topic() {
    mq-topic delete "$TOPIC"
    poll_until 120 topic_has_left_disk
}

# read_back [KCAT-OPTION]...: prints all of $TOPIC.
read_back() {
    "${KCAT_CONSUME[@]}" -b "$MQ_BROKER" -t "$TOPIC" -e -X check.crcs=true "$@"
}

# expect FILE COMMAND...: ends the benchmark unless COMMAND prints just what FILE holds.
expect() {
    "${@:2}" | cmp - "$1" >&2 || fail "$SIDE did not give back the records that were sent"
}

# The JVM compiles a method only after thousands of calls, and a bulk turn makes a few hundred
# requests. Without this, Kafka's CPU time goes on falling for ten turns.
warm_up() {
    local batch
    create_topic neither
    for batch in 1 20 500 10000; do
        head -n "$(scaled $((batch * 30000)))" "$INPUT" |
            "${KCAT_PRODUCE[@]}" -b "$MQ_BROKER" -t "$TOPIC" -X batch.num.messages=$batch
    done
    read_back -X fetch.message.max.bytes=50000 >/dev/null
    delete_topic
}
