#!/usr/bin/env bats
# mq-replicate mirror and promote, from one mq to another. $MQ_BROKER is the target.

load helpers
load tools
load cluster

setup() {
    sandbox_enter
    BROKER=source start_broker
    SOURCE=$MQ_BROKER
    start_broker
}

there() {
    MQ_BROKER=$SOURCE "$@"
}

mirror() {
    mq-replicate mirror --from "$SOURCE" "$@"
}

# $MQ_BROKER is then the source too.
start_source_cluster() {
    start_cluster 2
    SOURCE=$MQ_BROKER
}

# All that a reader can tell of a topic.
picture() {
    mq-offsets range "$1" && mq-consume "$1" --json | sort | cksum
}

is_mirrored() {
    prints "$(there picture "$1")" picture "$1"
}

setting_of() {
    mq-topic config "$1" | awk -F '\t' -v key="$2" '$1 == key { print $2 }'
}

@test "every topic is copied with its offsets, times, headers and compressed batches" {
    there mq-topic create wide -p 3
    there mq-topic create empty
    for codec in gzip snappy lz4 zstd; do
        seq 20000 | there mq-produce wide -z "$codec" -H "codec=$codec" --key-field 1
    done
    seq 1000 | there mq-produce plain
    assert_prints '' mirror
    for topic in wide empty plain; do
        is_mirrored "$topic"
    done
    assert_prints "$(there mq-topic describe | cut -f 1,2,8)" eval 'mq-topic describe | cut -f 1,2,8'
    kcat -b "$MQ_BROKER" -C -q -e -X check.crcs=true -t plain | cmp - <(seq 1000)
}

@test "a mirrored group that stood at 150 reads the source's record 150 next" {
    seq 0 299 | there mq-produce t
    there mq-offsets reset g t --to 200
    mirror
    there mq-offsets reset g t --to 150
    mirror t
    mq-replicate promote t
    assert_prints 150 mq-consume t -g g -c 1
    mirror
    assert_prints 151 mq-consume t -g g -c 1
}

@test "a compacted topic keeps its gaps, and its end though its last record is gone" {
    there mq-topic create t --set cleanup.policy=compact --set max.compaction.lag.ms=1 \
        --set delete.retention.ms=0
    for line in a:0 b:1 c:2 a:3 c:4; do
        there mq-produce t -K : <<<"$line"
    done
    kcat -b "$SOURCE" -P -t t -K : -Z <<<c:
    wait_for prints '1 3 ' there mq-consume t --format '%o '
    mirror
    is_mirrored t
    restart_broker
    is_mirrored t
    mq-replicate promote
    mq-produce t -K : <<<d:6
    assert_prints '1=1 3=3 6=6 ' mq-consume t --format '%o=%s '
}

@test "a copy that may have missed a deletion is an error, and one that is in time goes on" {
    there mq-topic create t --set cleanup.policy=compact --set max.compaction.lag.ms=1
    there mq-produce t -K : <<<a:0
    mirror
    mq-topic alter t --set mirror.current.ms=1 # long ago, but nothing has been compacted since
    there mq-produce t -K : <<<b:1
    mirror
    printf 'c:2\nc:3\n' | there mq-produce t -K :
    wait_for prints '0 1 3 ' there mq-consume t --format '%o '
    mirror
    is_mirrored t

    there mq-topic alter t --set delete.retention.ms=0
    kcat -b "$SOURCE" -P -t t -K : -Z <<<a:
    wait_for prints '1 3 ' there mq-consume t --format '%o '
    for _ in 1 2; do
        assert_fails 3 'may keep deleted keys' mirror
    done
    mq-topic delete t
    mirror
    is_mirrored t
}

# Commits its input to t on the source.
in_transaction() {
    kcat -b "$SOURCE" -P -q -t t -X transactional.id=writer 2>/dev/null
}

@test "aborted records and markers are left out, and an open transaction ends the copy" {
    there mq-topic create t
    echo one | in_transaction
    open_pipe
    spawn kcat -b "$SOURCE" -P -t t -X transactional.id=writer <pipe 2>/dev/null
    repeated x 5000 | fold -w 999 >&"$PIPE"
    wait_for eval 'there mq-consume t --isolation uncommitted | grep x'
    kill_and_reap "$PID"
    there mq-offsets reset ahead t --to 3
    run -0 mirror
    assert_output --partial 'a transaction is open at offset 2'
    assert_prints 2 ends_of t
    assert_prints 2 eval 'mq-offsets show ahead | cut -f 3'

    in_transaction </dev/null
    mirror
    is_mirrored t
    echo two | in_transaction
    wait_for eval 'there mq-consume t | grep two'
    mirror
    is_mirrored t
    assert_prints $'one\ntwo' kcat -b "$MQ_BROKER" -C -q -e -t t -X isolation.level=read_uncommitted
    assert_prints null eval 'mq-log dump --json broker/t-0 | jq .producer | sort -u'
}

@test "the target starts where the source does, also when that is its end" {
    there mq-topic create t --set retention.bytes=0
    there mq-topic create gone --set retention.ms=1
    seq 10 | there mq-produce gone
    for _ in 1 2 3; do
        seq 10 | there mq-produce t
    done
    wait_for prints $'gone\t0\t10\t10' there mq-offsets range gone
    wait_for eval 'there mq-offsets range t | cut -f 3 | grep -x "[23]0"'
    there mq-topic alter t --set retention.bytes=-1
    mirror
    is_mirrored t
    is_mirrored gone

    seq 5 | there mq-produce gone
    wait_for prints $'gone\t0\t15\t15' there mq-offsets range gone
    run -0 mirror
    assert_output --partial 'deleted offsets 10 to 14 before they were copied'
    is_mirrored gone
}

# Returns once a record that is written now has been kept for that many milliseconds.
outlive() {
    mq-topic create "clock$1" --set "retention.ms=$1"
    echo tick | mq-produce "clock$1"
    wait_for prints '' mq-consume "clock$1"
}

@test "retention goes on from when the source got the records, whatever their timestamps" {
    echo '{"timestamp": 1000, "value": "stamped long ago"}' | there mq-produce stamped --json
    echo old | there mq-produce aged
    outlive 3000
    mirror
    mq-topic alter aged --set retention.ms=3000
    mq-replicate promote
    outlive 1
    is_mirrored stamped
    assert_prints '' mq-consume aged
}

@test "settings are copied and kept in step, but not those about safety" {
    there mq-topic create t --set retention.ms=-1 --set segment.bytes=1048576 \
        --set flush.messages=1000 --set flush.ms=1000 --set min.insync.replicas=1
    mirror
    assert_prints 'mirror.enable mirror.source retention.ms segment.bytes' \
        eval "mq-topic config t | awk -F '\t' '\$3 == \"topic\" { print \$1 }' | sort | xargs"
    assert_prints -1 setting_of t retention.ms
    there mq-topic alter t --unset retention.ms
    mirror
    assert_prints 604800000 setting_of t retention.ms
}

@test "the target refuses producers until it is promoted, and then the mirror" {
    seq 3 | there mq-produce t
    mirror
    assert_fails 1 'mq-replicate promote' mq-produce t <<<intruder
    restart_broker
    assert_fails 1 'mq-replicate promote' mq-produce t <<<intruder
    mq-replicate promote t
    echo own | mq-produce t
    mq-replicate promote t
    seq 4 9 | there mq-produce t
    assert_fails 1 'has been promoted' mirror t
    mirror
    assert_prints $'1\n2\n3\nown' mq-consume t
}

@test "a target that holds other records is refused, and the other topics are copied" {
    for topic in taken ready new; do
        seq 3 | there mq-produce "$topic"
    done
    echo mine | mq-produce taken
    mq-topic create ready
    assert_fails 1 'holds other records' mirror new taken
    assert_fails 1 'there is no topic new' mq-topic describe new
    run -1 mirror
    assert_output --partial 'topic taken holds other records'
    is_mirrored ready
    echo more | mq-produce taken
    assert_prints $'mine\nmore' mq-consume taken
    assert_fails 1 'not a mirror' mq-replicate promote taken
}

@test "a mirror of another source is refused, be it only a topic that was made anew" {
    seq 3 | there mq-produce t
    mirror
    there mq-topic delete t
    seq 4 9 | there mq-produce t
    assert_fails 1 'is a copy of' mirror t
    assert_prints "$(seq 3)" mq-consume t
}

@test "mistakes are named before anything is changed" {
    seq 3 | there mq-produce t
    assert_fails 2 'either --from or --from-profile' mq-replicate mirror
    assert_fails 2 'same cluster' mq-replicate mirror --from "$MQ_BROKER"
    assert_fails 2 'no settings under [nowhere]' mq-replicate mirror --from-profile nowhere
    assert_fails 1 'source: there is no topic typo' mirror t typo
    assert_fails 75 source mq-replicate mirror --from "127.0.0.1:$(free_port)" --timeout 200ms
    assert_prints '' mq-topic list
}

@test "each cluster can come from a profile" {
    seq 3 | there mq-produce t
    printf '[old]\nbroker = %s\n[new]\nbroker = %s\n' "$SOURCE" "$MQ_BROKER" >both.conf
    MQ_BROKER='' mq-replicate mirror --config both.conf --profile new --from-profile old
    is_mirrored t
}

@test "--follow takes in new records, partitions and topics, and outlasts a deleted one" {
    seq 3 | there mq-produce t
    seq 3 | there mq-produce doomed
    spawn mq-replicate mirror --from "$SOURCE" --follow
    wait_for is_mirrored doomed
    there mq-topic delete doomed
    there mq-topic alter t -p 2
    seq 5 | there mq-produce t -p 1
    seq 5 | there mq-produce later
    wait_for is_mirrored t
    wait_for is_mirrored later
    run ! has_ended "$PID"
}

@test "--follow ends when the topics that it names have been promoted" {
    seq 3 | there mq-produce t
    spawn mq-replicate mirror --from "$SOURCE" --follow t
    wait_for is_mirrored t
    mq-replicate promote
    seq 4 6 | there mq-produce t
    assert_ends 0 "$PID"
    assert_prints "$(seq 3)" mq-consume t
}

has_grown() {
    (($(ends_of t | cut -d ' ' -f 1) > $1))
}

@test "it resumes exactly when it, the source or the target is killed" {
    there mq-topic create t -p 2
    mirror
    for victim in mirror source broker mirror broker; do
        before=$(ends_of t | cut -d ' ' -f 1)
        seq 300000 | there mq-produce t --batch-size 2K
        spawn mq-replicate mirror --from "$SOURCE" --follow
        wait_for has_grown "$before"
        if [[ $victim != mirror ]]; then
            BROKER=$victim kill_broker
            BROKER=$victim MQ_BROKER='' restart_broker
            wait_for prints "$(there ends_of t)" ends_of t
        fi
        kill_and_reap "$PID"
    done
    mirror
    is_mirrored t
}

@test "a mirror goes on when a leader in the target cluster freezes" {
    start_cluster 3 --set broker.session.timeout.ms=1000
    there mq-topic create t -p 3
    seq 50000 | there mq-produce t
    spawn mq-replicate mirror --from "$SOURCE" --follow
    wait_for is_mirrored t
    local leader
    leader=$(leader_of t)
    freeze_nodes "$leader"
    seq 50000 | there mq-produce t --batch-size 2K
    wait_for prints "$(there ends_of t)" ends_of t
    thaw_nodes "$leader"
    wait_for mq-replicate verify t
    is_mirrored t
}

@test "a shipper that moves to the target goes on from its position there" {
    seq 100 >access.log
    there mq-produce --resume web t access.log
    there mq-produce --resume gone t access.log
    there mq-produce --resume web other access.log
    mirror t
    seq 101 200 >>access.log
    there mq-produce --resume web t access.log
    there mq-offsets sources t gone --forget
    mirror t
    assert_prints web eval 'mq-offsets sources t | cut -f 1'
    run ! eval 'mq-consume __mq_sources --format "%k\n" | grep other'
    mq-replicate promote
    seq 201 300 >>access.log
    mq-produce --resume web t access.log
    mq-consume t -k web | cmp - access.log
}

@test "a shipper's position is not copied ahead of its records" {
    there mq-topic create t
    open_pipe
    spawn kcat -b "$SOURCE" -P -t t -X transactional.id=writer <pipe 2>/dev/null
    repeated x 5000 | fold -w 999 >&"$PIPE"
    wait_for eval 'there mq-consume t --isolation uncommitted | grep x'
    seq 100 >access.log
    there mq-produce --resume web t access.log
    mirror
    assert_prints '' mq-offsets sources t
    kill_and_reap "$PID"
    in_transaction </dev/null
    mirror
    assert_prints web eval 'mq-offsets sources t | cut -f 1'
}

@test "a source that lost copied records in an unclean election is exit 3, though it has regrown" {
    local target=$MQ_BROKER
    start_source_cluster
    mq-topic create t --assign 1:2
    seq 10 | mq-produce t
    stop_nodes 2
    seq 11 20 | mq-produce t
    mirror -b "$target"
    kill_nodes 1
    start_nodes 2
    wait_for prints - sh -c 'mq-replicate status t | cut -f3'
    wait_for mq-replicate elect --unclean t
    seq 101 110 | mq-produce t
    assert_fails 3 't-0: the source has lost records before offset 20' mirror -b "$target"
    seq 111 120 | mq-produce t
    assert_fails 3 't-0: the source has lost records before offset 20' mirror -b "$target" --follow
    assert_prints "$(seq 20)" mq-consume -b "$target" t
}

@test "clean elections on the source stop nothing, and an offline partition holds no other up" {
    local target=$MQ_BROKER
    start_source_cluster
    mq-topic create lone --assign 1
    mq-topic create t --assign 1:2
    echo 1 | mq-produce lone
    echo 1 | mq-produce --atomic t
    mirror -b "$target"
    echo 2 | mq-produce lone
    stop_nodes 1
    echo 2 | mq-produce t
    mq-offsets reset g t --to 1
    assert_fails 75 'source: lone-0 has no leader' mirror -b "$target" --timeout 5s
    assert_prints $'1\n2' mq-consume -b "$target" t
    assert_prints 2 mq-consume -b "$target" -g g t

    spawn mq-replicate mirror -b "$target" --from "$SOURCE" --follow --timeout 1h
    echo 3 | mq-produce t
    wait_for prints $'1\n2\n3' mq-consume -b "$target" t
    start_nodes 1
    wait_for prints $'1\n2' mq-consume -b "$target" lone
}

@test "a partition of the target that is offline or short of replicas holds no other up" {
    start_cluster 2
    mq-topic create lone --assign 1
    mq-topic create short --assign 2:1 --set min.insync.replicas=2
    mq-topic create t --assign 2
    for topic in lone short t; do
        there mq-topic create $topic
    done
    mirror
    stop_nodes 1
    spawn mq-replicate mirror --from "$SOURCE" --follow --timeout 1h
    for round in 1 2; do
        for topic in lone short t; do
            seq 50000 | there mq-produce $topic --batch-size 2K
        done
        wait_for prints $((round * 50000)) ends_of t
    done
    start_nodes 1
    wait_for is_mirrored lone
    wait_for is_mirrored short
}
