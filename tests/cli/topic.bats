#!/usr/bin/env bats
# mq-topic.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
}

setting() {
    mq-topic config "$1" | awk -v key="$2" '$1 == key { print $2, $3 }'
}

@test "create prints nothing, and list shows the topics in order" {
    assert_prints '' mq-topic list
    assert_prints '' bash -c 'mq-topic create b -p 3 2>&1'
    mq-topic create a
    assert_prints $'a\t1\t1\nb\t3\t1' mq-topic list
    assert_prints '{"topic":"b","partitions":3,"replicas":1}' bash -c 'mq-topic list --json | tail -n 1'
}

@test "on a terminal a table is aligned under a header" {
    mq-topic create a-long-name -p 12
    mq-topic create b
    assert_prints "\
TOPIC        PARTITIONS  REPLICAS
a-long-name          12         1
b                     1         1" on_terminal 'mq-topic list'
}

@test "creating a topic that exists is exit 1, unless that is allowed" {
    mq-topic create t
    assert_fails 1 'exists already' mq-topic create t
    mq-topic create t -p 5 --if-not-exists
    assert_prints $'t\t1\t1' mq-topic list
}

@test "more replicas than brokers is exit 1, and says how many brokers there are" {
    assert_fails 1 '1 broker' mq-topic create t -r 10
    assert_prints '' mq-topic list
}

@test "--assign places each partition" {
    mq-topic create first
    local id
    id=$(mq-topic describe first | cut -f3)
    mq-topic create t --assign "$id,$id"
    assert_prints $'first\t1\t1\nt\t2\t1' mq-topic list
    assert_fails 1 'cannot create topic u' mq-topic create u --assign $((id + 1))
}

@test "describe shows each partition's brokers, offsets and size" {
    mq-topic create t -p 2
    mq-topic create other
    seq 3 | mq-produce -p 1 t
    mq-topic describe t --json >out
    assert_prints '["topic","partition","leader","replicas","isr","start","end","bytes"]' \
        jq -nc 'input | keys_unsorted' out
    assert_prints $'["t",0,0,0,0,true]\n["t",1,0,3,85,true]' \
        jq -c '[.topic, .partition, .start, .end, .bytes, .isr == [.leader]]' out
    assert_prints $'other\t0\nt\t0\nt\t1' bash -c 'mq-topic describe | cut -f1,2'
}

@test "settings can be given, changed and put back, and config says where each comes from" {
    mq-topic create t --set retention.ms=60000 --set max.message.bytes=5000
    assert_prints '60000 topic' setting t retention.ms
    mq-topic alter t --unset retention.ms --set retention.bytes=1000000
    assert_prints '604800000 default' setting t retention.ms
    assert_prints '1000000 topic' setting t retention.bytes
    assert_prints '5000 topic' setting t max.message.bytes
}

@test "a setting that is unknown or out of range is named, and nothing changes" {
    assert_fails 1 retention.mss mq-topic create t --set retention.mss=1
    mq-topic create t
    assert_fails 1 retention.ms mq-topic alter t -p 2 --set retention.ms=soon
    assert_prints $'t\t1\t1' mq-topic list
}

@test "alter adds partitions, and never removes any" {
    mq-topic create t -p 2
    mq-topic alter t -p 4
    mq-topic alter t -p 4
    assert_fails 1 'cannot be removed' mq-topic alter t -p 3
    assert_fails 2 'nothing to change' mq-topic alter t
    assert_prints $'t\t4\t1' mq-topic list
}

@test "a topic that is deleted and made again starts empty" {
    seq 3 | mq-produce a
    mq-topic create b
    mq-topic delete a b
    assert_prints '' mq-topic list
    echo new | mq-produce a
    assert_prints '0 new' mq-consume a --format '%o %s'
}

@test "one misspelled name keeps delete from deleting any" {
    mq-topic create t
    assert_fails 1 'there is no topic nosuch' mq-topic delete t nosuch
    assert_prints $'t\t1\t1' mq-topic list
    mq-topic delete t nosuch --if-exists
    assert_prints '' mq-topic list
}

@test "asking about a missing topic is exit 1, and does not create it" {
    assert_fails 1 'there is no topic t' mq-topic describe t
    assert_fails 1 'there is no topic t' mq-topic config t
    assert_fails 1 'there is no topic t' mq-topic alter t -p 2
    assert_prints '' mq-topic list
}
