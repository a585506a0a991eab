# shellcheck shell=bash disable=SC2119,SC2120,SC2153 # optional arguments, and helpers.bash's ROOT
# Runs the commands of the manual as they stand there, on top of helpers.bash.
#
# A machine is a directory with its own srv/, etc/ and var/, and each MACHINE:PORT is a free port on
# loopback. "here" is the machine of commands that name none. The logs are MACHINE/PROGRAM.log.

declare -gA PAGE_PORTS=() PAGE_PIDS=() PAGE_DIRECTORIES=()

# section_of PAGE HEADING: its lines, with the escapes of mdoc undone.
section_of() {
    awk -v heading="$2" '/^\.S[hs] / { inside = substr($0, 5) == heading; next } inside' "$ROOT/man/$1" |
        sed 's/\\&//g; s/\\e/\\/g'
}

# follow PAGE HEADING: each display under that heading becomes a step.
follow() {
    mapfile -d '' STEPS < <(section_of "$@" | awk '
        /^\.Dl / { printf "%s%c", substr($0, 5), 0 }
        /^\.Ed/ { inside = 0; printf "%c", 0 }
        inside
        /^\.Bd/ { inside = 1 }')
    ((${#STEPS[@]} > 0)) || fail "$1 has no commands under '$2'"
}

assert_followed() {
    ((${#STEPS[@]} == 0)) || fail "this was not run: ${STEPS[0]}"
}

# address_on MACHINE PORT: sets $ADDRESS.
address_on() {
    PAGE_PORTS[$1:$2]=${PAGE_PORTS[$1:$2]:-$(free_port)}
    ADDRESS=127.0.0.1:${PAGE_PORTS[$1:$2]}
}

# stands_for MACHINE:PORT ADDRESS: has a server that the test started take that place.
stands_for() {
    PAGE_PORTS[$1]=${2##*:}
}

# localise MACHINE TEXT: sets $LOCALISED.
localise() {
    local root=$SANDBOX/work/$1 rest=${2//\$HOSTNAME/$1} done='' place
    mkdir -p "$root"/{srv,etc/mq,var/log/nginx}
    while [[ $rest =~ ([a-z]+|0\.0\.0\.0|127\.0\.0\.1):(909[12]|2379|2380) ]]; do
        place=${BASH_REMATCH[0]}
        done+=${rest%%"$place"*} rest=${rest#*"$place"} place=${place/#[01]*:/$1:}
        address_on "${place%:*}" "${place#*:}"
        done+=$ADDRESS
    done
    LOCALISED=$done$rest
    for place in /srv /etc/mq /var/log; do
        LOCALISED=${LOCALISED// $place/ $root$place}
    done
    LOCALISED=${LOCALISED//DNS:[a-d]/IP:127.0.0.1}
}

# launch_on MACHINE PROGRAM [ARGUMENT]...: in the background, and if it is a daemon, until it serves.
launch_on() {
    local files=$SANDBOX/work/$1/$2 options=() program=$2
    [[ $2 != mq-brokerd || $* == *--config* ]] || options+=(--listen "$ADDRESS")
    [[ $2 != mq-brokerd && $2 != mq-coordd ]] || options+=(--ready-fd 1)
    [[ $2 != etcd ]] || program=${MQ_TEST_ETCD:-$ROOT/build/etcd/usr/bin/etcd}
    spawn "$program" "${@:3}" "${options[@]}" >"$files.out" 2>>"$files.log"
    PAGE_PIDS[$1:$2]=$PID
    ((${#options[@]} == 0)) || wait_for test -s "$files.out" || fail "$(<"$files.log")"
}

# at MACHINE COMMAND-LINE: until it has a client.conf, the tools use the machine's own broker.
at() {
    local -x XDG_CONFIG_HOME=$SANDBOX/work/$1/etc XDG_DATA_HOME=$SANDBOX/work/$1/srv MQ_BROKER=
    local code=0
    localise "$1" "$2"
    address_on "$1" 9092
    [[ -e $XDG_CONFIG_HOME/mq/client.conf ]] || echo "broker = $ADDRESS" >"$XDG_CONFIG_HOME/mq/client.conf"
    cd "${PAGE_DIRECTORIES[$1]:-$SANDBOX/work/$1}" || return
    if [[ $2 == *' &' || "$2 " =~ ^mq-.*\ (-f|--follow)\  && $2 != *'|'* ]]; then
        eval "launch_on $1 ${LOCALISED% &}" </dev/null || code=$?
    elif [[ $2 == 'cd '* ]]; then
        PAGE_DIRECTORIES[$1]=${LOCALISED#cd }
    else
        timeout "$WAIT_SECONDS" bash -o pipefail -c "$LOCALISED" || code=$?
    fi
    cd "$SANDBOX/work" || return
    ((code == 0)) || { echo "status $code on $1 from: $2" >&2 && return "$code"; }
}

# run_commands TEXT [MACHINE]: on the machines that the prompts name, or else only on that one.
run_commands() {
    local line lines machines machine
    mapfile -t lines < <(sed -z 's/\\\n *//g; s/|\n */| /g' <<<"$1" | grep -v '^#\|^$')
    for line in "${lines[@]}"; do
        case $line in
        '*$ '*) machines='a b c' line=${line#* } ;;
        ?'$ '*) machines=${line:0:1} line=${line#* } ;;
        *) machines=here line=${line#'$ '} ;;
        esac
        for machine in ${2:-$machines}; do
            at "$machine" "$line" </dev/null || return
        done
    done
}

# step [MACHINE]: runs the next display, and leaves it in $STEP.
step() {
    ((${#STEPS[@]} > 0)) || fail 'there is no such step'
    STEP=${STEPS[0]} STEPS=("${STEPS[@]:1}")
    run_commands "$STEP" "$@"
}

# step_is_file PATH MACHINE...: the next display is that file's contents.
step_is_file() {
    local machine
    for machine in "${@:2}"; do
        localise "$machine" "${STEPS[0]}"
        echo "$LOCALISED" >"$machine$1"
    done
    STEPS=("${STEPS[@]:1}")
}

# stop_on MACHINE PROGRAM: with SIGTERM, after which a daemon must exit 0.
stop_on() {
    local pid=${PAGE_PIDS[$1:$2]}
    kill "$pid"
    await "$pid" || [[ $2 != mq-*d ]]
}

# The rest is what mq-operations(7) does, for more than one file of tests.

# move_from_kafka SOURCE: which has a topic "t", with the numbers up to 100, of which group "g" has read 40.
move_from_kafka() {
    stands_for kafka:9092 "$1"
    at here 'mq-brokerd &'
    follow mq-operations.7 'Moving from Kafka'
    step
    wait_for prints 100 at here 'mq-consume t | wc -l'
    stop_on here mq-replicate
    seq 101 110 | mq-produce -b "$1" t
    step
    step
    assert_followed
    seq 111 120 | at here 'mq-produce t'
    assert_equal "$(at here 'mq-consume -g g t')" "$(seq 41 120)"
}
