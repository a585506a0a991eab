# shellcheck shell=bash
# What the tests of mq-consume -g and mq-offsets share, on top of helpers.bash and tools.bash.

# positions_of GROUP: each partition's committed offset, on one line.
positions_of() {
    mq-offsets show "$1" | cut -f3 | paste -sd ' '
}

# has_members GROUP COUNT: whether it is stable with so many.
has_members() {
    mq-offsets list | grep -q "^$1	Stable	$2	"
}

is_rebalancing() {
    mq-offsets list | grep -q "^$1	PreparingRebalance	"
}

# has_lines COUNT FILE...: whether they have at least so many together.
has_lines() {
    (($(cat "${@:2}" | wc -l) >= $1))
}

# fill TOPIC PARTITIONS EACH: creates it, and puts the numbers from 1 on into one after another.
fill() {
    local partition
    mq-topic create "$1" -p "$2"
    for ((partition = 0; partition < $2; partition++)); do
        seq $((partition * $3 + 1)) $(((partition + 1) * $3)) | mq-produce -p "$partition" "$1"
    done
}

# terminate PID: ends a member as a service manager would.
terminate() {
    kill -TERM "$1"
    assert_ends 143 "$1"
}

# A command for --exec that says in ./running that it has begun, and goes on once ./go is there.
# shellcheck disable=SC2034 # for the caller
GATED='touch running; until [ -e go ]; do sleep 0.02; done; cat'

# trickle TOPIC: sends numbers from 1 on until ./enough is there, and notes the last in ./last.
trickle() {
    local last=0
    while [[ ! -e enough ]] && ((last < 2000000)); do
        seq $((last + 1)) $((last += 200))
        echo "$last" >last
        read -r -t 0.005 <>"$SANDBOX/never" || true
    done | mq-produce "$1"
}

start_trickle() {
    mkfifo "$SANDBOX/never"
    spawn trickle "$1"
    TRICKLE=$PID
}

stop_trickle() {
    touch enough
    await "$TRICKLE"
}
