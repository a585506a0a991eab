#!/usr/bin/env bats
# The commands of the README and of mq(7), as they stand there.

load helpers
load tools
load pages

# requests FIRST LAST: an access log, in which every tenth request has failed.
requests() {
    seq "$1" "$2" | awk '{
        printf "192.0.2.%d - - [02/Jan/2027:09:00:00 +0000] \"GET /%d HTTP/1.1\" %d %d\n",
            $1 % 9, $1 % 20, $1 % 10 ? 200 : 503, $1
    }'
}

failures() {
    requests "$@" | grep ' 503 '
}

make_logs() {
    localise here ''
    printf '2027-01-02 09:00:00 %s\n' 'install make' 'upgrade tar' 'install gcc' >here/var/log/dpkg.log
    requests 1 100 >here/var/log/nginx/access.log
}

# rows HEADING: the table's two columns, with a tab between.
rows() {
    section_of mq.7 "$1" | sed -n '/^\.It Sy/d; s/^\.It \(.*\) Ta the same/\1\t\1/p; s/^\.It \(.*\) Ta /\1\t/p'
}

@test "the README's commands count lines, and carry failures from a log to a file" {
    make_logs
    run_commands "$(sed -n 's/^    //p' "$ROOT/README.md" | grep -vE '^(make|sudo|git|man|cd|export) ')" >out
    assert_prints 2 cat out
    wait_for prints "$(failures 1 100)" cat here/failures.log
    mv here/var/log/nginx/access.log{,.1}
    requests 101 200 >here/var/log/nginx/access.log
    wait_for prints "$(failures 1 200)" cat here/failures.log
}

@test "the README names only targets that make has" {
    targets=$(grep -oE '(^    |`)(sudo )?make [a-z]+' "$ROOT/README.md" | sed 's/.* //' | sort -u)
    [[ $targets == *check* ]]
    for target in $targets; do
        grep -qE "^([a-z-]+ )*$target( [a-z-]+)*:" "$ROOT"/{Makefile,tests/*.mk,tests/*/*.mk} || fail "$target"
    done
}

@test "the first commands of mq(7) count lines, and its recipes load and find them" {
    make_logs
    follow mq.7 DESCRIPTION
    step >out
    assert_prints 2 cat out

    requests 1 100 | gzip >here/access.log.2.gz
    requests 101 200 >here/access.log.1
    requests 201 300 >here/access.log
    follow mq.7 'Loading and looking'
    step
    step >out
    assert_prints $'15 /0\n15 /10' eval 'sed "s/^ *//" out | sort'
    step
    wait_for prints "$(requests 291 300)" cat here/mq-consume.out
    step >out
    assert_prints "$(grep '^192.0.2.7 ' here/access.log)" cat out
    step
    assert_followed
    assert_prints "$(requests 1 300)" at here 'mq-consume copy'
}

@test "the pipelines of mq(7) take each line once" {
    make_logs
    at here 'mq-brokerd &'
    printf '%s\n' '#!/bin/sh' 'cat >batch; grep -q " 13$" batch && exit 65; cat batch >>loaded' >here/load-batch
    chmod +x here/load-batch
    follow mq.7 Pipelines
    run_commands "${STEPS[0]}"$'\n'"${STEPS[1]}"
    requests 101 200 >>here/var/log/nginx/access.log
    step
    step
    assert_prints "$(failures 1 200)" cat here/failures.log
    step
    assert_prints "$(requests 1 200 | grep -v ' 13$')" cat here/loaded
    assert_prints "$(requests 13 13)" at here 'mq-consume access.bad'
    step
    assert_prints 200 at here 'mq-consume -g loader access | wc -l'
    step >out
    assert_prints '{"apples":"2","pears":"5"}' cat out
    assert_followed
}

@test "each row of the table for reading prints what kcat does" {
    start_broker
    for number in 1 2 3 4 5 6; do
        echo "{\"key\": \"k$number\", \"value\": \"abc$number\", \"timestamp\": $((1699999997 + number))000}"
    done | mq-produce --json t
    rows 'Reading, for users of kcat' >table
    (($(wc -l <table) > 7))
    while IFS=$'\t' read -r -u 4 theirs ours; do
        eval "kcat -b $MQ_BROKER -X fetch.wait.max.ms=10 -q -C -e -t t $theirs" >expected
        [[ -s expected ]]
        eval "mq-consume t $ours" | cmp - expected || fail "$theirs is not $ours"
    done 4<table
}

@test "each row of the table for writing stores what kcat does" {
    start_broker
    printf '%s\n' a:1,2 b:3 c:4 d:5 e:6 >file
    rows 'Writing, for users of kcat' >table
    (($(wc -l <table) > 5))
    while IFS=$'\t' read -r -u 4 theirs ours; do
        ((++row))
        if [[ $theirs == -[pK]* ]]; then
            mq-topic create "theirs$row" -p 4
            mq-topic create "ours$row" -p 4
        fi
        eval "kcat -b $MQ_BROKER -q -P -t theirs$row $theirs" <file
        eval "mq-produce ours$row $ours" <file
        for side in theirs ours; do
            mq-consume "$side$row" --format '%p %o %k %h %S %s\n' | sort >"$side"
        done
        [[ -s ours ]]
        diff theirs ours || fail "$theirs is not $ours"
    done 4<table
}
