# shellcheck shell=bash
# The whole input, through one partition. In ingest and drain each system has its own client: kcat
# is Kafka's fastest from the shell. Their peak memory is noted on the way.

# Sets CLIENT to the command that sends the input to $TOPIC.
choose_producer() {
    case $1 in
    kafka) CLIENT=("${KCAT_PRODUCE[@]}" -b "$MQ_BROKER" -t "$TOPIC" -p 0 -l "$INPUT") ;;
    mq) CLIENT=(mq-produce "$TOPIC" "$INPUT") ;;
    esac
}

# ingest_with SIDE: times that side's producer against this turn's broker.
ingest_with() {
    use_cluster 1
    create_topic default
    choose_producer "$1"
    timed "${CLIENT[@]}"
    expect "$INPUT" read_back
    delete_topic
}

ingest_turn() {
    ingest_with "$SIDE"
    sample ingest s 10x "$WALL_US" 1e6
    sample 'ingest, client memory' MiB '<64' "$PEAK_KIB" 1024
}

ingest_floor() {
    time_bare_ingest
    sample ingest s 10x "$WALL_US" 1e6
}

# What goes to /dev/null cannot be compared, so the same command runs again for that. mq-consume
# checks every checksum, and kcat is spared them.
time_drain() {
    use_cluster 1
    create_topic default
    choose_producer "$SIDE"
    "${CLIENT[@]}"
    sync --file-system "$WORK"
    settle
    case $SIDE in
    kafka) CLIENT=("${KCAT_CONSUME[@]}" -b "$MQ_BROKER" -t "$TOPIC" -p 0 -c "$INPUT_LINES") ;;
    mq) CLIENT=(mq-consume "$TOPIC") ;;
    esac
    timed "${CLIENT[@]}" >/dev/null
    expect "$INPUT" "${CLIENT[@]}"
    delete_topic
}

drain_turn() {
    time_drain
    sample drain s 8x "$WALL_US" 1e6
    sample 'drain, client memory' MiB '<64' "$PEAK_KIB" 1024
}

# User and system time of all the broker's threads, with kcat as the client of both.
cpu_turn() {
    ingest_with kafka
    sample 'broker CPU' s 4x "$SERVER_CPU_US" 1e6
}

cpu_floor() {
    start_floor 1 default
    choose_producer kafka
    timed "${CLIENT[@]}"
    floor_holds "$INPUT"
    sample 'broker CPU' s 4x "$SERVER_CPU_US" 1e6
}

# tls_turn LABEL COMMAND...: takes the turn on a cluster of its own, which all reach by TLS.
tls_turn() {
    local OVER_TLS=$WORK/tls
    if [[ ! -d $OVER_TLS ]]; then
        mkdir -p "$OVER_TLS/mq"
        openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=bench -addext subjectAltName=IP:127.0.0.1 \
            -keyout "$OVER_TLS/key.pem" -out "$OVER_TLS/cert.pem" 2>/dev/null
        cat "$OVER_TLS"/{key,cert}.pem >"$OVER_TLS/both.pem"
        echo "tls-ca = $OVER_TLS/cert.pem" >"$OVER_TLS/mq/client.conf"
    fi
    local -x XDG_CONFIG_HOME=$OVER_TLS
    # The same cipher for both: mq chooses this one.
    local KAFKA_TUNING=("${KAFKA_TUNING[@]}" inter.broker.listener.name=PLAINTEXT
        'listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:PLAINTEXT'
        ssl.cipher.suites=TLS_AES_128_GCM_SHA256
        ssl.keystore.type=PEM "ssl.keystore.location=$OVER_TLS/both.pem"
        ssl.truststore.type=PEM "ssl.truststore.location=$OVER_TLS/cert.pem")
    local secure=(-X security.protocol=ssl -X "ssl.ca.location=$OVER_TLS/cert.pem")
    local KCAT_PRODUCE=("${KCAT_PRODUCE[@]}" "${secure[@]}")
    local KCAT_CONSUME=("${KCAT_CONSUME[@]}" "${secure[@]}")
    "${@:2}"
    sample "$1" s 4x "$WALL_US" 1e6
}

ingest_tls_turn() {
    tls_turn 'ingest, TLS' ingest_with "$SIDE"
}

row ingest beside_floor ingest
row drain alternate drain_turn
row ingest-tls alternate ingest_tls_turn
row drain-tls alternate tls_turn 'drain, TLS' time_drain
row cpu beside_floor cpu
