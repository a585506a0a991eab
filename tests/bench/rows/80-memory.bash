# shellcheck shell=bash
# The broker's resident memory: new and idle, and after whichever rows ran before this one.

# resident_kib FIELD: prints the cluster's total of a field of /proc/PID/status.
resident_kib() {
    local pid
    for pid in $(cluster_pids "$CLUSTER"); do
        grep "^$1:" "/proc/$pid/status"
    done | awk '{ total += $2 } END { print total }'
}

idle_memory_turn() {
    start_cluster idle 1
    settle
    sample 'memory, idle' MiB 20x "$(resident_kib VmRSS)" 1024
    remove_cluster
}

used_memory_turn() {
    choose_cluster lasting-1
    [[ -d $CLUSTER ]] || return 0
    sample 'memory, after the rows' MiB 20x "$(resident_kib VmRSS)" 1024
    sample 'memory, at its peak' MiB - "$(resident_kib VmHWM)" 1024
}

memory() {
    once idle_memory_turn
    once used_memory_turn
}

row memory memory
