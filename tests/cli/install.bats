#!/usr/bin/env bats
# make install, uninstall, dist and deb, and the systemd units.
# shellcheck disable=SC2030,SC2031 # each test has its own $PATH and $MQ_BROKER

load helpers
load tools

files_in() {
    (cd "$1" && find . ! -type d | sort)
}

# works_from DIR: its programs and scripts do the main job, with no others on the PATH.
works_from() (
    PATH=$1:/usr/bin:/bin
    trap 'mq-cluster stop cluster' EXIT
    MQ_BROKER=$(mq-cluster start -n 1 cluster)
    seq 1000 | mq-produce access-log
    mq-cron-retention <(echo 'access-* older-than=3d')
    mq-cron-rebalance
    mq-consume access-log | cmp - <(seq 1000)
)

@test "install puts everything under DESTDIR and PREFIX, for all to read, and uninstall removes just that" {
    local stage="$PWD/a stage" prefix='/opt/m&q 1'
    mkdir -p "$stage$prefix/bin"
    : >"$stage$prefix/bin/mq-other"
    (umask 077 && install_mq DESTDIR="$stage" PREFIX="$prefix")
    assert_equal "$(files_in "$stage" | grep -v "^.$prefix/")" ''
    assert_equal "$(find "$stage$prefix" -mindepth 2 ! -name mq-other ! -perm -o=r)" ''
    assert_equal "$(find "$stage$prefix/share/man" -type f -printf '%f\n' | sort)" "$(ls "$ROOT/man")"
    grep -qF "ExecStart=\"$prefix/bin/mq-brokerd\"" "$stage$prefix/lib/systemd/system/mq-brokerd.service"
    run -1 grep -rIlF -e "$stage" -e /usr/local -e "$ROOT/" "$stage"

    make_in "$ROOT" uninstall DESTDIR="$stage" PREFIX="$prefix"
    assert_prints ".$prefix/bin/mq-other" files_in "$stage"
}

@test "a PREFIX that cannot be used is refused, with advice" {
    run -2 install_mq PREFIX=relative
    assert_line --partial 'PREFIX must be an absolute path'
    : >taken
    run -2 install_mq PREFIX="$PWD/taken"
    assert_line --partial "Use 'sudo make install'"
}

@test "installing again leaves a running broker alone" {
    install_mq PREFIX="$PWD/mq"
    PATH=$PWD/mq/bin:$PATH start_broker
    install_mq PREFIX="$PWD/mq"
    seq 3 | mq-produce t
}

@test "the tarball holds the source and nothing built, and what it installs works without it" {
    mkdir unpacked
    tar -xzf "$(make_in "$ROOT" dist PACKAGES="$PWD")" -C unpacked --strip-components 1
    assert_equal "$(ls unpacked/bin)" $'mq-cluster\nmq-cron-rebalance\nmq-cron-retention'
    if git -C "$ROOT" ls-files --error-unmatch Makefile &>/dev/null; then
        assert_equal "$(git -C "$ROOT" ls-files | sed 's,^,./,' | sort | comm -23 - <(files_in unpacked))" ''
    fi
    make_in unpacked install DESTDIR= PREFIX="$PWD/mq"
    rm -r unpacked
    works_from "$PWD/mq/bin"
}

@test "the Debian package depends on each library that its programs load, and they work" {
    "$ROOT/src/dist/packages" check deb || skip 'this is no Debian with dpkg-dev'
    ! sanitized || skip 'nobody packs these'
    package=$(make_in "$ROOT" deb PACKAGES="$PWD")
    dpkg-deb --extract "$package" root
    assert_prints "mq-topic $(dpkg-deb --field "$package" Version)" root/usr/bin/mq-topic --version
    assert_equal "$(dpkg-deb --contents "$package" | grep -v ' root/root ')" ''
    depends=", $(dpkg-deb --field "$package" Depends),"
    libraries=$(objdump -p root/usr/bin/* 2>/dev/null | awk '$1 == "NEEDED" { print "*/" $2 }' | sort -u)
    assert_regex "$libraries" libuv
    while read -r library; do
        owner=$(dpkg --search "$library" | cut -d : -f 1 | paste -sd '|')
        assert_regex "$depends" ", ($owner)[ ,]"
    done <<<"$libraries"
    works_from "$PWD/root/usr/bin"
}

@test "systemd finds no fault in the units, and little exposure" {
    command -v systemd-analyze || skip 'there is no systemd'
    [[ -d /run/systemd || -w /run ]] || skip 'it needs /run/systemd'
    install_mq PREFIX="$PWD/mq"
    cd mq/lib/systemd/system
    mv mq-ship@.service mq-ship@access.service
    run -0 systemd-analyze verify --man=no "$PWD"/*
    refute_output --partial mq-
    for unit in *; do
        systemd-analyze security --offline=yes --threshold=20 "$PWD/$unit"
    done
}

@test "the sample settings work as they stand, and each line of them names a real key" {
    local samples=$ROOT/src/dist/samples
    start_broker --config "$samples/broker.conf"
    BROKER=coord start_broker --config "$samples/coord.conf"
    for daemon in broker coord; do
        { sed -n 's/^#\([a-z]\)/\1/p' "$samples/$daemon.conf" && echo '[end]' && echo 'a = b'; } >all.conf
        assert_fails 2 'no sections such as [end]' "mq-${daemon}d" --config all.conf
    done
}

# check_ship_conf TEXT: runs the unit's first ExecStartPre on such a file.
check_ship_conf() {
    printf %b "$1" >ship.conf
    eval "$(sed -z 's/\\\n/ /g; s|/etc/mq/ship/%i.conf|ship.conf|g' "$ROOT/src/dist/systemd/mq-ship@.service" |
        sed -n '/^ExecStartPre=/{s///p; q}')"
}

@test "a shipper does not start on a line that systemd would skip or misread" {
    for text in "$(<"$ROOT/src/dist/samples/ship.conf")" "$(sed 's/^#\([A-Z]\)/\1/' "$ROOT/src/dist/samples/ship.conf")" \
        '\xef\xbb\xbf# note\r\n\r\n; note\r\n  FILES = /caf\xe9/a#1.log\r\n'; do
        assert_prints '' check_ship_conf "$text"
    done
    for line in '\xef\xbb\xbfTOPIC=web' topic=web 'export TOPIC=web' 'TOPIC: web' 'NAME=web1 # note'; do
        run -1 check_ship_conf "$line\nFILES=/a\n"
        assert_line --index 0 --partial ship.conf:1:
        assert_line --index 1 --partial KEY=value
    done
}

# listen_as_systemd ADDRESS NAME: what is sent there goes to ./heard.
listen_as_systemd() {
    spawn socat -u "$1" - >heard
    wait_for grep -qF "$2" /proc/net/unix
}

@test "a broker tells the service manager that it is ready only once a coordinator has admitted it" {
    listen_as_systemd "UNIX-RECV:$SANDBOX/notify" "$SANDBOX/notify"
    BROKER=coord start_broker
    BROKER=coord stop_broker
    NOTIFY_SOCKET=$SANDBOX/notify launch_broker --coord "$MQ_BROKER"
    wait_for grep -q coordinator broker.log
    assert_prints '' cat heard
    BROKER=coord restart_broker
    await_ready
    wait_for prints $'READY=1\n'"STATUS=Serving at $MQ_BROKER" cat heard
}

@test "a coordinator does too, also at an abstract address, and serves if nobody listens there" {
    local name=mq-test-$$-$SRANDOM
    listen_as_systemd "ABSTRACT-RECV:$name" "@$name"
    NOTIFY_SOCKET=@$name BROKER=coord start_broker
    wait_for grep -qx READY=1 heard
    NOTIFY_SOCKET=$PWD/nobody start_broker
    grep -q 'cannot tell the service manager' broker.log
}
