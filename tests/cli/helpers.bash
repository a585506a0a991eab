# shellcheck shell=bash
# What the bats files share; each begins with `load helpers`.
#
# A test runs in an empty directory of its own, with none of the user's settings and with
# $MQ_BROKER pointing at its own broker, or else at a port where nothing listens. Whatever it
# started through these functions is ended afterwards. It fails if a broker did not stop cleanly
# or any program made a sanitizer report.
#
# A file with its own setup() or teardown() calls sandbox_enter or sandbox_leave from it.

bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)

# Far above what anything needs, even under sanitizers on a loaded machine.
WAIT_SECONDS=60

setup() {
    sandbox_enter
}

teardown() {
    sandbox_leave
}

sandbox_enter() {
    local name
    for name in "${!MQ_@}" "${!XDG_@}" "${!LC_@}"; do
        [[ $name == MQ_TEST_* ]] || unset "$name"
    done
    SANDBOX=$BATS_TEST_TMPDIR
    mkdir -p "$SANDBOX"/{work,home/.config/mq,ports,reports,tmp}
    : >"$SANDBOX/home/.config/mq/client.conf" # hides the one in /etc
    export HOME=$SANDBOX/home TMPDIR=$SANDBOX/tmp TZ=UTC LC_ALL=C
    export PATH=${MQ_TEST_BIN:-$ROOT/bin}:$ROOT/bin:${MQ_TEST_BUILD:-$ROOT/build/plain}/tests/fault:$PATH
    export ASAN_OPTIONS=log_path=$SANDBOX/reports/report
    export UBSAN_OPTIONS=$ASAN_OPTIONS:print_stacktrace=1 TSAN_OPTIONS=$ASAN_OPTIONS
    declare -gA BROKER_PIDS=() BROKER_PORTS=() BROKER_OPTIONS=() BROKER_READY_FDS=()
    SPAWNED=()
    BROKER=broker
    MQ_BROKER=127.0.0.1:$(free_port)
    export MQ_BROKER
    cd "$SANDBOX/work" || return
}

sandbox_leave() {
    local failed=0 pid name file
    for pid in "${SPAWNED[@]}"; do
        kill_and_reap "$pid"
    done
    for name in "${!BROKER_PIDS[@]}"; do
        BROKER=$name stop_broker || failed=1
    done
    for file in "$SANDBOX"/ports/*; do
        rmdir "/tmp/mq-test-port-${file##*/}"
    done
    for file in "$SANDBOX"/reports/*; do
        [[ -e $file ]] && cat "$file" && failed=1
    done
    # bats shows this only if the test failed.
    for name in "${!BROKER_PORTS[@]}"; do
        tail -n 30 "$SANDBOX/work/$name.log" | sed "s/^/$name.log: /"
    done
    return "$failed"
}

# Whether the programs were built with sanitizers, which multiply their memory.
sanitized() {
    [[ ${MQ_TEST_BUILD-} == */@(sanitize|tsan) ]]
}

# preloading NAME=FILE: brokers started from now on have tests/fault/preload/bad-flush.c, so set.
preloading() {
    BROKER_PREFIX="env LD_PRELOAD=${MQ_TEST_BUILD:-$ROOT/build/plain}/tests/fault/preload/bad-flush.so $1"
}

# wait_for COMMAND...: runs it until it succeeds, and fails the test if it never does.
wait_for() {
    local deadline=$((SECONDS + WAIT_SECONDS)) said=$SANDBOX/wait_for.$BASHPID
    until "$@" >"$said" 2>&1; do
        if ((SECONDS > deadline)); then
            echo "still not true after $WAIT_SECONDS s: $*" >&2
            cat "$said" >&2
            return 1
        fi
        sleep 0.02
    done
}

# prints TEXT COMMAND...: whether it succeeds with just that output. Made for wait_for.
prints() {
    local actual
    actual=$("${@:2}") || return
    [[ $actual == "$1" ]] || { echo "it printed: $actual" && false; }
}

# Prints a port that is this test's until it ends. It lies below the range that the kernel gives
# to outgoing connections, so it stays free while a broker restarts.
free_port() {
    local first port
    read -r first _ < <(cat /proc/sys/net/ipv4/ip_local_port_range)
    ((first > 12000)) || first=32768
    for _ in {1..100}; do
        port=$((10000 + SRANDOM % (first - 10000)))
        if ! grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp{,6} &&
            mkdir "/tmp/mq-test-port-$port" 2>/dev/null; then
            : >"$SANDBOX/ports/$port"
            echo "$port"
            return
        fi
    done
    return 1
}

# spawn COMMAND...: starts it in the background, with the caller's redirections, and sets $PID.
spawn() {
    "$@" <&0 3>&- &
    PID=$!
    SPAWNED+=("$PID")
}

# Whether a child has ended, reaped or not.
has_ended() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# await PID: waits for a child to end, and returns its status.
await() {
    wait_for has_ended "$1" || return
    wait "$1"
}

kill_and_reap() {
    # The id of a child that has ended may be someone else's by now.
    if grep -qsx "PPid:.$BASHPID" "/proc/$1/status"; then
        kill -KILL "$1" || true
    fi
    wait "$1" || true
} 2>/dev/null

# The functions below act on the broker named $BROKER; `BROKER=second start_broker` makes
# another. Its data is in ./$BROKER and its log in ./$BROKER.log.

# start_broker [OPTION]...: returns when it serves, and sets $MQ_BROKER and $BROKER_PID. Started
# again, it has the same port and data. $BROKER_PREFIX is a command to run it under.
start_broker() {
    launch_broker "$@"
    await_ready
}

# The first half of start_broker. A name that begins with "coord" makes it a coordinator.
launch_broker() {
    local ready=$SANDBOX/$BROKER.ready program=(mq-brokerd --dir "$SANDBOX/work/$BROKER") fd
    [[ $BROKER != coord* ]] || program=(mq-coordd)
    BROKER_PORTS[$BROKER]=${BROKER_PORTS[$BROKER]:-$(free_port)}
    BROKER_OPTIONS[$BROKER]=${*@Q}
    rm -f "$ready"
    mkfifo "$ready"
    # shellcheck disable=SC2086 # a list of words
    ${BROKER_PREFIX-} "${program[@]}" --ready-fd 3 \
        --listen "127.0.0.1:${BROKER_PORTS[$BROKER]}" "$@" \
        </dev/null >>"$SANDBOX/work/$BROKER.log" 2>&1 3>"$ready" &
    BROKER_PID=$!
    BROKER_PIDS[$BROKER]=$BROKER_PID
    exec {fd}<"$ready"
    BROKER_READY_FDS[$BROKER]=$fd
}

await_ready() {
    local fd=${BROKER_READY_FDS[$BROKER]} code=0
    read -r -t "$WAIT_SECONDS" -u "$fd" MQ_BROKER || code=1
    exec {fd}<&-
    if ((code)); then
        kill_broker
        MQ_BROKER=127.0.0.1:${BROKER_PORTS[$BROKER]}
        echo "$BROKER did not start" >&2
        return 1
    fi
}

# Sends SIGTERM, and fails unless the broker exits 0.
stop_broker() {
    local pid=${BROKER_PIDS[$BROKER]} code=0
    { kill -CONT "$pid" && kill -TERM "$pid"; } 2>/dev/null || true
    await "$pid" || code=$?
    kill_broker
    ((code == 0)) || { echo "$BROKER ended with status $code" >&2 && false; }
}

kill_broker() {
    kill_and_reap "${BROKER_PIDS[$BROKER]}"
    unset "BROKER_PIDS[$BROKER]"
}

# Waits for a broker that should end by itself, and returns its status.
await_broker() {
    local code=0
    await "${BROKER_PIDS[$BROKER]}" || code=$?
    kill_broker
    return "$code"
}

# Stops it if it runs, and starts it with the options that it last had.
restart_broker() {
    if [[ -v BROKER_PIDS[$BROKER] ]]; then
        stop_broker || return
    fi
    eval "start_broker ${BROKER_OPTIONS[$BROKER]}"
}
