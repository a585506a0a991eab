# For fish. Each program says itself what may come next; see mq-completion(7).

function __mq_complete
    # The words as the program would get them, but nothing in them is run.
    set -l given (commandline -opc | string replace -r '^~/' "$HOME/")
    set -l typed (commandline -ct)
    set -l begun (string unescape -- $typed)
    set -l lines ($given[1] --complete $given[2..] "$begun" 2>/dev/null)

    set -l lead (string match -r -- '^--[^=]*=' $typed)
    set -l value (string replace -r -- '^--[^=]*=' '' $typed)
    switch "$lines[1]"
        case :files
            # As for a command that fish knows nothing of.
            set lines "$lead"(complete -C"__mq_unknown $value")
        case :directories
            set lines "$lead"(__fish_complete_directories "$value")
        case :commands
            set lines "$lead"(complete -C"$value")
    end
    string join -- \n $lines
end

# This file is read once for each program that is used.
for program in mq-auth mq-brokerd mq-cluster mq-consume mq-coordd mq-cron-rebalance \
    mq-cron-retention mq-log mq-offsets mq-produce mq-replicate mq-topic
    complete -c $program -e
    complete -c $program -f -a '(__mq_complete)'
end
