# shellcheck shell=bash
# Users, certificates and other machines, on top of helpers.bash.

# add_user NAME: with the password pw-NAME.
add_user() {
    MQ_NEW_PASSWORD=pw-$1 mq-auth user add "$1"
}

# as_user NAME TOOL [ARGUMENT]...
as_user() {
    MQ_PASSWORD=pw-$1 "$2" --user "$1" "${@:3}"
}

# certify NAME [AUTHORITY [SUBJECT-ALT-NAME]]: makes NAME.pem and NAME.key; alone, an authority's.
certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj "/CN=$1" \
        -keyout "$1.key" -out "$1.pem" ${2:+-CA "$2.pem" -CAkey "$2.key"} \
        ${3:+-addext "subjectAltName=$3"} 2>/dev/null
}

# start_tls_broker [OPTION]...: with a certificate from ./ca.pem.
start_tls_broker() {
    certify ca
    certify server ca IP:127.0.0.1,IP:192.0.2.1
    start_broker --tls-cert server.pem --tls-key server.key "$@"
}

# obey COMMAND...: it is denied, and succeeds after the command that it names has been run.
obey() {
    local said code=0
    said=$("$@" 2>&1 </dev/null) || code=$?
    [[ $code == 1 && $said == *'runs: mq-auth allow '* ]] || fail "$*: status $code and: $said"
    eval "${said##*runs: }"
    "$@" </dev/null
}

# make_networks: two namespaces with nothing but a link between them. A command runs at 192.0.2.1
# after ${NEAR[@]}, as brokers do from now on, and at 192.0.2.2 after ${FAR[@]}.
make_networks() {
    unshare --net ip link add name near type veth peer name far 2>/dev/null ||
        skip 'this account cannot make network namespaces'
    local side pids=()
    for side in near far; do
        spawn unshare --net sleep infinity
        wait_for grep -qx sleep "/proc/$PID/comm"
        pids+=("$PID")
    done
    NEAR=(nsenter --net --target "${pids[0]}") FAR=(nsenter --net --target "${pids[1]}")
    "${NEAR[@]}" ip link add name near type veth peer name far netns "${pids[1]}"
    side='link set lo up\naddress add 192.0.2.%d/24 dev %s\nlink set dev %s up\n'
    # shellcheck disable=SC2059 # the format is above
    printf "$side" 1 near near | "${NEAR[@]}" ip -batch -
    # shellcheck disable=SC2059
    printf "$side" 2 far far | "${FAR[@]}" ip -batch -
    # shellcheck disable=SC2034 # for launch_broker
    BROKER_PREFIX=${NEAR[*]}
}
