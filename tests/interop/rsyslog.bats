#!/usr/bin/env bats
# rsyslog ships a log through omkafka to three brokers.

load helpers
load ../cli/cluster

start_rsyslog() {
    local root=$INSTALLED/rsyslog modules
    modules=$(dirname "$(find "$root" -name omkafka.so)")
    cat >rsyslog.conf <<END
global(workDirectory="$PWD")
module(load="imfile")
module(load="omkafka")
template(name="line" type="string" string="%msg%")
input(type="imfile" file="$PWD/app.log" tag="app" ruleset="ship")
ruleset(name="ship") {
    action(type="omkafka" broker="$MQ_BROKER" topic="logs" template="line"
           confParam=["compression.codec=zstd", "enable.idempotence=true"])
}
END
    LD_LIBRARY_PATH=${modules%/*} spawn "$root/usr/sbin/rsyslogd" -n -iNONE -M "$modules" \
        -f "$PWD/rsyslog.conf"
}

has_arrived() {
    mq-consume logs | cmp - app.log
}

@test "omkafka creates its topic, and ships a growing log whole through the loss of the leader" {
    start_cluster 3
    log_lines 20000 >all
    head -n 10000 all >app.log
    start_rsyslog
    wait_for has_arrived
    kill_nodes "$(leader_of logs)"
    tail -n 10000 all >>app.log
    wait_for has_arrived
}
