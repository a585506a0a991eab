#!/usr/bin/env bats
# mq-produce --seal and mq-consume --unseal.

load helpers
load tools

setup() {
    sandbox_enter
    start_broker
    mq-auth keygen key
}

@test "sealed values come back whole, and the broker's disk never holds them" {
    printf 'classified 1\n\nclassified\0two\nclassified 1\n' >in
    mq-produce --seal key t in
    mq-consume --unseal key t | cmp - in
    mq-consume --unseal key --dir broker t | cmp - in
    assert_prints $'classified 1\nclassified 1' mq-consume --unseal key --grep 'd 1' t
    assert_prints 4 eval 'mq-consume --value-type hex t | sort -u | wc -l'
    mq-consume --unseal key -g copy --into copied t
    mq-consume --unseal key -g sift --batch 1 --exec 'grep -av two || exit 65' \
        --into sifted --dead-letter bad t
    mq-consume --unseal key copied | cmp - in
    mq-consume --unseal key sifted | cmp - <(grep -av two in)
    mq-consume --unseal key bad | cmp - <(grep -a two in)
    run -1 grep -r classified broker
}

@test "a wrong key, a changed record or a plain one is an error, and is neither printed nor committed" {
    mq-auth keygen other
    echo one | mq-produce --seal key -k a t
    assert_fails 3 'another key' mq-consume --unseal other t
    assert_fails 3 'another key' mq-consume --unseal other -g g --exec cat t
    assert_prints one mq-consume --unseal key -g g t
    mq-consume --json t | jq -c '.key = "b"' | mq-produce --json moved
    assert_fails 3 'has been changed' mq-consume --unseal key moved
    echo one | mq-produce plain
    assert_fails 3 'offset 0: the value is not sealed' mq-consume --unseal key plain
    assert_fails 1 'mq-auth keygen' mq-produce --seal /dev/null t /dev/null
}

@test "null values stay null, and each part of a split record is sealed" {
    printf '%s\n' '{"key":"k","value":null}' '{"key":"k","value":""}' >in
    mq-produce --seal key --json t in
    mq-consume --unseal key --json t | jq -c '{key, value}' | cmp - in
    mq-topic create small --set max.message.bytes=2000
    repeated x 9000 >long
    mq-produce --seal key --oversize split small long
    mq-consume --unseal key --format %s small | cmp - long
    run -1 grep -r xxxxxxxx broker
}
