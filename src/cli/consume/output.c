#include "cli/consume/output.h"

#include "cli/interrupt.h"
#include "cli/print.h"
#include "cli/watch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

void output_open(struct output *output, struct loop *loop)
{
    struct stat status = {0};
    fstat(STDOUT_FILENO, &status);
    *output = (struct output){.loop = loop, .terminal = isatty(STDOUT_FILENO)};
    output->can_wait = output->terminal || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
    if (S_ISFIFO(status.st_mode) && fcntl(STDOUT_FILENO, F_GETPIPE_SZ) < OUTPUT_WRITE_BYTES)
        fcntl(STDOUT_FILENO, F_SETPIPE_SZ, (int)OUTPUT_WRITE_BYTES);
}

static void on_hangup(void *owner)
{
    (void)owner;
    interrupt_die(SIGPIPE);
}

void output_die_with_reader(struct output *output)
{
    output->hangup = watch_open(output->loop, STDOUT_FILENO, 0, on_hangup, NULL);
}

static void write_out(void *owner)
{
    struct output *output = owner;
    struct slice rest = buffer_slice(&output->writing);
    output->failed = output->failed || !print_rest(&rest, &output->failure);
    output->writing.size -= rest.size;
}

static void count_written(struct output *output)
{
    output->written_bytes += (int64_t)output->writing.size;
    output->writing.size = 0;
}

static void on_written(void *owner)
{
    struct output *output = owner;
    count_written(output);
    output->pending = false;
    loop_stop(output->loop);
}

static void await(struct output *output)
{
    while (output->pending)
        loop_run(output->loop);
}

static void swap_buffers(struct output *output)
{
    struct buffer other = output->writing;
    output->writing = output->bytes;
    output->bytes = other;
}

static void write_here(struct output *output)
{
    swap_buffers(output);
    write_out(output);
    count_written(output);
    swap_buffers(output);
}

void output_flush(struct output *output)
{
    if (output->bytes.size == 0)
        return;
    await(output);
    output->flushed_bytes += (int64_t)output->bytes.size;
    if (!output->can_wait || output->failed) {
        write_here(output);
        return;
    }
    swap_buffers(output);
    output->pending = true;
    job_submit(output->loop, LANE_COMMIT, write_out, on_written, output);
}

bool output_write_large(struct output *output, struct slice bytes)
{
    if (bytes.size < OUTPUT_WRITE_BYTES || output->holding || output->can_wait)
        return false;
    output_flush(output);
    struct slice rest = bytes;
    output->failed = output->failed || !print_rest(&rest, &output->failure);
    output->flushed_bytes += (int64_t)bytes.size;
    output->written_bytes += (int64_t)(bytes.size - rest.size);
    return true;
}

bool output_check(const struct output *output, struct error *error)
{
    if (output->pending || !output->failed)
        return true;
    *error = output->failure;
    return false;
}

bool output_close(struct output *output, struct error *error)
{
    output_flush(output);
    await(output);
    watch_close(output->hangup);
    buffer_free(&output->bytes);
    buffer_free(&output->writing);
    return output_check(output, error);
}
