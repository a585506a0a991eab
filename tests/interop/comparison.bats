#!/usr/bin/env bats
# The scripts in comparison/ go to two brokers of Kafka and two of mq, set up alike, and the answers
# are compared field by field. tests/fault/reciter.c says how a script is written.
#
# Each request goes at its oldest and at its newest version. MQ_TEST_RISES="$(seq 0 13)" tries all.

load helpers
load ../cli/tools

SCRIPTS=$BATS_TEST_DIRNAME/comparison

ALIKE=(
    auto.leader.rebalance.enable=false default.replication.factor=1
    group.initial.rebalance.delay.ms=0 group.max.size=2 group.min.session.timeout.ms=6000
    log.retention.ms=-1 log.roll.ms=9000000000000 offset.metadata.max.bytes=20
    offsets.topic.num.partitions=1 transaction.state.log.num.partitions=1
)

# Both print the addresses of the two brokers, and one at which the first takes logins.
start_kafka() {
    local dir=$1 id address
    local login=listener.name.sasl_plaintext security=org.apache.kafka.common.security
    kafka_format "$dir" 2 "${ALIKE[@]}" \
        offsets.topic.replication.factor=1 transaction.state.log.replication.factor=1 \
        authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer \
        super.users=User:ANONYMOUS sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512 \
        listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT \
        "$login.plain.sasl.jaas.config=$security.plain.PlainLoginModule required user_guest=secret;" \
        "$login.scram-sha-"{256,512}".sasl.jaas.config=$security.scram.ScramLoginModule required;" ||
        return
    for id in 2 1; do
        address=127.0.0.1:$(free_port)
        sed -i "/^\(advertised.\)\?listeners=/s|$|,SASL_PLAINTEXT://$address|" "$dir/$id/server.properties"
    done
    cluster_each "$dir" kafka_launch && cluster_each "$dir" kafka_await &&
        echo "$(cluster_brokers "$dir"),$address"
}

start_mq() {
    local brokers
    brokers=$(mq-cluster start -n 2 "${ALIKE[@]/#/--set=}" "$1" 3>&-) &&
        MQ_NEW_PASSWORD=secret mq-auth -b "$brokers" user add guest &&
        echo "$brokers,${brokers%,*}"
}

teardown() {
    [[ ! -d kafka ]] || cluster_stop kafka
    [[ ! -d mq ]] || mq-cluster stop mq
    sandbox_leave
}

# transcribe SIDE: starts it, and writes SIDE.transcript.
transcribe() {
    local addresses ports rise script
    addresses=$("start_$1" "$PWD/$1")
    IFS=, read -ra ports <<<"${addresses//127.0.0.1:/}"
    reciter "$SCRIPTS/prepare" 0 "${ports[@]}" >/dev/null
    for rise in ${MQ_TEST_RISES:-0 99}; do
        for script in "$SCRIPTS"/*.requests; do
            reciter "$script" "$rise" "${ports[@]}" >answers || fail "$1, $script: $(tail answers)"
            sed "s|^|$rise\t$(basename "$script" .requests)/|" answers >>"$1.transcript"
        done
    done
}

@test "every answer is Kafka's, but for the differences that are listed" {
    transcribe kafka
    cluster_stop kafka
    transcribe mq
    assert_prints '' awk -f "$SCRIPTS/compare.awk" "$SCRIPTS/differences" {kafka,mq}.transcript
}

@test "the scripts have each of Kafka's requests that mq serves at both ends of its versions, and refused" {
    transcribe mq
    # walker sends all that is advertised, oldest version first. Nobody is refused a listing.
    walker "$(cut -d: -f2 mq/broker1.address)" t t >served
    # shellcheck disable=SC2016 # awk's
    assert_prints '' awk '
        FNR == NR { if (!($1 in oldest)) oldest[$1] = $2; newest[$1] = $2; next }
        { sent[$3] }
        $4 ~ /error_code$/ && $5 != 0 { sub(/:.*/, "", $3); refused[$3] }
        END {
            delete oldest["mirror"]
            refused["list_groups"]; refused["list_transactions"]
            for (name in oldest)
                if (!((name ":" oldest[name]) in sent && (name ":" newest[name]) in sent && name in refused))
                    print name
        }' served mq.transcript
}

@test "a difference that is not listed is reported, and so is a line of the list that is not needed" {
    printf '0\tstep\tapi:0\t%s\t%s\n' 'a[x].code' 1 b 2 c 3 >kafka.transcript
    printf '0\tstep\tapi:0\t%s\t%s\n' 'a[x].code' 5 b 2 b 2 >mq.transcript
    printf '%s\n' Reasons. '  step a[*].code 1 4|5' '  step c 3 4' >list
    run -0 awk -f "$SCRIPTS/compare.awk" list {kafka,mq}.transcript
    assert_output - <<'END'
differs: step api:0 b Kafka=2 mq=2&2
differs: step api:0 c Kafka=3 mq=absent
needless: line 3:  step c 3 4
END
}
