#!/usr/bin/env bats
# The broker's side of the protocol, with requests that no well-behaved client would send.

load helpers
load tools
load broker

setup() {
    sandbox_enter
    start_broker
    mq-topic create t
}

# assert_closes TEXT STEP...: the broker hangs up, logs one line with TEXT, and goes on serving.
assert_closes() {
    assert_prints closed probe "${@:2}" read
    assert_logged "$1"
    assert_prints '0 0' range_of t
}

# assert_refuses CODE TEXT WORD...: a batch of two records that is altered by those words.
assert_refuses() {
    run -0 probe "$(produce_step t aaa,bbb "${@:3}")"
    assert_output --partial " error_code=$1 base_offset=-1 "
    assert_logged "$2"
    assert_prints '0 0' range_of t
}

@test "every advertised request is answered at every advertised version" {
    probe 'find_coordinator 3 key=g' # or each request about groups waits for their topic
    run -0 mutator "${MQ_BROKER##*:}"
    ((output > 90))
}

@test "a frame that is empty, oversized or in another protocol closes its connection" {
    assert_closes 'claims 0 bytes' 'hex 00000000'
    assert_closes 'claims 104857601 bytes' 'hex 06400001'
    assert_closes 'claims 4294967295 bytes' 'hex ffffffff'
    assert_closes 'another protocol' "hex $(printf 'GET / HTTP/1.0\r\n' | od -An -tx1 | tr -d ' \n')"
}

@test "a request that is malformed or of an unknown kind closes its connection" {
    assert_closes 'cut short in its header' 'hex 00000003000300'
    assert_closes 'cut short in its header' 'hex 0000000a00030001000000007fff'
    assert_closes 'type 999 is not served' 'hex 0000000a03e7000000000000ffff'
    assert_closes 'type -1 is not served' 'hex 0000000affff000000000000ffff'
    assert_closes 'metadata version 99 is not served' 'metadata 99'
    assert_closes 'produce version 2 is not served' 'produce 2 acks=1'
    assert_closes 'malformed or cut short at topics' 'hex 0000000e0003000100000000ffff7fffffff'
}

@test "stray bytes after a request are ignored, as in librdkafka's request for all topics" {
    run -0 probe 'metadata 12 topics=null stray=000000' 'metadata 12'
    assert_line --index 0 --partial ' name=t '
    assert_line --index 1 --regexp '^metadata '
}

@test "a connection that ends inside a request is logged, and one that ends between two is not" {
    probe 'metadata 12'
    probe 'hex 000000640003' leave
    assert_logged 'in the middle of a request'
}

@test "requests before a malformed one are answered" {
    run -0 probe 'metadata 12' 'hex 0000000100' read read
    assert_line --index 0 --regexp '^metadata '
    assert_line --index 1 closed
}

@test "a malformed request behind one that closes the connection does no harm" {
    assert_prints closed probe "$(produce_step nosuch a acks=0)" 'hex 0000000100' read
    assert_prints '0 0' range_of t
}

@test "a request for quotas, which Kafka's tool sends before it shows users, finds none" {
    run -0 probe 'describe_quotas 0' 'describe_quotas 1 components.entity_type=user components.match_type=2'
    assert_line --index 0 --regexp '^describe_quotas .*error_code=0'
    assert_line --index 1 --regexp '^describe_quotas .*error_code=0'
}

@test "an ApiVersions that is too new is told the range, and the connection stays open" {
    run -0 probe 'api_versions 99' 'api_versions 3'
    assert_line --index 0 --regexp '^api_versions error_code=35 api_key=18 min_version=0 max_version=4 thr'
    assert_line --index 1 --partial ' error_code=0 api_key=0 min_version=0 '
}

@test "a bad batch gets Kafka's error and one log line, and nothing is stored" {
    assert_refuses 2 'does not match its checksum' @68=00
    assert_refuses 2 'malformed or cut short' @8=00001000
    assert_refuses 2 'malformed or cut short' @8=ffffffff
    assert_refuses 87 'exactly one batch' @8=00000032
    assert_refuses 87 'older than version 2' @16=01
    assert_refuses 87 'only a broker' @22=20 seal
    assert_refuses 76 'no such compression' @22=07 seal
    assert_refuses 87 'producer fields' @43=0000000000000001 seal
    local change
    for change in @22=0{1,2,3,4} @23=00000005 @57=00000001 @57=7fffffff @61=7e @64=04; do
        assert_refuses 87 'records are malformed' "$change" seal
    done
}

@test "a bad batch does not spoil the others in its request" {
    mq-topic alter t -p 2
    run -0 probe "$(produce_step t a 'topics.partitions*2' topics.partitions.index=7)"
    assert_output --regexp ' index=0 error_code=0 base_offset=0 .* index=7 error_code=3 base_offset=-1 '
    assert_prints a mq-consume t
}

@test "a topic name such as ../x is refused, and makes no file" {
    local name step
    for name in ../x .. a/b $'a\nb' "$(repeated x 250)"; do
        for step in "metadata 12 topics.name=$name" "$(produce_step "$name" a)" \
            "create_topics 7 topics.name=$name topics.num_partitions=1 topics.replication_factor=1"; do
            run -0 probe "$step"
            assert_output --partial ' error_code=17 '
            assert_logged 'topic name'
        done
    done
    assert_prints $'t\t1\t1' mq-topic list
    assert_prints '' find . -name 'x*' -o -name 'a*'
}

@test "a small request cannot ask for a huge answer" {
    run -0 probe 'describe_configs 4 resources.resource_type=2 resources.resource_name=t resources*50000'
    assert_equal "$(grep -o ' name=retention.ms ' <<<"$output" | wc -l)" 1
    run -0 probe 'metadata 12 topics.name=t topics*50000'
    assert_equal "$(grep -o ' name=t ' <<<"$output" | wc -l)" 1
    assert_closes 'too many' 'produce 9 acks=1 topics.name=t topics.partitions*1500000'
}

@test "requests with odd values and damaged bytes harm nothing else" {
    seq 1000 | mq-produce bystander
    run -0 mutator "${MQ_BROKER##*:}" "${SEED:-1}" 2500
    ((output > 0))
    restart_broker
    assert_prints "$(seq 1000)" mq-consume bystander
    stop_broker
    mq-log verify broker
}

@test "a fetch returns whole batches, the first even if it is over the limits" {
    produce_tens t
    run -0 probe "$(fetch_step t 13 max_bytes=1 topics.partitions.partition_max_bytes=1)"
    assert_output --regexp ' records=10:10,[0-9:,]*,19:19 '
    restart_broker
    run -0 probe "$(fetch_step t 13 max_bytes=1)" "$(fetch_step t 51)"
    assert_line --index 0 --regexp ' records=10:10,[0-9:,]*,19:19 '
    assert_line --index 1 --partial ' index=0 error_code=1 '
}

@test "a fetch at a negative offset gets an error, whether or not the partition exists" {
    run -0 probe "$(fetch_step t -2)" "$(fetch_step nosuch -2)"
    assert_line --index 0 --partial ' index=0 error_code=1 '
    assert_line --index 1 --partial ' index=0 error_code=3 '
}

@test "Metadata creates a topic only if it is asked to" {
    run -0 probe 'metadata 12 topics.name=no allow_auto_topic_creation=0' 'metadata 12 topics.name=yes'
    assert_line --index 0 --partial ' error_code=3 name=no '
    assert_line --index 1 --partial ' error_code=0 name=yes '
    assert_prints $'t\t1\t1\nyes\t1\t1' mq-topic list
}

@test "a topic's limits on size and keys are enforced" {
    mq-topic alter t --set max.message.bytes=70
    assert_refuses 10 max.message.bytes
    mq-topic alter t --unset max.message.bytes --set cleanup.policy=compact
    assert_refuses 87 'have a key'
}

@test "a look-up by time is exact, also inside a batch" {
    printf '{"value":"v","timestamp":%d}\n' 1000 3000 2000 5000 | mq-produce --json t
    local step='list_offsets 7 replica_id=-1 topics.name=t topics.partitions.timestamp'
    run -0 probe "$step=1000" "$step=1001" "$step=3001" "$step=5001" "$step=-3"
    assert_equal "$(grep -o 'timestamp=.* offset=[-0-9]*' <<<"$output" | tr -dc '\n 0-9-')" \
        $'1000 0\n3000 1\n5000 3\n-1 -1\n5000 3'
}

@test "a fetch waits for min_bytes, or until its time is up" {
    spawn probe 'metadata 12' "$(fetch_step t 0 min_bytes=100 max_wait_ms=600000)" >answers
    wait_for grep -q ^metadata answers
    echo a | mq-produce t
    run -0 probe "$(fetch_step t 0 min_bytes=100 max_wait_ms=50)"
    assert_output --partial ' records=0:a '
    echo b | mq-produce t
    assert_ends 0 "$PID"
    grep -q ' records=0:a,1:b ' answers
}

@test "a waiting fetch is told when its topic is deleted" {
    spawn probe 'metadata 12' "$(fetch_step t 0 min_bytes=1 max_wait_ms=600000)" >answers
    wait_for grep -q ^metadata answers
    mq-topic delete t
    assert_ends 0 "$PID"
    grep -q '^fetch .* index=0 error_code=3 ' answers
}

@test "a fetch session tells only of what has changed, and checks its id and epoch" {
    mq-topic alter t -p 2
    run -0 probe "$(fetch_step t 0 session_epoch=0 'topics.partitions*2' topics.partitions.partition=1)" \
        read 'fetch 12 session_id=last session_epoch=1' read \
        "$(produce_step t a topics.partitions.index=1)" read \
        'fetch 12 session_id=last session_epoch=2' read \
        'fetch 12 session_id=last session_epoch=2' 'fetch 12 session_id=2 session_epoch=3'
    assert_line --index 0 --regexp ' session_id=[1-9].* index=0 .* index=1 '
    assert_line --index 1 --regexp ' error_code=0 session_id=[0-9]* $'
    assert_line --index 3 --regexp ' topic_id= index=1 .* records=0:a '
    assert_line --index 4 --partial ' error_code=71 '
    assert_line --index 5 --partial ' error_code=70 '
}

@test "pipelined requests are answered in order, and each sees the writes before it" {
    run -0 probe "$(produce_step t a)" "$(produce_step t b)" "$(fetch_step t 0)" \
        "$(fetch_step t 2 min_bytes=1 max_wait_ms=600000)" "$(produce_step t c acks=1)" 'metadata 12'
    assert_line --index 0 --partial ' base_offset=0 '
    assert_line --index 1 --partial ' base_offset=1 '
    assert_line --index 2 --partial ' records=0:a,1:b '
    assert_line --index 3 --partial ' records= '
    assert_line --index 4 --partial ' base_offset=2 '
    assert_line --index 5 --regexp '^metadata '
}

@test "with acks=0, all that was sent before an immediate close is stored" {
    local steps
    mapfile -t steps < <(seq 3000 | sed "s/.*/$(produce_step t '&' acks=0)/")
    probe "${steps[@]}" leave
    wait_for prints '0 3000' range_of t
    assert_prints "$(seq 3000)" mq-consume t
}

@test "a client that stops reading costs little, and holds up neither others nor a stop" {
    mq-topic create wide -p 2000
    seq 500000 | mq-produce t
    local steps before
    before=$(peak_kib)
    mapfile -t steps < <(yes "$(fetch_step t 0)" | head -n 500)
    spawn prober "${MQ_BROKER##*:}" "${steps[@]}" stall >fetcher
    mapfile -t steps < <(yes 'metadata 12 topics.name=wide' | head -n 1000)
    spawn prober "${MQ_BROKER##*:}" "$(produce_step t 500001)" "${steps[@]}" stall >asker
    wait_for prints '0 500001' range_of t
    wait_for grep -q stalled fetcher
    mq-consume t | cmp - <(seq 500001)
    sanitized || (($(peak_kib) - before < 48 * 1024))
    mq-topic delete t
    stop_broker
}

@test "a connection that is never used is closed" {
    stop_broker
    start_broker --set connections.max.idle.ms=1
    assert_prints closed probe read
}

@test "a topic with more partitions than the limit is refused" {
    run -0 probe 'create_topics 7 topics.name=wide topics.num_partitions=100001 topics.replication_factor=1'
    assert_output --partial ' error_code=37 '
    assert_fails 1 wide mq-topic describe wide
}

@test "a batch that is refused for some of its records names them, unless there are too many" {
    mq-topic create keyed --set cleanup.policy=compact --set message.timestamp.after.max.ms=0
    indexes() { probe "$(produce_step keyed "$@")" | grep -o ' \(error_code\|batch_index\)=[0-9]*' | xargs; }
    assert_prints 'error_code=87 batch_index=1 batch_index=3' indexes k:a,b,k:c,d
    assert_prints 'error_code=87 batch_index=0' indexes a,k:b records.codec=zstd
    assert_prints 'error_code=32 batch_index=1' indexes k:a,k:b@99999999999999
    assert_prints 'error_code=87' indexes 'k:a*3000000,b' records.codec=zstd
    assert_prints 'error_code=87' indexes "$(printf ',%.0s' {1..100000})"
    assert_prints 'error_code=0' indexes k:a
}

@test "Kafka's settings of a broker that have no effect here can be changed while it runs" {
    run -0 probe 'alter_configs 2 resource_type=4 resource_name=1 name=background.threads value=9' \
        'describe_configs 4 resource_type=4 resource_name=1 configuration_keys=background.threads'
    assert_line --index 0 --partial ' error_code=0 '
    assert_line --index 1 --partial ' value=9 read_only=0 config_source=2 '
}
