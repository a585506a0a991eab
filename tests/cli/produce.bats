#!/usr/bin/env bats
# mq-produce: from bytes to records.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
}

@test "a last line needs no newline, and success prints nothing" {
    assert_prints '' bash -c "printf 'a\nb' | mq-produce t 2>&1"
    assert_prints '[a][b]' mq-consume t --format '[%s]'
}

@test "empty lines, CR, NUL and invalid UTF-8 survive" {
    printf 'a\r\n\n\xff\nc\0d\n' >in
    mq-produce t <in
    assert_prints '2 0 1 3 ' mq-consume t --format '%S '
    mq-consume t | cmp - in
}

@test "empty input makes the topic and no record" {
    mq-produce t </dev/null
    assert_prints 0 ends_of t
}

@test "files, standard input and FIFOs are read in order, and no line spans two" {
    printf 'a' >first
    printf 'b\n' | mq-produce t first - <(echo c) first
    assert_prints $'a\nb\nc\na' mq-consume t
}

@test "a file that cannot be read is named before anything is sent" {
    echo a >good.log
    mq-topic create t
    assert_fails 1 'missing.log: No such file' mq-produce t good.log missing.log
    assert_fails 1 '.: Is a directory' mq-produce t good.log .
    assert_prints 0 ends_of t
}

@test "every codec and every acks brings a large input back equal" {
    seq 300000 >in
    for codec in gzip snappy lz4 zstd; do
        mq-produce -z $codec $codec in
        mq-consume $codec | cmp - in
    done
    for acks in 0 1 all; do
        mq-produce --acks $acks --batch-size 16K "acks-$acks" in
        wait_for prints 300000 ends_of "acks-$acks"
        mq-consume "acks-$acks" | cmp - in
    done
    (($(mq-topic describe gzip | cut -f8) < $(mq-topic describe acks-all | cut -f8) / 2))
}

@test "a .gz file is unpacked, with all its members" {
    seq 400000 | gzip >in.gz
    { gzip </dev/null && seq 400001 400002 | gzip && head -c 100 /dev/zero; } >>in.gz
    mq-produce t in.gz
    mq-consume t | cmp - <(seq 400002)
}

@test "a .gz file that is cut short, damaged or something else is exit 1" {
    seq 1000 | gzip >whole.gz
    head -c -3 whole.gz >short.gz
    { head -c -8 whole.gz && printf 12345678; } >damaged.gz
    seq 1000 >plain.gz
    assert_fails 1 'short.gz: the gzip data is cut short' mq-produce t short.gz
    assert_fails 1 'damaged.gz: the gzip data is damaged' mq-produce t damaged.gz
    assert_fails 1 'plain.gz: it is not in gzip format' mq-produce t plain.gz
}

@test "so it is with zstd and lz4" {
    for pair in zstd:zst lz4:lz4; do
        program=${pair%:*} ending=${pair#*:}
        { seq 200000 | "$program" -1 && seq 200001 200002 | "$program"; } >"in.$ending"
        mq-produce "$program" "in.$ending"
        mq-consume "$program" | cmp - <(seq 200002)
        head -c -3 "in.$ending" >"short.$ending"
        assert_fails 1 "the $program data is cut short" mq-produce t "short.$ending"
        seq 1000 >"plain.$ending"
        assert_fails 1 "$program" mq-produce t "plain.$ending"
    done
    echo 1 | zstd --long=30 >greedy.zst
    assert_fails 1 'more than 128 MiB' mq-produce t greedy.zst
}

@test "-0, -D and --whole choose other boundaries" {
    printf 'a\nb\0c' | mq-produce -0 t
    printf 'd\r\n\r\ne\r\nf\r\n\r\n' | mq-produce -D '\r\n\r\n' t
    : >empty
    printf 'g\nh\n' | mq-produce --whole t - empty
    assert_prints $'[a\nb][c][d][e\r\nf][g\nh\n][]' mq-consume t --format '[%s]'
}

@test "--multiline joins each line that does not match to the one before" {
    printf ' stray\n10:00 a\n  at x\n\n  at y\n10:01 b\n10:02 c\n  at z\n' >in
    mq-produce --multiline '^[0-9]{2}:' t in
    assert_prints $'[ stray][10:00 a\n  at x\n\n  at y][10:01 b][10:02 c\n  at z]' \
        mq-consume t --format '[%s]'
}

@test "keys come from -k, -K or --key-field, and a line without one has none" {
    echo a | mq-produce -k '' t
    printf 'k\tv\tw\n\tempty\nnone\n' | mq-produce -K '\t' t
    printf ' x \t y\r\nshort\n' | mq-produce --key-field 2 t
    assert_prints $'0||a\n1|k|v\tw\n0||empty\n-1||none\n1|y| x \t y\r\n-1||short' \
        mq-consume t --format '%K|%k|%s\n'
}

@test "-H adds headers in order" {
    echo v | mq-produce -H a=1 -H b= -H a=2=3 t
    assert_prints 'a=1,b=,a=2=3' mq-consume t --format %h
}

@test "records carry the time at which they were read" {
    local before after stamp
    before=$(date +%s%3N)
    echo v | mq-produce t
    after=$(date +%s%3N)
    stamp=$(mq-consume t --format %T)
    ((before <= stamp && stamp <= after))
}

@test "typed keys and values are stored as Kafka's serializers make them" {
    local type text hex
    while read -r type text hex; do
        printf '%s %s\r\n' "$text" "$text" | mq-produce -K ' ' --key-type "$type" --value-type "$type" "$type"
        assert_prints "$hex $hex" mq-consume "$type" -K ' ' --key-type hex --value-type hex
        assert_prints "$text $text" mq-consume "$type" -K ' ' --key-type "$type" --value-type "$type"
    done <<END
int16 -2 fffe
int32 16909060 01020304
int64 -9223372036854775808 8000000000000000
float 0.1 3dcccccd
double -1.5 bff8000000000000
hex 00ff 00ff
base64 AP8= 00ff
uuid 11111111-2222-3333-4444-aaaaaaaaaaaa 31313131313131312d323232322d333333332d343434342d616161616161616161616161
END
}

@test "a line that is not of its type is named, and those before it are kept" {
    assert_fails 1 "line 2: the value: '32768' is not an int16; 1 of 1 " \
        mq-produce --value-type int16 t <<<$'1\n32768\n3'
    assert_prints 1 mq-consume --value-type int16 t
}

@test "a line over the limit is named with its size, and the one before it is kept" {
    { echo a && repeated x 100000000 && printf '\nb\n'; } >in
    run -1 command time -f %M -o memory mq-produce t in
    assert_output --partial 'in, line 2: 100000000 bytes are too many'
    assert_prints a mq-consume t
    sanitized || (($(tail -n 1 memory) < 64 * 1024))
}

@test "a record of just the size that the message allows is stored" {
    mq-topic create t --set max.message.bytes=1000
    run -1 mq-produce t <<<"$(repeated x 1000)"
    local limit=${output##*records of }
    limit=${limit%%;*}
    repeated x "$limit" | mq-produce t
    run -1 mq-produce t <<<"$(repeated x $((limit + 1)))"
    assert_prints "$limit" mq-consume t --format %S
}

@test "--oversize skip and truncate warn and go on" {
    mq-topic create t --set max.message.bytes=1000
    { echo a && repeated x 600000 && printf '\nb\n'; } >in
    assert_fails 0 'line 2: 600000 bytes' mq-produce --oversize skip t in
    assert_fails 0 'cut short' mq-produce --oversize truncate t in
    assert_prints '1 1 1 903 1 ' mq-consume t --format '%S '
}

@test "--oversize split keeps every byte, in numbered parts with one key and partition" {
    mq-topic create t -p 3 --set max.message.bytes=100000
    seq 150000 | paste -sd ' ' >in
    mq-produce --oversize split t in
    assert_prints 1 bash -c "mq-consume t --format '%p\n' | sort -u | wc -l"
    mq-consume t --format %s | cmp - <(tr -d '\n' <in)
    assert_prints "$(printf 'mq.part=%s ' {1..9}+ 10)" mq-consume t --format '%h '

    mq-topic create keyed --set max.message.bytes=100000
    mq-produce --oversize split -K ' ' keyed in
    assert_prints '1111111111' mq-consume keyed --format %k
}

@test "keys go where Kafka's clients put them, an empty key too" {
    printf '%s:\n' alice bob carol dave wu '' >in
    mq-topic create java -p 4
    mq-topic create c -p 4
    mq-produce -K: java in
    mq-produce -K: --partitioner crc32 c in
    assert_prints '1 1 2 2 2 0' bash -c "mq-consume java --format '%k %p\n' | sort | cut -d' ' -f2 | xargs"
    assert_prints '0 3 0 3 0 1' bash -c "mq-consume c --format '%k %p\n' | sort | cut -d' ' -f2 | xargs"
}

@test "keyless records go round-robin: a few exactly, and many nearly so and in order" {
    mq-topic create few -p 4
    seq 100 | mq-produce few
    assert_prints '25 25 25 25' ends_of few
    mq-topic create many -p 4
    seq 1000000 | mq-produce --batch-size 64K many
    for end in $(ends_of many); do
        ((230000 < end && end < 270000))
    done
    mq-consume many -p 2 | sort -nc
    mq-consume many | sort -n | cmp - <(seq 1000000)
}

@test "round-robin, sticky and random pay no heed to keys" {
    for name in round-robin sticky random; do
        mq-topic create $name -p 4
        seq 400 | mq-produce -k same --partitioner $name $name
    done
    assert_prints '100 100 100 100' ends_of round-robin
    assert_prints '0 0 0 400' bash -c 'mq-offsets range sticky | cut -f4 | sort -n | xargs'
    refute_regex " $(ends_of random) " ' 0 '
}

@test "-p writes to one partition, which must exist" {
    mq-topic create t -p 3
    seq 5 | mq-produce -p 1 t
    assert_prints '0 5 0' ends_of t
    assert_fails 1 'no partition 3' mq-produce -p 3 t </dev/null
}

@test "both tools stay small with a thousand partitions" {
    mq-topic create t -p 1000
    seq -f '%0200g' 500000 >in
    assert_small mq-produce --key-field 1 t in
    assert_small mq-consume t >out
    sort out | cmp - in
}

@test "it stays small when two large lines would fit its batches at once" {
    for _ in {1..5}; do
        head -c 10000000 /dev/urandom | base64 -w 0 && echo
    done >in
    mq-auth keygen key
    assert_small mq-produce --seal key -z zstd t in
    mq-consume --unseal key t | cmp - in
}

@test "both tools stay small with lines near the limit" {
    for letter in a b c d e; do
        repeated $letter 16000000 && printf '\nshort\n'
    done >in
    assert_small mq-produce t in
    assert_small mq-consume t >out
    cmp in out
    assert_small mq-consume --json t >json
    assert_small mq-produce --json -z lz4 copy json
    assert_small mq-consume copy >out
    cmp in out
}
