# shellcheck shell=bash
# What the tests of the client tools share, on top of helpers.bash.

# meddle FAULT EVERY [CODE]: starts tests/fault/meddler.c before the broker. Its address is then
# in $MEDDLER, and each fault that it has caused is a line in ./faults.
meddle() {
    : >faults
    spawn meddler "${MQ_BROKER##*:}" "$@" >>faults
    wait_for grep -q : faults
    # shellcheck disable=SC2034 # for the caller
    MEDDLER=$(head -n 1 faults)
}

assert_meddled() {
    (($(wc -l <faults) > 1)) || fail "no fault was caused"
}

# open_pipe: makes ./pipe and holds it open as descriptor $PIPE, so that its reader sees no end.
open_pipe() {
    mkfifo pipe
    # shellcheck disable=SC2034 # for the caller
    exec {PIPE}<>pipe
}

# repeated CHARACTER COUNT
repeated() {
    head -c "$2" /dev/zero | tr '\0' "$1"
}

# on_terminal COMMAND-LINE: runs it with a terminal for its output.
on_terminal() {
    script --quiet --return --command "$1" /dev/null </dev/null | tr -d '\r'
}

# ends_of TOPIC: each partition's end, on one line.
ends_of() {
    mq-offsets range "$1" | cut -f4 | paste -sd ' '
}

# assert_fails STATUS TEXT COMMAND...: it prints nothing, and complains in one line with TEXT in it.
assert_fails() {
    local code=0
    "${@:3}" >"$SANDBOX/out" 2>"$SANDBOX/err" || code=$?
    [[ $code == "$1" && ! -s $SANDBOX/out && $(wc -l <"$SANDBOX/err") == 1 &&
        $(<"$SANDBOX/err") == *"$2"* ]] ||
        fail "${*:3}: expected status $1 and '$2', got $code and: $(cat "$SANDBOX"/{out,err})"
}

# assert_prints TEXT COMMAND...
assert_prints() {
    local actual
    actual=$("${@:2}")
    assert_equal "$actual" "$1"
}

# assert_small COMMAND...: it succeeds within 64 MiB.
assert_small() {
    command time -f %M -o "$SANDBOX/memory" "$@"
    sanitized || (($(<"$SANDBOX/memory") < 64 * 1024)) || fail "$*: $(<"$SANDBOX/memory") KiB"
}

# assert_ends STATUS PID
assert_ends() {
    local code=0
    await "$2" || code=$?
    assert_equal "$code" "$1"
}

# make_in DIR TARGET [VARIABLE=VALUE]...: uses the programs under test, and builds nothing.
make_in() {
    MAKEFLAGS='' make -s -C "$1" --assume-old=all BIN="${MQ_TEST_BIN:-$ROOT/bin}" "${@:2}"
}

install_mq() {
    make_in "$ROOT" install DESTDIR= "$@"
}
