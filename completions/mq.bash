# shellcheck shell=bash
# Completion of the mq programs for bash, with bash-completion. Each program says itself what may
# come next; see mq-completion(7).

_mq() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword
    _init_completion -n =: || return

    # The words as the program would get them, but nothing in them is run.
    local word given=()
    for word in "${words[@]:0:cword}" "$cur"; do
        [[ $word != \~/* ]] || word=$HOME${word#\~}
        word=${word#[\"\']}
        # shellcheck disable=SC2162 # it is to take the backslashes out
        IFS= read word <<<"${word%[\"\']}"
        given+=("$word")
    done

    # Readline replaces only what follows the last = or colon.
    local begun=${given[-1]} kept=${cur%"$2"}
    [[ $cur != [\"\']* ]] || kept=
    while IFS=$'\t' read -r word _; do
        case $word in
        :files) compopt -o default ;;
        :directories) compopt -o dirnames ;;
        :commands) mapfile -t COMPREPLY < <(compgen -c -- "$begun") ;;
        "$begun"*)
            [[ $word != *= ]] || compopt -o nospace
            printf -v word %q "$word"
            # Inside an open quote, only a name that needs no quoting is safe to insert.
            [[ $cur == [\"\']* && $word == *[\\\']* ]] || COMPREPLY+=("${word#"$kept"}")
            ;;
        esac
    done < <("${given[0]}" --complete "${given[@]:1}" 2>/dev/null)
}

complete -F _mq mq-auth mq-brokerd mq-cluster mq-consume mq-coordd mq-cron-rebalance \
    mq-cron-retention mq-log mq-offsets mq-produce mq-replicate mq-topic
