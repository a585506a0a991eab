#!/usr/bin/env bats
# mq-replicate.

load helpers
load tools
load cluster

# A broker that a busy machine holds up must not count as dead. A killed one does at once.
STEADY=(--set auto.leader.rebalance.enable=false --set broker.session.timeout.ms=60000)

@test "brokers and status show what is there, and --check what is missing" {
    start_cluster 2 "${STEADY[@]}"
    add_broker 3 --rack 'east "1"'
    mq-topic create t --assign 1:2,2:3
    seq 1000 | mq-produce t -p 0
    local size
    size=$(mq-topic describe t | head -n 1 | cut -f8)
    run -0 mq-replicate brokers
    assert_line -n 1 "$(printf '2\t%s\t-\tup\t1\t2\t%s' "$(address_of 2)" "$size")"
    assert_prints '["east \"1\"",0,1,0]' sh -c \
        'mq-replicate brokers --json | jq -c "select(.id == 3) | [.rack, .leaders, .replicas, .bytes]"'
    assert_prints $'t\t0\t1\t1,2\t1,2\t0\nt\t1\t2\t2,3\t2,3\t0' mq-replicate status
    assert_prints '{"topic":"t","partition":1,"leader":2,"replicas":[2,3],"isr":[2,3],"lag":0}' \
        mq-replicate status t -p 1 --json
    assert_prints '' mq-replicate status --check

    kill_nodes 3
    wait_for prints $'down\t-' sh -c 'mq-replicate brokers | tail -n 1 | cut -f4,7'
    run -4 --separate-stderr mq-replicate status --check
    assert_output $'t\t1\t2\t2,3\t2\t-'

    assert_fails 1 'no topic u' mq-replicate status u
    assert_fails 1 'no partition 2' mq-replicate verify t -p 2
    assert_fails 2 'one TOPIC' mq-replicate status -p 0
}

@test "status shows how far a replica lags" {
    start_cluster 1 "${STEADY[@]}"
    add_broker 2
    mq-topic create t --assign 1:2
    # It answers, but cannot write.
    prlimit --fsize=0: --pid "$(pid_of 2)"
    seq 1000 | mq-produce --acks 1 t
    assert_prints 1000 sh -c 'mq-replicate status | cut -f6'
    kill_nodes 2
}

@test "elect gives leadership back, and only --unclean gives it to a replica that lacks records" {
    start_cluster 2 "${STEADY[@]}"
    mq-topic create t --assign 1:2
    seq 10 | mq-produce t
    stop_nodes 1
    assert_fails 75 't-0: the preferred replica cannot lead' mq-replicate elect
    start_nodes 1
    wait_for mq-replicate status --check
    assert_prints 2 leader_of t
    assert_prints '' mq-replicate elect
    wait_for prints 1 leader_of t
    assert_prints '' mq-replicate elect --unclean t

    stop_nodes 2
    seq 11 20 | mq-produce t
    kill_nodes 1
    start_nodes 2
    wait_for prints - sh -c 'mq-replicate status | cut -f3'
    run -75 mq-replicate elect t
    run -4 --separate-stderr mq-replicate verify
    assert_output $'t\t0\t-\t-\tincomplete\t-\t-'
    assert_fails 2 'name the topics' mq-replicate elect --unclean
    run ! leader_of t

    wait_for mq-replicate elect --unclean t -p 0
    seq 21 25 | mq-produce t
    start_nodes 1
    wait_for mq-replicate status --check
    assert_prints $'t\t0\t0\t15\tsame\t-\t-' mq-replicate verify
    assert_prints "$(seq 10 && seq 21 25)" mq-consume t
}

@test "verify names the replica that is missing, different or damaged" {
    start_cluster 3 "${STEADY[@]}"
    for topic in a b large; do
        mq-topic create $topic --assign 1:2:3
        echo "same" | mq-produce $topic
        echo "$topic" | mq-produce $topic
    done
    seq 500000 | mq-produce large --batch-size 100K
    assert_prints $'a\t0\t0\t2\tsame\t-\t-\nlarge\t0\t0\t500002\tsame\t-\t-' \
        mq-replicate verify large a

    stop_nodes 1
    run -4 --separate-stderr mq-replicate verify a
    assert_output $'a\t0\t0\t2\tincomplete\t1\t-'

    # Whole batches with good checksums, but another topic's.
    local size segment=(broker1/a-0/*0.log)
    size=$(mq-log dump --json broker1/a-0 | jq -s '.[0].bytes')
    dd if="${segment[0]/a-0/b-0}" of="${segment[0]}" bs="$size" skip=1 seek=1 conv=notrunc status=none
    flip_byte broker1/large-0/*0.log 3000000
    start_nodes 1
    wait_for mq-replicate status --check
    mq-replicate elect a
    run -3 --separate-stderr mq-replicate verify a b --json
    assert_line -n 0 --partial '"state":"different","broker":1,"offset":1}'
    assert_line -n 1 --partial '"state":"same"'

    run -3 --separate-stderr mq-replicate verify large
    assert_output --regexp $'damaged\t1\t[1-9][0-9]+$'
    wait_for mq-replicate verify large
}

@test "verify takes replicas that are compacted to different points for the same" {
    start_cluster 2 "${STEADY[@]}"
    mq-topic create t --assign 1:2 --set cleanup.policy=compact --set max.compaction.lag.ms=1 \
        --set min.compaction.lag.ms=3600000
    seq 3000 | sed 's/.*\(.\)/\1:&/' | mq-produce t -K : -z zstd --batch-size 4K
    kcat -b "$MQ_BROKER" -P -t t -K : -Z <<<0:
    stop_nodes 2
    mq-topic alter t --unset min.compaction.lag.ms
    wait_for prints "$(seq 2991 2999)" mq-consume t
    mq-topic alter t --set min.compaction.lag.ms=3600000
    start_nodes 2
    wait_for all_in_sync
    assert_prints $'t\t0\t0\t3001\tsame\t-\t-' mq-replicate verify t
    assert_prints 3001 eval 'mq-consume --dir broker2 t | wc -l'
    mq-topic alter t --set cleanup.policy=delete
    wait_for eval 'mq-topic config t | grep -q "^cleanup.policy.delete"'
    assert_prints $'t\t0\t0\t3001\tsame\t-\t-' mq-replicate verify t
}
