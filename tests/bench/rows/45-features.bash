# shellcheck shell=bash disable=SC2016,SC2034 # another shell expands the commands
# Each feature of mq-produce ("in") and mq-consume ("out"), beside the fastest way to do the same
# with kcat and other tools. kcat compresses at the level that mq does, and is spared checksums,
# groups and transactions.

# feature LABEL [SETTING=VALUE]...: the settings are the first variables below. Those that are
# commands find the topic in $T, the lines to send in $IN, and kcat for that topic in $SEND and $READ.
feature() {
    local lines=1500000 shape=cat # $IN is so many lines of the input, passed through this
    local options=''              # for mq-topic create
    local timing='in out'
    local kafka_in='$SEND -l $IN' mq_in='mq-produce $T $IN'
    local kafka_out='$READ' mq_out='mq-consume $T'
    local result='' # prints what "out" has made; if empty, "out" runs again
    local got=cat wanted='cat $IN' # the result, passed through the one, must be what the other prints
    local floor_in='' floor_out='' # the least that these take; a bare broker is at $PORT
    local "${@:2}"
    local -x IN=$WORK/feature.in OUT=$WORK/feature.out
    local -A topics
    take_lines "$lines"
    bash -c "$shape" <"$PART" >"$IN"
    bash -c "$wanted" >"$WORK/feature.wanted"
    if [[ $floor_in$floor_out ]]; then beside_floor feature "$1"; else alternate feature_turn "$1"; fi
    rm -f "$WORK"/feature.*
}

# mq deletes them a second after a trim, and Kafka not for minutes.
segments_have_gone() {
    [[ -z $(find "$DATA" -path "*/$TOPIC-[0-9]*/*.log" -print -quit 2>/dev/null) ]]
}

# A side keeps its topic from turn to turn, and fills it anew if that is timed.
feature_turn() {
    local in=${SIDE}_in out=${SIDE}_out
    use_cluster 1
    if ((RUN == 0)); then
        # shellcheck disable=SC2086 # a list of words
        create_topic default $options
        topics[$SIDE]=$TOPIC
    fi
    TOPIC=${topics[$SIDE]}
    local -x T=$TOPIC DATA=$CLUSTER/1/data KAFKA_JARS=$KAFKA_JARS \
        SEND="${KCAT_PRODUCE[*]} -b $MQ_BROKER -t $TOPIC" \
        READ="${KCAT_CONSUME[*]} -b $MQ_BROKER -e -t $TOPIC"
    if ((RUN == 0)) || is_among in "$timing"; then
        mq-topic trim "$TOPIC" --before end
        [[ $SIDE != mq ]] || poll_until 120 segments_have_gone
        settle
        touch_page_cache
        feature_step "$1" in "${!in}"
        sync --file-system "$WORK"
        settle
    fi
    [[ -z $result ]] || touch_page_cache
    ! is_among out "$timing" || feature_step "$1" out "${!out}"
    expect "$WORK/feature.wanted" bash -o pipefail -c "{ ${result:-${!out}}; } | $got"
    if ((RUN == RUNS)); then
        mq-topic delete --if-exists "$TOPIC-copy"
        delete_topic
    fi
}

feature_floor() {
    start_floor 1 default
    if [[ $floor_in ]]; then
        PORT=${PORTS[0]} feature_step "$1" in "$floor_in"
        floor_holds "$IN"
    fi
    if [[ $floor_out ]]; then
        # Large writes leave large pages in the cache, as the broker's do, and those are sent faster.
        dd if="$IN" of="$OUT" bs=2M conv=fsync status=none
        IN=$OUT feature_step "$1" out "$floor_out"
        rm "$OUT"
    fi
}

# feature_step LABEL in|out COMMAND
feature_step() {
    timed bash -o pipefail -c "$3" >/dev/null
    is_among "$2" "$timing" || return 0
    sample "$1, $2" s 3x "$WALL_US" 1e6
    [[ $SIDE != mq ]] || sample "$1, $2, memory" MiB '<64' "$PEAK_KIB" 1024
}

# record_size LABEL BYTES LINES
record_size() {
    feature "$1" lines="$3" shape="tr '\n' ' ' | fold -b -w $(($2 - 1)); echo" \
        options='--set max.message.bytes=16777216' \
        floor_in='bare-producer $IN $PORT' floor_out='bare-drain $IN' \
        kafka_in='$SEND -X message.max.bytes=2000000 -l $IN'
}

codec() {
    feature "$1" kafka_in="\$SEND -z $1 -X compression.level=1 -l \$IN" mq_in="mq-produce -z $1 \$T \$IN"
}

# Partitions come back interleaved in any way, but each key's records must keep their order.
keys() {
    local by_key='sort --stable --field-separator : --key 1,1 --buffer-size 500M'
    feature "keys over $1" lines=1000000 options="-p $1" \
        shape="awk '{ print \"key\" NR % 10000 \":\" \$0 }'" got="$by_key" wanted="$by_key \$IN" \
        kafka_in='$SEND -K : -l $IN' mq_in='mq-produce -K : $T $IN' \
        kafka_out='$READ -K :' mq_out='mq-consume -K : $T'
}

# pattern LABEL REGEX: into a pipe, since grep stops at the first match if it writes to /dev/null.
pattern() {
    local -x REGEX=$2
    feature "$1" timing=out wanted='grep -aE "$REGEX" $IN || true' \
        kafka_out='$READ | { grep -aE "$REGEX" || true; } | cat' \
        mq_out='mq-consume --grep "$REGEX" $T | cat'
}

# The floor gets each record as one line.
multiline() {
    local -x JOIN='{ printf "%s%s", NR == 1 ? "" : /^[0-9]+: / ? "\036" : "\n", $0 }
        END { printf "\036" }'
    feature multiline timing=in lines=3000000 wanted='awk "$JOIN" $IN' floor_in='bare-producer $IN.joined $PORT' \
        shape="awk '{ print (NR % 4 == 1 ? NR \": \" : \"\t\") \$0 }' |
            tee >(paste -d ' ' - - - - >\$IN.joined)" \
        kafka_in='awk "$JOIN" $IN | $SEND -D "\x1e"' mq_in='mq-produce --multiline "^[0-9]+: " $T $IN' \
        kafka_out='$READ -D "\x1e"' mq_out='mq-consume -D "\x1e" $T'
}

# No tool encrypts line by line. Kafka gets as many records, cut from one stream with no tags.
sealed() {
    local -x KEY=$WORK/feature.key
    local -x CIPHER="openssl enc -aes-256-ctr -bufsize 262144 -pbkdf2 -iter 1 -pass file:$KEY"
    mq-auth keygen "$KEY"
    feature seal lines=1000000 \
        kafka_in='$CIPHER -in $IN | base64 -w 132 | $SEND' mq_in='mq-produce --seal $KEY $T $IN' \
        kafka_out='$READ | base64 -d | $CIPHER -d' mq_out='mq-consume --unseal $KEY $T'
}

# Both start a command for every so many lines. Each shell's id names a new group.
command_for_each() {
    feature "exec by $1" timing=out kafka_out="\$READ | split -l $1 --filter cat" \
        mq_out="mq-consume -g \$T-\$\$ --batch $1 --exec cat \$T" floor_out="split -l $1 --filter cat \$IN"
}

row records-10b record_size '10 B' 10 200000
row records-1k record_size '1 KiB' 1024 4000000
row records-1m record_size '1 MiB' 1048576 4000000
row pipes feature pipe kafka_in='cat $IN | $SEND' mq_in='cat $IN | mq-produce $T' \
    kafka_out='$READ | cat' mq_out='mq-consume $T | cat'
row gz feature '.gz file' timing=in shape='gzip -1 | tee $IN.gz | gzip -d' \
    kafka_in='pigz -dc $IN.gz | $SEND' mq_in='mq-produce $T $IN.gz'
row gzip codec gzip
row snappy codec snappy
row lz4 codec lz4
row zstd codec zstd
row keys-1 keys 1
row keys-16 keys 16
row keys-1000 keys 1000
row json feature JSON lines=300000 wanted='jq -r .value $IN' got='jq -r ".value // .payload"' \
    shape='jq -Rc "{topic: \"t\", partition: 0, offset: 0, key: null, value: ., headers: []}"' \
    kafka_in='jq -r .value $IN | $SEND' mq_in='mq-produce --json $T $IN' \
    kafka_out='$READ -J' mq_out='mq-consume --json $T'
row format feature format timing=out lines=1000000 got='cut -d " " -f 6-' \
    kafka_out='$READ -f "%t %p %o %T %k %s\n"' mq_out='mq-consume --format "%t %p %o %T %k %s\n" $T'
row grep-word pattern 'grep, a word' 'DELETE|error'
row grep-regex pattern 'grep, a regex' '[0-9]{3}(ms| [a-z]+)'
row multiline multiline
row seal sealed
row exec command_for_each 10000
row exec-large command_for_each 100000
row into feature into timing=out result='$READ -t $T-copy && mq-topic trim $T-copy --before end' \
    kafka_out='$READ | $SEND -t $T-copy' mq_out='mq-consume -g $T-$$ --into $T-copy $T'
row output feature output timing=out result='cat $OUT && rm $OUT' \
    kafka_out='$READ >$OUT && sync $OUT' mq_out='mq-consume -g $T-$$ --output $OUT $T'
row dir feature directory timing=out lines=200000 mq_out='mq-consume --dir $DATA $T' \
    kafka_out='java -cp "$KAFKA_JARS/*" org.apache.kafka.tools.DumpLogSegments --print-data-log \
        --files $DATA/$T-0/*.log | sed -n "s/^| offset: .* headerKeys: \[\] payload: //p"'
