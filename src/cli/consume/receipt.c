#include "cli/consume/receipt.h"

#include "base/clock.h"
#include "base/disk.h"
#include "cli/watch.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERIOD_MS 250
#define ALLOWANCE_MIN_BYTES KIB

static void on_hangup(void *owner)
{
    struct receipt *receipt = owner;
    receipt->reader_gone = true;
    loop_stop(receipt->output->loop);
}

void receipt_open(struct receipt *receipt, struct output *output)
{
    struct stat status = {0};
    fstat(STDOUT_FILENO, &status);
    *receipt = (struct receipt){.output = output};
    receipt->kind = S_ISFIFO(status.st_mode)                             ? RECEIPT_PIPE
                    : S_ISSOCK(status.st_mode)                           ? RECEIPT_SOCKET
                    : S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) ? RECEIPT_FILE
                                                                         : RECEIPT_WRITTEN;
    if (receipt_has_reader(receipt))
        receipt->hangup = watch_open(output->loop, STDOUT_FILENO, 0, on_hangup, receipt);
}

void receipt_close(struct receipt *receipt)
{
    while (receipt->flushing)
        loop_run(receipt->output->loop);
    watch_close(receipt->hangup);
}

static void flush_file(void *owner)
{
    struct receipt *receipt = owner;
    receipt->flush_errno = disk_flush(STDOUT_FILENO) ? 0 : errno;
}

static void on_flushed(void *owner)
{
    struct receipt *receipt = owner;
    receipt->flushing = false;
    if (receipt->flush_errno == 0)
        receipt->delivered_bytes = receipt->flushing_bytes;
    loop_stop(receipt->output->loop);
}

static void start_flush(struct receipt *receipt)
{
    receipt->flushing = true;
    receipt->flushing_bytes = receipt->output->written_bytes;
    job_submit(receipt->output->loop, LANE_CHECKPOINT, flush_file, on_flushed, receipt);
}

static bool check_flush(const struct receipt *receipt, struct error *error)
{
    errno = receipt->flush_errno;
    return errno == 0 || error_system(error, "cannot flush standard output to disk");
}

bool receipt_flush(struct loop *loop, struct error *error)
{
    struct output output = {.loop = loop};
    struct receipt receipt;
    receipt_open(&receipt, &output);
    if (receipt.kind == RECEIPT_FILE)
        start_flush(&receipt);
    receipt_close(&receipt);
    return check_flush(&receipt, error);
}

/* Too much, if another writer shares the pipe or a write is under way; that errs on the safe side.
 */
static int64_t unread_bytes(const struct receipt *receipt)
{
    int count = 0;
    if (!receipt_has_reader(receipt))
        return 0;
    ioctl(STDOUT_FILENO, receipt->kind == RECEIPT_PIPE ? FIONREAD : SIOCOUTQ, &count);
    /* A socket that is closed with bytes unread drops them, and reports an error. */
    struct pollfd state = {.fd = STDOUT_FILENO};
    if (receipt->kind == RECEIPT_SOCKET && (receipt->output->pending || receipt->output->failed ||
                                            (poll(&state, 1, 0) > 0 && (state.revents & POLLERR))))
        return INT64_MAX;
    return count;
}

bool receipt_update(struct receipt *receipt, bool flush, struct error *error)
{
    int64_t written_bytes = receipt->output->written_bytes;
    if (clock_steady_ms() - receipt->period_ms >= PERIOD_MS) {
        receipt->period_ms = clock_steady_ms();
        receipt->period_bytes[1] = receipt->period_bytes[0];
        receipt->period_bytes[0] = receipt->delivered_bytes;
    }
    if (receipt->flushing || receipt->delivered_bytes == written_bytes)
        return true;
    if (!check_flush(receipt, error))
        return false;
    if (receipt->kind != RECEIPT_FILE) {
        int64_t taken_bytes = written_bytes - unread_bytes(receipt);
        receipt->delivered_bytes = MAX(receipt->delivered_bytes, taken_bytes);
    } else if (flush) {
        start_flush(receipt);
    }
    return true;
}

int64_t receipt_allowance_bytes(const struct receipt *receipt)
{
    if (!receipt_has_reader(receipt))
        return INT64_MAX;
    return ALLOWANCE_MIN_BYTES + 3 * (receipt->delivered_bytes - receipt->period_bytes[1]);
}
