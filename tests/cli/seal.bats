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

@test "many values of any size keep their order, up to a bad line or a value under another key" {
    { seq 20000 && repeated x 100000 && echo && seq 20001 40000; } | awk '{ print NR % 3 ":" $0 }' >in
    mq-produce --seal key -K : t in
    assert_prints 40001 eval 'mq-consume --value-type hex t | cut -c 1-50 | sort -u | wc -l'
    mq-auth keygen other
    seq 500 | mq-produce --seal other -k stranger t
    head -n 500 in | mq-produce --seal key -K : t
    mq-consume --unseal key -k 1 -K : t | cmp - <(cat in <(head -n 500 in) | grep ^1:)
    assert_fails 3 'offset 40001: the value was sealed with another key' \
        eval 'mq-consume --unseal key -K : t >out'
    cmp out in
    { seq 1000 && echo bad; } >numbers
    assert_fails 1 'line 1001' mq-produce --seal key --value-type int32 typed numbers
    mq-consume --unseal key --value-type int32 typed | cmp - <(seq 1000)
}
