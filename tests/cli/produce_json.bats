#!/usr/bin/env bats
# Records as JSON, out of mq-consume and into mq-produce.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
}

@test "JSON keeps binary keys and values, null against empty, headers, times and partitions" {
    cat >expected <<'END'
{"topic":"a","partition":0,"offset":0,"timestamp":0,"key":null,"value":"","headers":[]}
{"topic":"a","partition":0,"offset":1,"timestamp":1704067200123,"key":"","value":null,"headers":[{"name":"h","value":"1"},{"name":"g","value":null},{"name":"h","value":{"base64":"/w=="}}]}
{"topic":"a","partition":2,"offset":0,"timestamp":5,"key":{"base64":"gAE="},"value":"\u0000\"\\\n\u001b\u009bé😀","headers":[]}
END
    mq-topic create a -p 3
    mq-topic create b -p 3
    mq-produce --json a expected
    mq-consume --json a | sort | diff - expected
    mq-consume --json a | mq-produce --json b
    mq-consume --json b | sort | diff - <(sed 's/"a"/"b"/' expected)
    assert_prints '8001 00225c0a1bc29bc3a9f09f9880' mq-consume b -p 2 -K ' ' --key-type hex --value-type hex
}

@test "large values of any bytes are valid JSON and come back equal" {
    head -c 700000 /dev/urandom >random
    head -c 700000 /dev/zero >zeros
    yes 'é😀"' | head -n 100000 >text
    mq-produce --whole a random zeros text
    mq-consume --json a | jq -c . | mq-produce --json b
    mq-consume b --format %s | cmp - <(cat random zeros text)
    mq-consume --json a --from 2 | jq -j .value | cmp - text
}

@test "what scripts write is read as they would expect" {
    printf '\xef\xbb\xbf{"value": {"a": [1, "\\n"]}, "key": 7}\r\n\r\n' >in
    echo ' {"headers": {"h": "\ud83d\ude00"}, "value": "x", "partition": null}' >>in
    mq-produce --json -H from=script t in
    assert_prints $'7|{"a": [1, "\\n"]}|from=script\n|x|h=😀,from=script' mq-consume t --format '%k|%s|%h\n'
}

@test "typed keys and values are JSON numbers" {
    printf '{"key":7,"value":%s}\n' 2.5 '"NaN"' null | mq-produce --json --key-type int32 --value-type double t
    mq-consume --json --key-type int32 --value-type double t >out
    assert_prints $'[7,2.5]\n[7,"NaN"]\n[7,null]' jq -c '[.key, .value]' out
    assert_prints '4 8 4 8 4 -1 ' mq-consume t --format '%K %S '
}

@test "a line that is not a record is named, and never stored as something else" {
    assert_fails 1 'line 2: it is not one well-formed JSON' mq-produce --json t <<<$'{"value":1}\n{"value":2'
    assert_fails 1 '"level": a record has no such field' mq-produce --json t <<<'{"level":1,"value":1}'
    assert_fails 1 'has no "value"' mq-produce --json t <<<'{"key":"k"}'
    assert_fails 1 '"value": it is not base64' mq-produce --json t <<<'{"value":{"base64":"?"}}'
    assert_fails 1 '"timestamp": it is not a whole number' mq-produce --json t <<<'{"value":1,"timestamp":1.5}'
    assert_prints 1 mq-consume t
}

@test "a partition that the topic lacks is an error, unless one is chosen anew" {
    echo '{"partition":5,"value":"v"}' >in
    assert_fails 1 'line 1: the topic has no partition 5' mq-produce --json t in
    mq-produce --json -p 0 t in
    mq-produce --json --partitioner murmur2 t in
    assert_prints 2 ends_of t
}
