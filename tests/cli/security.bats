#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test sets its own password
# TLS, logging in from near and far, and the cluster's key.

load helpers
load tools
load broker
load security

@test "kcat and the tools log in by each mechanism, with and without TLS" {
    start_tls_broker
    add_user alice
    mq-auth allow alice admin t
    local mechanism protocol
    for mechanism in PLAIN SCRAM-SHA-256 SCRAM-SHA-512; do
        for protocol in sasl_plaintext sasl_ssl; do
            echo "$mechanism" | tee -a sent | kcat -b "$MQ_BROKER" -P -t t \
                -X security.protocol=$protocol -X ssl.ca.location=ca.pem \
                -X sasl.mechanism=$mechanism -X sasl.username=alice -X sasl.password=pw-alice
        done
        as_user alice mq-consume t --tls-ca ca.pem --mechanism $mechanism | cmp - sent
    done
    assert_fails 1 'wants a login' mq-consume t --tls-ca ca.pem
}

@test "TLS 1.2 and 1.3 are served, and the tools check the authority and the name" {
    start_tls_broker
    local version
    for version in 2 3; do
        run -0 openssl s_client -brief -tls1_$version -CAfile ca.pem -verify_return_error \
            -connect "$MQ_BROKER" </dev/null
        assert_output --partial "TLSv1.$version"
    done
    seq 500000 >in
    mq-produce --tls-ca ca.pem t in
    mq-consume --tls-ca ca.pem t | cmp - in
    assert_fails 1 'certificate is refused' mq-topic list --tls
    assert_fails 1 'hostname mismatch' mq-topic list --tls-ca ca.pem -b "localhost:${MQ_BROKER##*:}"
}

@test "SIGHUP loads a new certificate, and keeps the old one if that fails" {
    start_tls_broker
    echo junk >server.pem
    kill -HUP "$BROKER_PID"
    assert_logged 'keeping the certificate'
    mq-topic list --tls-ca ca.pem
    certify newer
    certify server newer IP:127.0.0.1
    kill -HUP "$BROKER_PID"
    wait_for mq-topic list --tls-ca newer.pem
    assert_fails 1 'certificate is refused' mq-topic list --tls-ca ca.pem
}

@test "a client certificate logs its common name in, if the authority signed it" {
    start_tls_broker --tls-ca ca.pem
    echo one | mq-produce t
    certify carol ca
    local options=(--tls-ca ca.pem --tls-cert carol.pem --tls-key carol.key)
    assert_prints one obey mq-consume t "${options[@]}"
    assert_prints one kcat -b "$MQ_BROKER" -C -t t -c 1 -q -X security.protocol=ssl \
        -X ssl.ca.location=ca.pem -X ssl.certificate.location=carol.pem -X ssl.key.location=carol.key
    certify carol
    assert_fails 1 'TLS failed' mq-consume t "${options[@]}"
}

@test "a broker names its authority, so that a client can choose among its certificates" {
    start_tls_broker --tls-ca ca.pem
    run -0 openssl s_client -CAfile ca.pem -connect "$MQ_BROKER" </dev/null
    assert_output --regexp $'Acceptable client certificate CA names\nCN ?= ?ca\n'
}

@test "a tool that speaks TLS to a broker without it is told at once" {
    start_broker
    assert_fails 1 'may not be set up for it' mq-topic list --tls
}

@test "from another machine a client must log in, and never by PLAIN without TLS" {
    make_networks
    assert_fails 2 'mq-security(7)' "${NEAR[@]}" mq-brokerd --dir broker --listen 0.0.0.0:9092
    start_broker
    MQ_NEW_PASSWORD=pw "${NEAR[@]}" mq-auth user add alice
    "${NEAR[@]}" mq-auth allow alice admin '*'
    stop_broker
    start_broker --listen 192.0.2.1:9092
    local -x MQ_PASSWORD=pw
    assert_fails 1 'wants a login' "${FAR[@]}" mq-topic list
    assert_fails 1 'add --tls' "${FAR[@]}" mq-topic list --user alice --mechanism plain
    assert_fails 1 'add --tls' "${FAR[@]}" mq-auth user add bob --user alice
    run -1 "${FAR[@]}" kcat -b "$MQ_BROKER" -L -m 1 -X security.protocol=sasl_plaintext \
        -X sasl.mechanism=PLAIN -X sasl.username=alice -X sasl.password=pw
    grep -q 'refused PLAIN' broker.log
    "${FAR[@]}" mq-topic create t --user alice
    stop_broker
    start_tls_broker --listen 192.0.2.1:9092
    assert_fails 1 'wants TLS' "${FAR[@]}" mq-topic list --user alice
    "${FAR[@]}" mq-topic delete t --user alice --mechanism plain --tls-ca ca.pem
}

@test "--insecure lets another machine in only until there is a user" {
    make_networks
    start_broker --listen 192.0.2.1:9092 --insecure
    "${FAR[@]}" mq-topic create t
    MQ_NEW_PASSWORD=pw run "${FAR[@]}" mq-auth user add alice --insecure
    assert_fails 1 'wants a login' "${FAR[@]}" mq-topic list
}

@test "only the cluster's key makes a follower, a broker or a coordinator" {
    mq-auth keygen key
    mq-auth keygen wrong
    assert_prints 600 stat -c %a key
    assert_fails 1 exists mq-auth keygen key
    BROKER=coord start_broker --dir coord --cluster-key key
    local coordinator=$MQ_BROKER
    BROKER=coord2 start_broker --dir coord2
    BROKER=misled launch_broker --coord "$MQ_BROKER" --cluster-key key
    BROKER=wrong-key launch_broker --coord "$coordinator" --cluster-key wrong
    BROKER=keyless launch_broker --coord "$coordinator"
    wait_for grep -q 'TLS failed, .*--cluster-key differs' coord.log
    wait_for grep -q 'cannot use the coordinator' wrong-key.log
    wait_for grep -q 'same --cluster-key' coord.log
    wait_for grep -q 'speaks TLS' coord2.log
    start_broker --coord "$coordinator" --cluster-key key
    assert_prints 1 wc -l < <(mq-replicate brokers)
    echo one | mq-produce t
    run -0 probe "$(fetch_step t 0 replica_id=2)"
    assert_output --partial ' error_code=31 '
}

@test "the manual's recipe makes a secured cluster of three" {
    local host port script
    script=$(sed -n '/^\.Sh A SECURED CLUSTER/,/^\.Sh [^A]/p' "$ROOT/man/mq-security.7" |
        sed -n '/^\.Bd/,/^\.Ed/{/^\.[BE]d/!p}' | sed 's/\\e$/\\/; s/^[abc]\?\$ //' |
        sed -z 's/\\\n *//g; s/DNS:a,DNS:b,DNS:c/IP:127.0.0.1/')
    for host in a:9091 a:9092 b:9092 c:9092; do
        port=$(free_port)
        script=${script//--listen 0.0.0.0:${host#*:} --advertise $host/--listen $host}
        script=${script//$host/127.0.0.1:$port}
        [[ $host != a:9092 ]] || MQ_BROKER=127.0.0.1:$port
    done
    local -x MQ_NEW_PASSWORD=pw MQ_PASSWORD=pw
    local line count=0
    while read -r line; do
        if [[ $line == *'&' ]]; then
            line=${line% &}
            eval "spawn ${line//\/srv\/mq/data$((++count))} </dev/null"
        else
            eval "$line" </dev/null >out
        fi
    done <<<"$script"
    assert_equal "$count" 4
    assert_prints hello cat out
    wait_for prints 3 eval 'mq-topic describe greetings | cut -f 5 | tr , "\n" | wc -l'
    assert_fails 1 'wants a login' mq-topic list --tls-ca cert.pem
}
