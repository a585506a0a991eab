#!/usr/bin/env bats
# What every tool shares: the command line, and how it finds its cluster.

load helpers
load tools

TOOLS=(mq-produce mq-consume mq-topic mq-offsets)

# tried [OPTION]...: the address that a tool fails to reach.
tried() {
    mq-topic list --timeout 100ms "$@" 2>&1 | sed -n 's/.*broker \([^ ]*\): .*/\1/p'
}

@test "--help fits a screen and has examples, and --version names the program" {
    for tool in "${TOOLS[@]}" 'mq-topic create' 'mq-offsets '{range,sources}; do
        $tool --help >help
        grep -q "^Usage: $tool " help
        grep -q '^Examples:' help
        assert_prints '' awk 'length > 80 || NR > 36' help
        assert_regex "$($tool --version)" "^${tool% *} [0-9]+\.[0-9]+\.[0-9]+$"
    done
}

@test "help that cannot be written is a failure" {
    run -1 bash -c 'mq-consume --help >/dev/full'
}

@test "a command line that does not parse is exit 2, and says what is wrong" {
    assert_fails 2 'expected TOPIC' mq-produce
    assert_fails 2 'no option --bogus' mq-produce t --bogus
    assert_fails 2 'no option -x' mq-consume -fx t
    assert_fails 2 '--from needs its POSITION' mq-consume t --from
    assert_fails 2 '--json takes no value' mq-consume t --json=1
    assert_fails 2 'a command is missing' mq-topic
    assert_fails 2 "no command 'make'" mq-topic make t
    assert_fails 2 "'b' is one operand too many; see 'mq-topic create --help'" mq-topic create a b
    assert_fails 2 'no option --if-exists' mq-topic list --if-exists
}

@test "a value that does not parse is exit 2, and names its option" {
    assert_fails 2 "--from: '5x'" mq-consume t --from 5x
    assert_fails 2 "--to: '2024-02-30'" mq-consume t --to 2024-02-30
    assert_fails 2 "--timeout: '30'" mq-consume t --timeout 30
    assert_fails 2 "--count: '-1'" mq-consume t -c -1
    assert_fails 2 "--format: '%z'" mq-consume t --format %z
    assert_fails 2 'not a regular expression' mq-consume t --grep '('
    assert_fails 2 "--key: 'x' is not an int32" mq-consume t --key-type int32 -k x
    assert_fails 2 "--batch-size: '1X'" mq-produce t --batch-size 1X
    assert_fails 2 "--acks: '2'" mq-produce t --acks 2
    assert_fails 2 "--compression: 'zip'" mq-produce t -z zip
    assert_fails 2 "--header: 'x'" mq-produce t -H x
    assert_fails 2 '--broker: ' mq-produce t -b host:port
    assert_fails 2 "--assign: 'x'" mq-topic create t --assign 1:x
}

@test "options that contradict each other are exit 2" {
    assert_fails 2 '--null and --whole' mq-produce t -0 --whole
    assert_fails 2 '--key and --json' mq-produce t --json -k a
    assert_fails 2 'can only fail or skip' mq-produce t --json --oversize split
    assert_fails 2 '--format and --json' mq-consume t --json --format %s
    assert_fails 2 '--follow and --dir' mq-consume t -f --dir .
    assert_fails 2 '--assign and --replicas' mq-topic create t --assign 1 -r 1
}

@test "a topic name that could be a path or forge a line is refused" {
    assert_fails 2 'not a topic name' mq-produce ../x </dev/null
    assert_fails 2 "'a\\nb' is not a topic name" mq-consume $'a\nb'
    assert_fails 2 'not a topic name' mq-topic create a/b
    assert_fails 2 'not a topic name' mq-topic delete ..
}

@test "options may stand before, between and after operands" {
    start_broker
    local broker=$MQ_BROKER
    unset MQ_BROKER
    mq-topic -b "$broker" create -p 2 -- -t
    POSIXLY_CORRECT=1 mq-topic create t -b "$broker"
    assert_prints $'-t\t2\t1\nt\t1\t1' mq-topic list --broker="$broker"
}

@test "the cluster is -b, else \$MQ_BROKER, else the settings file" {
    local given in_file
    given=127.0.0.1:$(free_port)
    in_file=127.0.0.1:$(free_port)
    echo "broker = $in_file" >~/.config/mq/client.conf
    assert_prints "$given" tried -b "$given"
    assert_prints "$MQ_BROKER" tried
    unset MQ_BROKER
    assert_prints "$in_file" tried
}

@test "the settings file is --config, else under \$XDG_CONFIG_HOME" {
    local first=$MQ_BROKER second
    second=127.0.0.1:$(free_port)
    mkdir -p xdg/mq
    echo "broker = $first" >xdg/mq/client.conf
    export XDG_CONFIG_HOME=$PWD/xdg
    unset MQ_BROKER
    assert_prints "$first" tried
    assert_prints "$second" tried --config <(echo "broker = $second")
    assert_fails 1 'cannot open missing.conf' mq-topic list --config missing.conf
}

@test "a profile overrides the general settings, in a file as Windows saves it" {
    local general=$MQ_BROKER special
    special=127.0.0.1:$(free_port)
    unset MQ_BROKER
    printf '\xef\xbb\xbf[Prod]\r\n  Broker = %s # main\r\n\r\n[default]\r\nbroker=%s\r\n' \
        "$special" "$general" >c.conf
    assert_prints "$general" tried --config c.conf
    assert_prints "$special" tried --config c.conf --profile prod
    assert_fails 2 'no settings under [test]' mq-topic list --config c.conf --profile test
}

@test "the password is the first line of --password-file, before \$MQ_PASSWORD" {
    start_broker
    MQ_NEW_PASSWORD=secret mq-auth user add alice
    printf '\xef\xbb\xbfsecret\r\nmore\r\n' >password
    MQ_PASSWORD=wrong mq-topic list --user alice --password-file password
    MQ_PASSWORD=secret assert_fails 1 alice mq-topic list --user alice --password-file <(echo wrong)
}

@test "a mistake in the settings file is reported by line" {
    printf '# ours\n\nborker = x\n' >c.conf
    assert_fails 2 "c.conf, line 3: there is no setting 'borker'" mq-topic list --config c.conf
    printf 'timeout = soon\n' >c.conf
    assert_fails 2 "c.conf, line 1: timeout: 'soon'" mq-topic list --config c.conf
}

@test "one live broker in the list is enough, also beside one that is frozen" {
    local dead=$MQ_BROKER frozen
    BROKER=frozen start_broker
    frozen=$MQ_BROKER
    kill -STOP "$BROKER_PID"
    start_broker
    mq-topic create t
    assert_prints $'t\t1\t1' mq-topic list -b "$dead,$frozen,$MQ_BROKER"
}

@test "with the cluster down or frozen, every tool exits 75 at the timeout" {
    for command in 'mq-consume t' 'mq-topic create t' 'mq-offsets range t'; do
        # shellcheck disable=SC2086 # a list of words
        assert_fails 75 'Connection refused' $command --timeout 100ms
    done
    start_broker
    kill -STOP "$BROKER_PID"
    assert_fails 75 'no answer' mq-consume t --timeout 100ms
}
