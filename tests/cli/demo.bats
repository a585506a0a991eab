#!/usr/bin/env bats
# The scripts behind `make` and `make demo`.

load helpers

@test "the demo reads its sample back and leaves nothing behind" {
    run -0 "$ROOT/src/dist/demo"
    assert_line --partial 'All 200000 lines are the same'
    assert_equal "$(ls -A "$TMPDIR")" ''
    assert_equal "$(ls -A)" ''
}

@test "the demo takes any file, and ignores the user's cluster" {
    printf 'a\r\n\n\xff\nno newline' >'-my; log'
    printf 'broker = 127.0.0.1:1\nnonsense\n' >"$HOME/.config/mq/client.conf"
    run -0 "$ROOT/src/dist/demo" '-my; log'
    assert_line --partial 'All 4 lines are the same'
}

@test "the demo names a file that it cannot read" {
    run -1 "$ROOT/src/dist/demo" missing.log
    assert_output --partial missing.log
    assert_equal "$(ls -A "$TMPDIR")" ''
}

@test "a missing library is named by its package" {
    run -0 "$ROOT/src/dist/packages" check build
    assert_output ''
    PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR=$PWD run -1 "$ROOT/src/dist/packages" check build
    assert_line --regexp 'apt-get install .*libuv1-dev'
}
