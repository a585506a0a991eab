#!/usr/bin/env bats
# Logins and access rules, between Kafka's Java programs and ours, both ways.

load helpers
load ../cli/tools
load ../cli/security

# java_login MECHANISM USER: writes ./login, for a Java client.
java_login() {
    local module=scram.ScramLoginModule
    [[ $1 != PLAIN ]] || module=plain.PlainLoginModule
    printf '%s\n' security.protocol=SASL_SSL ssl.truststore.type=PEM ssl.truststore.location=ca.pem \
        "sasl.mechanism=$1" "sasl.jaas.config=org.apache.kafka.common.security.$module required \\" \
        "username=\"$2\" password=\"pw-$2\";" >login
}

@test "the Java client logs in by each mechanism, and AclCommand manages the rules" {
    start_tls_broker
    add_user alice
    java_tool AclCommand --add --allow-principal User:alice --producer --topic logs- \
        --resource-pattern-type prefixed
    local mechanism
    for mechanism in PLAIN SCRAM-SHA-256 SCRAM-SHA-512; do
        java_login $mechanism alice
        echo $mechanism | tee -a sent | java_produce logs-a --command-config login
    done
    mq-consume logs-a | cmp - sent
    mq-auth allow alice consume logs-a
    run -0 java_tool AclCommand --list --topic logs-a
    assert_output --partial 'principal=User:alice, host=*, operation=READ, permissionType=ALLOW'
    java_tool AclCommand --remove --force --allow-principal User:alice --producer --topic logs- \
        --resource-pattern-type prefixed
    assert_fails 1 denied as_user alice mq-produce logs-a sent
}

@test "ConfigCommand adds a user, who can log in, and shows the users" {
    start_broker
    add_user alice
    java_tool ConfigCommand --alter --entity-type users --entity-name bob \
        --add-config 'SCRAM-SHA-256=[password=pw-bob]'
    as_user bob mq-topic list --mechanism scram-sha-256
    run -0 java_tool ConfigCommand --describe --entity-type users
    assert_line --regexp "'alice' are SCRAM-SHA-256=.*SCRAM-SHA-512="
    assert_line --regexp "'bob' are SCRAM-SHA-256=iterations=4096$"
}

teardown() {
    [[ ! -d kafka ]] || cluster_stop "$PWD/kafka"
    sandbox_leave
}

@test "our tools log in to a secured Kafka, and manage its users and rules" {
    certify ca
    certify server ca IP:127.0.0.1
    cat server.key server.pem >keystore.pem
    local modules=org.apache.kafka.common.security listener=listener.name.plaintext
    kafka_start "$PWD/kafka" 1 transaction.state.log.num.partitions=1 offsets.topic.num.partitions=1 \
        group.initial.rebalance.delay.ms=0 inter.broker.listener.name=PLAINTEXT \
        listener.security.protocol.map=PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT \
        ssl.keystore.type=PEM "ssl.keystore.location=$PWD/keystore.pem" \
        ssl.truststore.type=PEM "ssl.truststore.location=$PWD/ca.pem" \
        sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512 \
        sasl.mechanism.inter.broker.protocol=PLAIN \
        "$listener.plain.sasl.jaas.config=$modules.plain.PlainLoginModule required username=\"ops\" password=\"pw-ops\" user_ops=\"pw-ops\";" \
        "$listener.scram-sha-"{256,512}".sasl.jaas.config=$modules.scram.ScramLoginModule required;" \
        authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer \
        'super.users=User:ops;User:ANONYMOUS'
    MQ_BROKER=$(cluster_brokers "$PWD/kafka")
    export MQ_BROKER
    assert_fails 1 'wants TLS' mq-topic list
    assert_fails 1 'wants a login' mq-topic list --tls-ca ca.pem

    printf 'tls-ca = ca.pem\nuser = ops\nmechanism = plain\n' >~/.config/mq/client.conf
    export MQ_PASSWORD=pw-ops
    add_user alice
    assert_prints $'alice\tSCRAM-SHA-256,SCRAM-SHA-512' mq-auth user list
    echo one >in.log
    obey as_user alice mq-produce --mechanism scram-sha-256 --resume web1 t in.log
    as_user alice mq-produce --mechanism scram-sha-512 --atomic t in.log
    obey as_user alice mq-consume --mechanism scram-sha-256 -g g --into u t
    assert_prints $'one\none' mq-consume u
    mq-auth revoke alice consume t
    assert_fails 1 denied as_user alice mq-consume --mechanism scram-sha-256 t
    mq-auth user delete alice
    assert_prints '' mq-auth rules
}
