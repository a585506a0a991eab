#include "cli/consume/child.h"

#include "base/array.h"
#include "base/disk.h"
#include "cli/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>
#include <uv.h>

#define READ_BYTES (256 * KIB)

struct run {
    struct child *child;
    struct loop *loop;
    uv_process_t process;
    bool ended;

    int pipe_fd; /* -1 once its output has ended */
    struct watch *watch;
    bool failed;
    struct error *error;
};

static void on_closed(uv_handle_t *handle)
{
    struct run *run = handle->data;
    run->ended = true;
    loop_stop(run->loop);
}

static void on_ended(uv_process_t *process, int64_t exit_status, int signal_number)
{
    struct run *run = process->data;
    run->child->exit_status = (int)exit_status;
    run->child->signal_number = signal_number;
    uv_close((uv_handle_t *)process, on_closed);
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

static bool spawn(struct run *run, int input_fd, int output_fd)
{
    ARRAY(char *) environment = {0};
    for (char **each = environ; *each; each++)
        if (!is_replaced(*each, run->child->variables))
            *ARRAY_PUSH(environment) = *each;
    for (char *const *each = run->child->variables; *each; each++)
        *ARRAY_PUSH(environment) = *each;
    *ARRAY_PUSH(environment) = NULL;
    uv_stdio_container_t descriptors[] = {{.flags = UV_INHERIT_FD, .data.fd = input_fd},
                                          {.flags = UV_INHERIT_FD, .data.fd = output_fd},
                                          {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO}};
    char *arguments[] = {(char[]){"sh"}, (char[]){"-c"}, (char *)run->child->command, NULL};
    uv_process_options_t options = {.exit_cb = on_ended,
                                    .file = "/bin/sh",
                                    .args = arguments,
                                    .env = environment.items,
                                    .stdio_count = COUNT_OF(descriptors),
                                    .stdio = descriptors};
    int result = uv_spawn(loop_uv(run->loop), &run->process, &options);
    run->process.data = run;
    run->ended = false;
    if (result != 0)
        uv_close((uv_handle_t *)&run->process, on_closed);
    ARRAY_FREE(environment);
    errno = -result;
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
