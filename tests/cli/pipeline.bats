#!/usr/bin/env bats
# Exactly once from a rotating log, through a shell filter, to a file, while everything is killed.

load helpers
load cluster

ROUNDS=20
ROUND_LINES=50000

# lines FIRST-ROUND LAST-ROUND
lines() {
    seq -f 'line %.0f of the log' $((($1 - 1) * ROUND_LINES + 1)) $(($2 * ROUND_LINES))
}

start_stage() {
    case $1 in
    ship) spawn mq-produce --follow --resume web raw app.log ;;
    filter) spawn mq-consume --follow -g filter --exec 'tr a-z A-Z' --into upper raw ;;
    store) spawn mq-consume --follow -g store --output final upper ;;
    esac 2>>"$1.said"
    STAGE_PIDS[$1]=$PID
}

assert_running() {
    local stage
    for stage in "${!STAGE_PIDS[@]}"; do
        ! has_ended "${STAGE_PIDS[$stage]}" || fail "$stage ended by itself: $(<"$stage.said")"
    done
}

# strike VICTIM...: SIGKILL, and a new start, for stages and nodes.
strike() {
    local victim nodes=()
    assert_running
    for victim; do
        if [[ -v STAGE_PIDS[$victim] ]]; then
            kill_and_reap "${STAGE_PIDS[$victim]}"
            start_stage "$victim"
        else
            nodes+=("$victim")
        fi
    done
    ((${#nodes[@]} == 0)) || { kill_nodes "${nodes[@]}" && start_nodes "${nodes[@]}"; }
}

# has_stored BYTES: or else a stage has ended, which assert_running will report.
has_stored() {
    (($(stat -c %s final) >= $1)) || ! (assert_running)
}

@test "a million lines pass through logrotate, three stages and three brokers, all killed often" {
    declare -gA STAGE_PIDS=()
    start_cluster 3
    mq-topic create raw -p 1 -r 3
    mq-topic create upper -p 1 -r 3
    printf '%s\n' "$PWD/app.log {" "rotate $ROUNDS" create compress delaycompress '}' >rotation
    touch app.log final
    for stage in ship filter store; do
        start_stage "$stage"
    done
    wait_for prints web sh -c 'mq-offsets sources raw | cut -f 1'

    stages=(ship filter store)
    for ((round = 1; round <= ROUNDS; round++)); do
        stored=$(stat -c %s final)
        spawn lines "$round" "$round" >>app.log
        writer=$PID
        strike "${stages[RANDOM % 3]}"
        logrotate --force --state state rotation
        strike "${stages[round % 3]}"
        await "$writer"
        case $((round % 10)) in
        2 | 6) strike $((RANDOM % 3 + 1)) ;;
        4) strike "$(leader_of raw || echo 1)" ;;
        8) strike "$(leader_of upper || echo 1)" ship filter store ;;
        0) strike 1 2 3 coord ;;
        *) strike "${stages[RANDOM % 3]}" ;;
        esac
        # Every stage gets going again, so that the next kills find them at work.
        ((round % 2 == 0)) || wait_for has_stored $((stored + 1))
    done

    lines 1 "$ROUNDS" | tr '[:lower:]' '[:upper:]' >expected
    wait_for has_stored "$(stat -c %s expected)"
    assert_running
    cmp final expected
    mq-consume upper | cmp - expected
    mq-consume raw | cmp - <(lines 1 "$ROUNDS")
    run -1 grep lost ship.said
    [[ -e app.log.$ROUNDS.gz ]]
}
