#!/usr/bin/env bats
# --metrics on both daemons, and the sample alerts.
# shellcheck disable=SC2030,SC2031,SC2119,SC2120 # each test sets PORT; options are optional

load helpers
load tools
load broker
load cluster
load security

promtool() {
    "${MQ_TEST_PROMTOOL:-$ROOT/build/prometheus/usr/bin/promtool}" "$@"
}

CURL=(curl -q -sS --noproxy '*' -m 60)

# scrape [CURL-OPTION]...: the page at $PORT.
scrape() {
    "${CURL[@]}" --fail "$@" "http://127.0.0.1:$PORT/metrics"
}

# metric SERIES: its value at $PORT.
metric() {
    scrape | SERIES="$1 " awk 'index($0, ENVIRON["SERIES"]) == 1 { print $NF }'
}

start_metered() {
    PORT=$(free_port)
    start_broker --metrics "127.0.0.1:$PORT" "$@"
}

# start_metered_cluster BROKERS: the ports are in $PORTS, the coordinator's first.
start_metered_cluster() {
    PORTS=("$(free_port)")
    start_coordinator coord --dir coord --metrics "127.0.0.1:${PORTS[0]}"
    for id in $(seq "$1"); do
        PORTS[id]=$(free_port)
        add_broker "$id" --metrics "127.0.0.1:${PORTS[id]}"
    done
}

# total SERIES ID...: the sum over those brokers, or nothing if none has it.
total() {
    local id
    for id in "${@:2}"; do
        PORT=${PORTS[id]} metric "$1"
    done | awk '{ sum += $1 } END { if (NR) print sum }'
}

# status_for BYTES: the first line of the answer to them.
status_for() {
    local fd line
    exec {fd}<>"/dev/tcp/127.0.0.1/$PORT"
    printf %b "$1" >&"$fd"
    read -r -t "$WAIT_SECONDS" -u "$fd" line
    exec {fd}<&-
    echo "${line%$'\r'}"
}

@test "a broker counts what goes in and out, and the totals outlast a topic" {
    start_metered
    seq 1000 | mq-produce t
    mq-consume t >/dev/null
    size=$(mq-topic describe t | cut -f8)
    assert_prints 1000 metric 'mq_topic_records_in_total{topic="t"}'
    for name in bytes_in_total bytes_out_total stored_bytes; do
        assert_prints "$size" metric "mq_topic_$name{topic=\"t\"}"
        assert_prints "$size" metric "mq_$name"
    done
    (($(metric 'mq_request_duration_seconds_count{request="produce"}') > 0))
    (($(metric 'mq_flush_duration_seconds_bucket{le="+Inf"}') > 0))
    [[ $(metric mq_flush_duration_seconds_sum) != 0.000000 ]]

    mq-topic delete t
    assert_prints '' metric 'mq_topic_records_in_total{topic="t"}'
    assert_prints 1000 metric mq_records_in_total
    assert_prints 0 metric mq_stored_bytes
    assert_prints '' cat broker.log
}

@test "promtool takes the page whatever groups are called, and the manual and alerts name what it has" {
    start_metered
    seq 10 | mq-produce t
    for group in $'a"} 1\nforged{b="' $'\xff\e[2J' '\xff\x1b[2J' 'DOM\user é'; do
        mq-offsets reset "$group" t --to 4
    done
    scrape >page
    promtool check metrics <page
    assert_equal "$(grep ^mq_group_lag page | sort)" "$(
        printf 'mq_group_lag_records{group="%s",topic="t"} 6\n' 'DOM\\user é' \
            '\\x5cxff\\x5cx1b[2J' '\\xff\\x1b[2J' 'a\"} 1\\nforged{b=\"'
    )"
    awk '$2 == "TYPE" { print $3 }' page | sort >served
    awk '$1 $2 == ".ItLi" { print $3 }' "$ROOT/man/mq-metrics.7" | sort | diff served -
    grep -o 'mq_[a-z_]*' "$ROOT/src/dist/samples/alerts.yml" | sed 's/_bucket$//' | sort -u >used
    assert_prints '' comm -13 served used
}

@test "the sample alerts are sound, and fire for lasting faults only" {
    promtool check rules "$ROOT/src/dist/samples/alerts.yml"
    promtool test rules "$ROOT/tests/cli/alerts.yml"
}

@test "a lost broker shows as under-replicated and offline partitions, and as elections" {
    start_metered_cluster 3
    mq-topic create copied --assign 3:1:2,1:2:3
    mq-topic create pair --assign 1:3 --set min.insync.replicas=2
    mq-topic create single --assign 3
    seq 5 | mq-produce -p 0 copied
    assert_prints $((2 * $(total mq_bytes_in_total 3))) total mq_replicated_bytes_total 3
    assert_prints 0 total mq_elections_total 0
    assert_prints 0 total mq_cluster_partitions_under_replicated 0 1 2 3
    kill_nodes 3
    for PORT in "${PORTS[@]:0:2}"; do
        wait_for prints 1 metric mq_cluster_brokers_down
        assert_prints 4 metric mq_cluster_partitions_under_replicated
        assert_prints 1 metric mq_cluster_partitions_unwritable
        assert_prints 1 metric mq_cluster_partitions_offline
        scrape | promtool check metrics
    done
    assert_prints 1 total mq_elections_total 0

    stop_nodes coord
    wait_for prints 0 total mq_broker_joined 1 2
    assert_prints '' total mq_cluster_partitions_offline 1 2
}

@test "lag covers partitions on other brokers, and is left out while one has no leader" {
    start_metered_cluster 3
    mq-topic create t --assign 1,2,3,2
    for partition in 0 1 2 3; do
        seq $((10 ** partition + 1)) | mq-produce -p "$partition" t
    done
    mq-offsets reset g t --to 1
    series='mq_group_lag_records{group="g",topic="t"}'
    assert_prints 1111 total "$series" 1 2 3
    assert_prints 1111 total mq_greatest_lag_records 1 2 3
    wait_for mq-replicate status --check
    stop_nodes 3
    wait_for prints 1 total mq_groups 1 2
    assert_prints '' total "$series" 1 2
}

@test "a page that waits for a frozen broker comes without that lag, and does not hold up a stop" {
    PORT=$(free_port)
    start_coordinator coord --dir coord --set broker.session.timeout.ms=600000
    add_broker 1 --metrics "127.0.0.1:$PORT"
    mq-topic create near
    mq-offsets reset g near --to 0
    add_broker 2
    mq-topic create far --assign 2
    mq-offsets reset g far --to 0
    wait_for prints 0 metric 'mq_group_lag_records{group="g",topic="far"}'
    freeze_nodes 2
    assert_prints 'mq_group_lag_records{group="g",topic="near"} 0' eval 'scrape | grep ^mq_group_lag'
    exec {fd}<>"/dev/tcp/127.0.0.1/$PORT"
    printf 'GET /metrics HTTP/1.1\r\n\r\n' >&"$fd"
    assert_prints 'HTTP/1.1 400 Bad Request' status_for '\n\n'
    stop_nodes 1
}

@test "names are kept from other machines, unless --metrics-names" {
    make_networks
    start_broker --metrics 0.0.0.0:9192
    seq 3 | "${NEAR[@]}" mq-produce secret-topic
    "${NEAR[@]}" mq-offsets reset secret-group secret-topic --to 1
    run -0 "${FAR[@]}" "${CURL[@]}" -H 'Host: localhost' http://192.0.2.1:9192/metrics
    assert_line 'mq_greatest_lag_records 2'
    refute_output --partial secret
    stop_broker
    start_broker --metrics 0.0.0.0:9192 --metrics-names
    run -0 "${FAR[@]}" "${CURL[@]}" http://192.0.2.1:9192/metrics
    assert_output --partial '{topic="secret-topic"}'
}

@test "names are kept from web pages, tunnels and other accounts" {
    start_metered
    echo x | mq-produce secret
    run -0 scrape -H "host: localhost:$PORT"
    assert_output --partial secret
    run -0 scrape -H "Host: 127.0.0.1.example:$PORT"
    refute_output --partial secret
    if ((EUID == 0)); then
        run -0 setpriv --reuid 65534 "${CURL[@]}" "http://127.0.0.1:$PORT/metrics"
        refute_output --partial secret
        assert_line 'mq_records_in_total 1'
    fi
    stop_broker
    start_metered --set local.accounts.enable=false
    run -0 scrape
    assert_line 'mq_replicas 1'
    refute_output --partial secret
}

@test "a broker with a certificate answers HTTPS too" {
    PORT=$(free_port)
    start_tls_broker --metrics "127.0.0.1:$PORT"
    run -0 "${CURL[@]}" --cacert ca.pem "https://127.0.0.1:$PORT/metrics"
    assert_line 'mq_broker_joined 1'
    assert_prints 1 metric mq_broker_joined
}

@test "bad requests get an error, and idle clients keep nobody out" {
    start_metered
    assert_prints 'HTTP/1.1 200 OK' status_for 'HEAD /metrics?x=1 HTTP/1.0\n\n'
    assert_prints 'HTTP/1.1 404 Not Found' status_for 'GET / HTTP/1.1\r\n\r\n'
    assert_prints 'HTTP/1.1 405 Method Not Allowed' status_for 'POST /metrics HTTP/1.1\r\n\r\n'
    for bytes in '\n\n' '\0\xff\n\r\n' 'GET\n\n' 'GET /metrics\r\n\r\n' 'GET  \n\n'; do
        assert_prints 'HTTP/1.1 400 Bad Request' status_for "$bytes"
    done
    assert_prints 'HTTP/1.1 200 OK' status_for 'GET /metrics HTTP/1.1\n:\nHost\nHost:\n\n'
    assert_prints 'HTTP/1.1 431 Request Header Fields Too Large' status_for "$(repeated x 8192)"

    before=$(find "/proc/$BROKER_PID/fd" -mindepth 1 | wc -l)
    for _ in {1..40}; do
        exec {fd}<>"/dev/tcp/127.0.0.1/$PORT"
        printf 'GET /metrics HTTP/1.1\r\n' >&"$fd"
    done
    assert_prints 1 metric mq_broker_joined
    (($(find "/proc/$BROKER_PID/fd" -mindepth 1 | wc -l) <= before + 16))
    printf '\r\n' >&"$fd"
    grep -qx 'mq_broker_joined 1' <&"$fd"
    assert_prints '' cat broker.log
}

@test "a wrong --metrics stops the start before anything is made" {
    start_metered
    for daemon in mq-brokerd mq-coordd; do
        assert_fails 2 'name a port' "$daemon" --dir d --listen 127.0.0.1:0 --metrics 127.0.0.1
        assert_fails 1 '--metrics: cannot listen' "$daemon" --dir d --listen 127.0.0.1:0 \
            --metrics "127.0.0.1:$PORT"
    done
    assert_fails 2 'needs --metrics' mq-brokerd --dir d --listen 127.0.0.1:0 --metrics-names
    [[ ! -e d ]]
}

@test "mq-consume asks about many topics in one request" {
    start_metered
    for topic in t{1..20}; do
        echo "$topic" | mq-produce "$topic"
    done
    before=$(metric 'mq_request_duration_seconds_count{request="metadata"}')
    assert_prints "$(printf 't%d\n' {1..20} | sort)" bash -c 'mq-consume t{1..20} | sort'
    after=$(metric 'mq_request_duration_seconds_count{request="metadata"}')
    ((after > before && after < before + 10))
}
