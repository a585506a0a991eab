#include "cli/consume/child.h"

#include "base/array.h"
#include "base/disk.h"
#include "cli/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_BYTES (256 * KIB)

struct run {
    struct child *child;
    struct loop *loop;
    pid_t pid;
    int status;
    bool ended;

    int pipe_fd; /* -1 once its output has ended */
    struct watch *watch;
    bool failed;
    struct error *error;
};

static void await_end(void *owner)
{
    struct run *run = owner;
    if (TEMP_FAILURE_RETRY(waitpid(run->pid, &run->status, 0)) < 0)
        abort();
}

static void on_ended(void *owner)
{
    struct run *run = owner;
    run->child->exit_status = WIFEXITED(run->status) ? WEXITSTATUS(run->status) : 0;
    run->child->signal_number = WIFSIGNALED(run->status) ? WTERMSIG(run->status) : 0;
    run->ended = true;
    loop_stop(run->loop);
}

static void on_output(void *owner)
{
    struct run *run = owner;
    struct buffer *bytes = &run->child->output->bytes;
    ssize_t count = read(run->pipe_fd, buffer_reserve(bytes, READ_BYTES), READ_BYTES);
    bytes->size += (size_t)MAX(count, 0);
    if (count < 0 && errno != EINTR)
        run->failed = !error_system(run->error, "cannot read the command's output");
    run->failed = run->failed || !spool_spill(run->child->output, run->error);
    if (count != 0 && !run->failed) {
        watch_arm(run->watch);
        return;
    }
    watch_close(run->watch);
    close(run->pipe_fd);
    run->pipe_fd = -1;
    loop_stop(run->loop);
}

static bool is_replaced(const char *inherited, char *const *variables)
{
    for (; *variables; variables++)
        if (strncmp(inherited, *variables, strcspn(*variables, "=") + 1) == 0)
            return true;
    return false;
}

/* Not uv_spawn(): after its fork, each page of ours takes a fault when it is next written. */
static bool spawn(struct run *run, int input_fd, int output_fd)
{
    ARRAY(char *) environment = {0};
    for (char **each = environ; *each; each++)
        if (!is_replaced(*each, run->child->variables))
            *ARRAY_PUSH(environment) = *each;
    for (char *const *each = run->child->variables; *each; each++)
        *ARRAY_PUSH(environment) = *each;
    *ARRAY_PUSH(environment) = NULL;
    char *arguments[] = {(char[]){"sh"}, (char[]){"-c"}, (char *)run->child->command, NULL};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE); /* the others stay as we got them, or nohup would not hold */
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    signal(SIGCHLD, SIG_DFL); /* if we were started with it ignored, the status would be lost */
    int result =
        posix_spawn(&run->pid, "/bin/sh", &actions, &attributes, arguments, environment.items);
    run->ended = result != 0;
    if (result == 0)
        job_submit(run->loop, LANE_READ, await_end, on_ended, run);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    ARRAY_FREE(environment);
    errno = result;
    return result == 0;
}

/* The input is a file in memory, so it does not matter when the command reads, or whether. */
bool child_run(struct child *child, struct loop *loop, struct error *error)
{
    struct run run = {.child = child, .loop = loop, .ended = true, .error = error};
    int ends[2] = {-1, STDOUT_FILENO};
    int input_fd = memfd_create("batch", MFD_CLOEXEC);
    bool started = input_fd >= 0 && disk_write(input_fd, child->input, 0) &&
                   (child->output == NULL ||
                    (pipe2(ends, O_CLOEXEC) == 0 &&
                     (run.watch = watch_open(loop, ends[0], EPOLLIN, on_output, &run)) != NULL)) &&
                   spawn(&run, input_fd, ends[1]);
    if (!started)
        run.failed = !error_system(error, "cannot start the command");
    if (input_fd >= 0)
        close(input_fd);
    if (ends[0] >= 0)
        close(ends[1]);
    if (ends[0] >= 0 && run.watch == NULL)
        close(ends[0]);
    run.pipe_fd = run.watch ? ends[0] : -1;
    while (!run.ended || run.pipe_fd >= 0)
        loop_run(loop);
    return !run.failed;
}
