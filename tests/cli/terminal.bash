# shellcheck shell=bash
# A real terminal with a shell in it, on top of helpers.bash.

terminal() {
    tmux -u -f /dev/null -S "$SANDBOX/tmux" "$@"
}

# open_terminal COLUMNS ROWS
open_terminal() {
    spawn tmux -u -f /dev/null -S "$SANDBOX/tmux" -D </dev/null >/dev/null
    wait_for test -S "$SANDBOX/tmux"
    terminal new-session -d -x "$1" -y "$2" env PS1='$ ' LC_ALL=C.UTF-8 PATH="$PATH" bash --norc
}

enter() {
    terminal send-keys -l "clear; $1"
    terminal send-keys Enter
}

resize() {
    terminal resize-window -x "$1" -y "$2"
}

screen() {
    terminal capture-pane -p | sed 's/ *$//; /^$/d'
}

# shows PATTERN...: whether the screen has a line for each, and no others.
shows() {
    local LC_ALL=C.UTF-8 lines i=0 pattern
    mapfile -t lines < <(screen)
    printf '%s\n' "${lines[@]}"
    for pattern; do
        [[ ${lines[i++]-} =~ ^$pattern$ ]] || return
    done
    ((i == ${#lines[@]}))
}
