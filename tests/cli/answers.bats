#!/usr/bin/env bats
# Parts of answers that mq's tools do without and other clients use. tests/interop/comparison.bats
# holds these, and all others, against Kafka's.

load helpers
load tools
load broker

teardown() {
    [[ ! -d cluster ]] || mq-cluster stop cluster
    sandbox_leave
}

# assert_answer TEXT STEP: the answer has those fields in a row.
assert_answer() {
    run -0 probe "$2"
    assert_output --partial " $1 "
}

@test "a broker that does not lead a partition tells producers and readers which one does" {
    local brokers
    brokers=$(mq-cluster start -n 2 cluster)
    MQ_BROKER=${brokers%,*}
    mq-topic create t --assign 2,2
    local hint='leader_id=2 leader_epoch=0' endpoint="node_id=2 host=127.0.0.1 port=${brokers##*:} rack="
    assert_answer "$hint throttle_ms=0 $endpoint" 'produce 10 acks=1 name=t records=a partitions+ index=1'
    [[ $output != *node_id*node_id* ]]
    # shellcheck disable=SC2016 # the script's own variable
    printf '%s\n' 'id metadata name=t' 'read fetch topic_id=$id.topic_id partition=0' >script
    run -0 reciter script 99 "${MQ_BROKER##*:}"
    assert_line --regexp $'^read\t.*current_leader.leader_id\t2$'
    assert_line --regexp $'^read\t.*node_endpoints.2..host\t127.0.0.1$'
}

@test "a description of a group has the asker's rights, and hosts as Kafka spells them" {
    start_broker
    probe 'find_coordinator 3 key=g' \
        'join_group 3 group_id=g session_timeout_ms=60000 protocol_type=t protocols.name=p'
    assert_answer 'client_host=/127.0.0.1 metadata= assignment= authorized_operations=3400' \
        'describe_groups 5 groups=g include_authorized_operations=1'
}

@test "the group with the empty name can keep positions, and have no members" {
    start_broker
    mq-topic create t
    probe 'find_coordinator 3 key='
    assert_answer 'error_code=0' 'offset_commit 7 group_id= name=t offset=5'
    assert_answer 'error_code=24' 'heartbeat 4 group_id='
    restart_broker
    wait_for eval "probe 'offset_fetch 7 group_id= topics=null' | grep ' offset=5 '"
    mq-offsets list
    assert_answer 'error_code=0' 'delete_groups 2 groups='
}

@test "a setting comes with the values that it overrides, and a broker's with its id and rack" {
    start_broker --set log.retention.ms=2000 --rack north
    mq-topic create t --set retention.ms=1000
    local layers='name=retention.ms value=1000 source=1 name=log.retention.ms value=2000 source=4'
    assert_answer "$layers name=log.retention.ms value=604800000 source=5" \
        'describe_configs 4 resource_type=2 resource_name=t configuration_keys=retention.ms include_synonyms=1'
    assert_answer 'name=node.id value=1' 'describe_configs 4 resource_type=4 resource_name=1'
    assert_output --partial ' name=broker.rack value=north '
}

@test "a topic that is only checked is told with the settings that it would have" {
    start_broker
    assert_answer 'name=retention.ms value=7 read_only=0 config_source=1' \
        'create_topics 7 name=t num_partitions=1 replication_factor=1 validate_only=1 configs.name=retention.ms value=7'
    assert_output --partial ' name=min.insync.replicas value=1 '
    assert_prints '' mq-topic list
}

@test "a topic that is named both by name and by id is not deleted" {
    start_broker
    mq-topic create t
    assert_answer 'error_code=42' 'delete_topics 6 name=t topic_id=0x01'
    assert_prints '0 0' range_of t
}

@test "a special time that the request's version lacks is refused" {
    start_broker
    mq-topic create t
    assert_answer 'error_code=35' 'list_offsets 6 replica_id=-1 name=t timestamp=-3'
    assert_answer 'error_code=0' 'list_offsets 7 replica_id=-1 name=t timestamp=-3'
    assert_answer 'error_code=35' 'list_offsets 9 replica_id=-1 name=t timestamp=-77'
}

@test "a description of the data directory has the size of its disk" {
    start_broker
    assert_answer "total_bytes=$(df -B1 --output=size broker | tail -n 1 | xargs)" 'describe_log_dirs 4'
}

@test "in the newer flow a transaction's first batch in a partition must have sequence 0" {
    start_broker
    mq-topic create t
    probe 'find_coordinator 3 key=x key_type=1'
    run -0 probe 'init_producer_id 5 transactional_id=x transaction_timeout_ms=60000'
    [[ $output =~ producer_id=([0-9]+) ]]
    local step="produce 12 acks=-1 timeout_ms=60000 transactional_id=x name=t records=a"
    step+=" records.attributes=16 records.producer_id=${BASH_REMATCH[1]} records.producer_epoch=0"
    assert_answer 'error_code=45' "$step records.base_sequence=1"
    assert_answer 'error_code=0' "$step records.base_sequence=0"
}
