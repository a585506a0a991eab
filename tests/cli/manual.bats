#!/usr/bin/env bats
# Keeps the options, --help, the man pages, the completions and the tests in step. The options are
# those that a program offers for completion, which come from the tables that it parses by.

load helpers
load tools

programs() {
    (cd "$ROOT" && basename -s .c src/cmd/*.c && grep -lI '^#!' bin/* | cut -d / -f 2) | sort
}

offered() {
    "$1" --complete "${@:2}" | cut -f 1
}

# Each program, and each of its commands, on a line.
commands() {
    local program
    for program in $(programs); do
        echo "$program"
        if "$program" --help | grep -q "^Usage: $program [Ca-z]"; then
            offered "$program" '' | sed "s/^/$program /"
        fi
    done
}

# options PROGRAM [COMMAND]
options() {
    offered "$@" - | sort -u
}

# Picks out of a text the words that are options.
options_in() {
    tr -s ' ,|[]' '[\n*]' | grep -E '^(--[a-z][a-z-]*|-[a-zA-Z0-9])$' | sort -u
}

# page_options PROGRAM [LINES]: those that its man page names, on such lines.
page_options() {
    grep -hE "${2-}" "$ROOT/man/$1".[18] | grep -oE 'Fl -?[a-zA-Z0-9][a-z-]*' | sed 's/Fl /-/' | sort -u
}

# lacking WHAT WANTED HAD: names each line of WANTED that HAD lacks.
lacking() {
    comm -23 <(echo "$2") <(echo "$3") | sed "/./!d; s/^/$1 /"
}

@test "--help names just the options that a command takes" {
    while read -ra command; do
        taken=$(options "${command[@]}" && echo -h)
        shown=$("${command[@]}" --help | sed -n '/^Examples/q; /^ *-/{s/\([^ ]\)  .*/\1/; p}' | options_in)
        lacking "${command[*]}: --help lacks" "$(sort -u <<<"$taken")" "$shown"
        lacking "${command[*]}: only --help has" "$shown" "$(sort -u <<<"$taken")"
    done < <(commands) >faults
    assert_prints '' cat faults
    (($(commands | wc -l) > 40 && $(options mq-consume | wc -l) > 40))
}

@test "the scripts' --help names just the options that they parse" {
    for script in mq-cluster mq-cron-rebalance mq-cron-retention; do
        parsed=$(sed -n '/^while \[/,/^done/s/^    \(-[^)]*\)).*/\1/p' "$ROOT/bin/$script" | options_in)
        assert_prints "$parsed" options "$script"
    done
}

@test "the man pages have every command and option, and list no other option" {
    for program in $(programs); do
        echo -h >taken
        while read -ra command; do
            options "${command[@]}" >>taken
            grep -qE "(Cm|Ic|Ss) (.* )?${command[1]-}\b|^\.Nm ${command[*]}$" "$ROOT/man/$program".[18] ||
                echo "${command[*]}: not in the page"
        done < <(commands | grep -E "^$program( |$)")
        lacking "$program: the page lacks" "$(sort -u taken)" "$(page_options "$program")"
        lacking "$program: only the page has" "$(page_options "$program" '^\.(It|Op|Nm) ')" "$(sort -u taken)"
    done >faults
    assert_prints '' cat faults
}

@test "every page that the manual names exists" {
    cd "$ROOT"
    pages=$(basename -a man/* | sort)
    named=$(grep -ohE 'Xr mq[a-z.-]* [0-9]' man/* | sed 's/Xr //; s/ /./' | sort -u)
    assert_prints '' lacking 'there is no' "$named" "$pages"
}

@test "every long option is in a test, or its letter is" {
    cat "$ROOT"/tests/cli/*.ba{ts,sh} | sed -e :a -e '/\\$/{N; s/\\\n//; ba}' | grep -v '^ *#\|^@test' >tests
    tr -s " =\"'(){};" '[\n*]' <tests | options_in >used
    while read -ra command; do
        "${command[@]}" --help | sed -n 's/^  \(-.\), \(--[a-z-]*\).*/\1 \2/p' >letters
        for option in $(options "${command[@]}" | grep ^-- | comm -23 - used); do
            letter=$(awk -v option="$option" '$2 == option { print $1 }' letters)
            [[ $letter ]] && grep -qE -- "${command[0]} (.* )?$letter" tests || echo "${command[0]} $option"
        done
    done < <(commands) | sort -u >faults
    assert_prints '' cat faults
}

@test "each shell completes every program" {
    for file in mq.bash _mq mq.fish; do
        assert_equal "$(grep -v '^# ' "$ROOT/completions/$file" | grep -oE 'mq-[a-z-]+' | sort)" "$(programs)"
    done
}
