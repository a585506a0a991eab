#!/usr/bin/env bats
# Completion: what the programs offer, and what the Tab key makes of it in real shells.
# An answer that takes over a second is dropped, so on a loaded machine a live name is waited for.
# shellcheck disable=SC2030,SC2031 # each test has its own $MQ_BROKER

load helpers
load tools

offered() {
    "$1" --complete "${@:2}" | cut -f 1 | sort -u | paste -sd ' '
}

start_with_names() {
    start_broker
    echo line | mq-produce access
    mq-topic create audit
    for group in loader "$@"; do
        mq-offsets reset --to end -- "$group" access
    done
}

@test "commands, options and their values are offered" {
    assert_prints 'delete describe' offered mq-topic de
    assert_prints '--if-exists' offered mq-topic delete --if
    assert_prints '--if-not-exists' offered mq-topic --timeout 5s create t --if
    assert_prints 'gzip lz4 none snappy zstd' offered mq-produce -0z ''
    assert_prints '--commit=before' offered mq-consume --commit=b
    assert_prints 'end' offered mq-consume --from e
    assert_prints 'retention.bytes= retention.ms=' offered mq-topic alter t --set ret
    assert_prints 'log.retention.bytes=' offered mq-brokerd --set log.retention.b
    assert_prints 'consume' offered mq-auth allow alice c
    assert_prints 'passwd' offered mq-auth user p
    assert_prints '' offered mq-consume --count ''
    assert_prints '' offered mq-consume --json=
    assert_prints '' offered mq-produce t --bogus=
    assert_prints '' offered mq-topic list ''
}

@test "files, directories and commands are left to the shell" {
    assert_prints :files offered mq-produce t a.log ''
    assert_prints :files offered mq-produce -- t -
    assert_prints :files offered mq-topic --config=
    assert_prints :directories offered mq-log verify ''
    assert_prints :directories offered mq-cluster stop ''
    assert_prints :commands offered mq-consume --exec gr
}

@test "topics and groups come from the cluster that the line names, and nothing is changed" {
    start_with_names $'two\nlines' $'\e[2Jclear' $'a\ttab'
    local broker=$MQ_BROKER
    wait_for prints 'access audit' offered mq-topic delete access ''
    wait_for prints '__consumer_offsets' offered mq-consume _
    wait_for prints 'loader' offered mq-offsets reset ''
    wait_for prints 'access' offered mq-offsets reset loader ac
    MQ_BROKER=127.0.0.1:$(free_port)
    printf '[prod]\nbroker = %s\n' "$broker" >~/.config/mq/client.conf
    wait_for prints '--group=loader' offered mq-consume -b "$broker" --group=l
    wait_for prints 'prod' offered mq-consume --profile ''
    MQ_BROKER='' wait_for prints 'audit' offered mq-produce --profile prod au
    MQ_BROKER=$broker assert_prints '' offered mq-consume -b host:port ''
}

@test "completion ends in silence when the cluster is down or frozen, or something would be read" {
    mkfifo endless
    assert_prints '' timeout 20 mq-consume --complete '' 2>said
    assert_prints '' timeout 20 mq-consume --complete --config endless '' 2>>said
    start_broker
    assert_prints '' on_terminal "timeout 20 mq-consume --complete --user alice ''"
    kill -STOP "$BROKER_PID"
    assert_prints '' timeout 20 mq-offsets --complete show '' 2>>said
    assert_prints '' cat said
}

# tab LINE: types it and Tab into $INTERACTIVE, and prints the words that the shell then has.
tab() {
    rm -f ~/words
    printf '%s\t\001keep \nexit\n' "$1" |
        TERM=vt100 timeout "$WAIT_SECONDS" script --quiet --command "$INTERACTIVE" /dev/null >~/screen
    paste -sd '|' ~/words
}

# The completions are found as they are once installed.
try_shell() {
    INTERACTIVE=$1
    install_mq PREFIX=~/.local
    # shellcheck disable=SC2016 # for that script
    printf '#!/bin/sh\nprintf "%%s\\n" "$@" >"$HOME/words"\n' >~/.local/bin/keep
    chmod +x ~/.local/bin/keep
    PATH=~/.local/bin:$PATH
    # shellcheck disable=SC2016 # it must stay text
    local broker odd='odd $(touch run) a:b;'\''"\x'
    start_with_names "$odd"
    broker=$MQ_BROKER
    mkdir data
    : >'my app.log'

    wait_for prints 'mq-topic|describe' tab 'mq-topic des'
    wait_for prints 'mq-consume|--dead-letter' tab 'mq-consume --dea'
    wait_for prints 'mq-consume|-f|access' tab 'mq-consume -f ac'
    wait_for prints 'mq-consume|--group=loader' tab 'mq-consume --group=l'
    wait_for prints "mq-offsets|show|$odd" tab 'mq-offsets show o'
    wait_for prints 'mq-topic|alter|t|--set|retention.ms=1' tab $'mq-topic alter t --set retention.m\t1'
    wait_for prints 'mq-produce|t|my app.log' tab 'mq-produce t my'
    wait_for prints 'mq-topic|--config=my app.log' tab 'mq-topic --config=my'
    wait_for prints "mq-topic|--config|$HOME/.config/mq/client.conf" tab 'mq-topic --config ~/.config/mq/cl'
    wait_for prints 'mq-cluster|start' tab 'mq-cluster star'
    wait_for prints 'mq-cron-retention|--dry-run' tab 'mq-cron-retention --dr'
    assert_regex "$(tab 'mq-log verify da')" '^mq-log\|verify\|data/?$'
    MQ_BROKER=127.0.0.1:$(free_port)
    wait_for prints "mq-consume|-b|$broker|audit" tab "mq-consume -b '$broker' au"
    assert_prints 'mq-consume|au' tab 'mq-consume au'
    [[ ! -e run ]]
}

@test "Tab completes in bash" {
    echo '. /usr/share/bash-completion/bash_completion' >~/.bashrc
    try_shell 'bash -i'
}

@test "Tab completes in zsh" {
    echo 'fpath+=(~/.local/share/zsh/site-functions); autoload -U compinit; compinit -u; bindkey -e' >~/.zshrc
    try_shell 'zsh -d -i'
}

@test "Tab completes in fish" {
    mkdir -p ~/.local/share/fish/generated_completions # or it would read the whole manual
    try_shell 'fish --private -i'
}
