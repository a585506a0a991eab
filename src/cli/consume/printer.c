#include "cli/consume/printer.h"

#include "base/clock.h"
#include "cli/consume/receipt.h"
#include "cli/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* With --commit before, so much waits for one commit, and is what a crash can lose. */
#define AHEAD_BYTES (2 * MIB)

/* After a signal, how long the reader has to take what is on its way. */
#define GRACE_MS SECOND_MS

struct printer {
    struct sink sink;
    struct share *share;
    struct output output;
    struct receipt receipt;
    struct buffer marks; /* of what has not been delivered, from `first_mark` on */
    size_t first_mark;
    size_t room_bytes;    /* how much may be held before it is written */
    int64_t left_written; /* the listing's count, without what is held */
    bool moved;           /* some claim may have something to commit */
    int64_t written_ms;
    int64_t give_up_ms;
};

static struct printer *printer_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct printer, sink);
}

static int64_t undelivered_bytes(const struct printer *printer)
{
    return printer->output.flushed_bytes - printer->receipt.delivered_bytes;
}

static void mark(struct sink *sink, struct claim *claim)
{
    struct printer *printer = printer_of(sink);
    const struct output *output = &printer->output;
    struct listing_mark end = {claim, claim->taken,
                               output->flushed_bytes + (int64_t)output->bytes.size};
    if (printer->share->commit == SHARE_AFTER)
        buffer_append(&printer->marks, SLICE_OF(end));
    else
        printer->moved = true;
}

static bool take(struct sink *sink, struct claim *claim, struct reader *reader, bool *finished,
                 struct error *error)
{
    struct printer *printer = printer_of(sink);
    bool each = printer->share->commit == SHARE_AFTER && receipt_has_reader(&printer->receipt);
    struct listing_part part = {.max_records = INT64_MAX,
                                .max_bytes = printer->room_bytes,
                                .marks = each ? &printer->marks : NULL,
                                .owner = claim,
                                .next_offset = claim->taken};
    bool sound = listing_print_part(printer->share->listing, reader, &part, error);
    claim->taken = part.next_offset;
    *finished = part.finished;
    if (!part.finished) /* else the next call, or the end of the parcel, covers it */
        mark(sink, claim);
    return sound;
}

static void retire_marks(struct printer *printer)
{
    struct buffer *marks = &printer->marks;
    size_t at = printer->first_mark;
    for (; at < marks->size; at += sizeof(struct listing_mark)) {
        const struct listing_mark *each = (const void *)(marks->data + at);
        if (each->end_bytes > printer->receipt.delivered_bytes)
            break;
        ((struct claim *)each->owner)->done = each->next_offset;
    }
    printer->moved |= at > printer->first_mark;
    printer->first_mark = at;
    if (at > marks->size / 2) {
        buffer_discard(marks, at);
        printer->first_mark = 0;
    }
}

/* Commits what has been delivered, if it is time to. */
static bool keep_up(struct printer *printer, bool now, struct error *error)
{
    struct share *share = printer->share;
    bool due = now || share_commit_delay_ms(share) == 0;
    bool flush = due && share->commit == SHARE_AFTER;
    if (!receipt_update(&printer->receipt, flush, error))
        return false;
    retire_marks(printer);
    if (!due || !printer->moved || share->commit != SHARE_AFTER)
        return true;
    printer->moved = false;
    return share_commit(share, error);
}

static bool has_given_up(struct printer *printer)
{
    if (!interrupt_pending() || !printer->output.can_wait || printer->receipt.kind == RECEIPT_FILE)
        return false;
    if (printer->give_up_ms == 0) {
        printer->give_up_ms = clock_steady_ms() + GRACE_MS;
        /* Lets the write under way end, so that the reader does not get half a record. */
        if (printer->receipt.kind == RECEIPT_PIPE && printer->output.pending)
            fcntl(STDOUT_FILENO, F_SETPIPE_SZ, (int)MIB);
    }
    return clock_steady_ms() >= printer->give_up_ms;
}

/* Only the clock tells when to look at a pipe again. */
static int64_t look_again_ms(const struct printer *printer)
{
    return MIN(1 + (clock_steady_ms() - printer->written_ms) / 8, CLIENT_TICK_MS);
}

static bool is_broken(const struct printer *printer)
{
    return !printer->output.pending && (printer->output.failed || printer->receipt.reader_gone);
}

/* Waits until no write is under way, and at most so much is undelivered, or that is hopeless. */
static bool await_delivery(struct printer *printer, int64_t most_bytes, bool final,
                           struct error *error)
{
    const struct receipt *receipt = &printer->receipt;
    for (;;) {
        bool broken = is_broken(printer); /* first, so that the look below is the last word */
        if (!receipt_update(&printer->receipt, final, error))
            return false;
        bool busy = printer->output.pending || (final && receipt->flushing);
        if ((!busy && (undelivered_bytes(printer) <= most_bytes || broken ||
                       share_is_lost(printer->share))) ||
            has_given_up(printer))
            return true;
        client_wait(printer->share->client, busy ? CLIENT_TICK_MS : look_again_ms(printer));
        if (!final || receipt_has_reader(receipt))
            if (!keep_up(printer, false, error))
                return false;
    }
}

static bool write_held(struct printer *printer, struct error *error)
{
    struct share *share = printer->share;
    if (!await_delivery(printer, INT64_MAX, false, error) || !share_confirm(share, error))
        return false;
    if (share_must_stop(share) || is_broken(printer))
        return true;
    if (share->commit == SHARE_BEFORE) {
        ARRAY_EACH (claim, share->claims)
            claim->done = claim->taken;
        printer->moved = false;
        if (!share_commit(share, error))
            return false;
        if (!share_is_committed(share))
            return true;
    }
    output_flush(&printer->output);
    printer->left_written = share->listing->left;
    printer->written_ms = clock_steady_ms();
    return true;
}

static bool finish(struct printer *printer, struct error *error)
{
    bool after = printer->share->commit == SHARE_AFTER;
    if (!await_delivery(printer, after ? 0 : INT64_MAX, after, error) ||
        !keep_up(printer, true, error) || !output_check(&printer->output, error))
        return false;
    bool wanting = printer->output.bytes.size > 0 || (after && undelivered_bytes(printer) > 0) ||
                   (printer->share->follow && printer->share->listing->left > 0);
    errno = EPIPE;
    return !printer->receipt.reader_gone || !wanting ||
           error_system(error, "cannot write to standard output");
}

static bool pace(struct printer *printer, struct error *error)
{
    int64_t allowance_bytes = receipt_allowance_bytes(&printer->receipt);
    if (undelivered_bytes(printer) > allowance_bytes / 2 &&
        !await_delivery(printer, allowance_bytes / 2, false, error))
        return false;
    int64_t most_bytes = printer->share->commit == SHARE_BEFORE ? AHEAD_BYTES : OUTPUT_WRITE_BYTES;
    printer->room_bytes = (size_t)MIN(receipt_allowance_bytes(&printer->receipt) / 2, most_bytes);
    return true;
}

static bool pass(struct sink *sink, enum sink_urgency urgency, struct error *error)
{
    struct printer *printer = printer_of(sink);
    struct share *share = printer->share;
    size_t held_bytes = printer->output.bytes.size;
    bool full = held_bytes >= printer->room_bytes;
    bool waiting = held_bytes > 0 || (share->commit == SHARE_BEFORE && printer->moved);
    if ((full || (waiting && urgency != SINK_BUSY)) && !write_held(printer, error))
        return false;
    if ((urgency == SINK_FINAL || is_broken(printer)) && !finish(printer, error))
        return false;
    if (urgency == SINK_FINAL)
        return true;
    if ((full && !pace(printer, error)) || !keep_up(printer, false, error))
        return false;
    if (share->commit == SHARE_AFTER && (printer->moved || undelivered_bytes(printer) > 0))
        sink->wait_ms = MAX(share_commit_delay_ms(share), look_again_ms(printer));
    return true;
}

static void drop(struct sink *sink)
{
    struct printer *printer = printer_of(sink);
    printer->share->listing->left = printer->left_written;
    printer->output.bytes.size = printer->marks.size = printer->first_mark = 0;
    printer->moved = false;
}

static void close_printer(struct sink *sink)
{
    struct printer *printer = printer_of(sink);
    if (printer->output.pending) /* a write cannot be called off */
        interrupt_obey();
    struct error ignored;
    receipt_close(&printer->receipt);
    output_close(&printer->output, &ignored);
    buffer_free(&printer->marks);
    memory_free(printer);
}

struct sink *printer_open(struct share *share)
{
    struct printer *printer = MEMORY_NEW(struct printer);
    printer->sink = (struct sink){
        .take = take, .skip = mark, .pass = pass, .drop = drop, .close = close_printer};
    printer->share = share;
    printer->left_written = share->listing->left;
    signal(SIGPIPE, SIG_IGN); /* there is still a commit to make then */
    output_open(&printer->output, share->client->loop);
    receipt_open(&printer->receipt, &printer->output);
    printer->output.holding = true;
    printer->output.can_wait |= printer->receipt.kind == RECEIPT_FILE; /* a disk can stall too */
    share->listing->render.output = &printer->output;
    return &printer->sink;
}
