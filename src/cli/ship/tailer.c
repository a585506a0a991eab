#include "cli/ship/tailer.h"

#include "base/clock.h"
#include "base/notice.h"
#include "cli/progress.h"

#include <inttypes.h>

#define FILE_HEADER "mq.file"

/* Small enough to be still in the cache when it is copied into a batch. */
#define READ_BYTES (256 * KIB)

struct tailer *tailer_open(struct feed_plan *plan, struct trail *trail, struct content *content,
                           bool labelled)
{
    struct tailer *tailer = MEMORY_NEW(struct tailer);
    *tailer = (struct tailer){
        .plan = plan,
        .trail = trail,
        .content = {.loop = content->loop, .fd = content->fd, .packed = content->packed},
        .header_count = plan->intake.header_count + labelled};
    content->fd = -1;
    buffer_append(&tailer->headers, plan->intake.headers);
    if (labelled)
        builder_encode_header(&tailer->headers,
                              (struct record_header){slice_text(FILE_HEADER), trail->origin});
    tailer_look(tailer);
    return tailer;
}

void tailer_close(struct tailer *tailer)
{
    if (tailer == NULL)
        return;
    content_close(&tailer->content);
    feed_free(&tailer->feed);
    memory_free(tailer->name);
    buffer_free(&tailer->headers);
    buffer_free(&tailer->head);
    buffer_free(&tailer->shipped);
    buffer_free(&tailer->latest);
    buffer_free(&tailer->foreseen);
    buffer_free(&tailer->pristine);
    memory_free(tailer);
}

static int64_t read_offset(const struct tailer *tailer)
{
    const struct splitter *splitter = &tailer->feed.splitter;
    return tailer->started ? tailer->base + splitter->passed + (int64_t)splitter->bytes.size
                           : tailer->trail->mark.position;
}

/* What has been read may be no more than a banner, which the next generation has too. */
static void foresee(struct tailer *tailer)
{
    int64_t window = MIN(tailer->stamp.size, TRAIL_WINDOW_BYTES);
    tailer->foreseen.size = 0;
    if (tailer->trail->role == TRAIL_LIVE && !tailer->content.packed &&
        read_offset(tailer) < tailer->stamp.size)
        content_read(&tailer->content, tailer->stamp.size - window, (size_t)window,
                     &tailer->foreseen);
}

void tailer_look(struct tailer *tailer)
{
    int64_t before_ns = tailer->stamp.changed_ns;
    content_stamp(tailer->content.fd, NULL, &tailer->stamp);
    if (tailer->stamp.changed_ns != before_ns)
        tailer->grown_ms =
            clock_steady_ms() - MAX(clock_wall_ms() - tailer->stamp.changed_ns / 1000000, 0);
    foresee(tailer);
}

bool tailer_is_behind(const struct tailer *tailer)
{
    if (tailer->content.packed)
        return !tailer->trail->finished;
    return !trail_unchanged(tailer->trail, &tailer->stamp) ||
           (read_offset(tailer) < tailer->stamp.size && tailer->base < tailer->stamp.size);
}

int64_t tailer_left_bytes(const struct tailer *tailer)
{
    if (tailer->content.packed)
        return tailer->trail->finished ? 0 : -1;
    return MAX(tailer->stamp.size - read_offset(tailer), 0);
}

bool tailer_must_unpack(const struct tailer *tailer)
{
    return tailer->content.packed && !tailer->started && tailer->trail->mark.position > 0;
}

/* A writer that does not append goes on at its old offset after a truncation. Where records end
 * with NUL, a few are more likely to be empty records. */
static int64_t find_start(struct tailer *tailer)
{
    int64_t start = content_skip_hole(&tailer->content, 0);
    return tailer->plan->delimiter.data[0] == 0 && start < TRAIL_WINDOW_BYTES ? 0 : start;
}

static enum tailer_status start(struct tailer *tailer)
{
    const struct trail_mark *mark = &tailer->trail->mark;
    const char *path = trail_text(tailer->trail->path);
    if (!trail_print_holds(&mark->head, &tailer->content, &tailer->head) ||
        !trail_print_holds(&mark->tail, &tailer->content, &tailer->shipped))
        return TAILER_MISLED;
    tailer->start = mark->position > 0 ? mark->head.from : find_start(tailer);
    tailer->base = MAX(mark->position, tailer->start);
    if (mark->position == 0 && !tailer->content.packed && tailer->start >= tailer->stamp.size)
        return TAILER_CAUGHT_UP;
    if (mark->position == 0 && tailer->start > 0)
        notice("%s: skipped a hole of %" PRId64 " NUL bytes; its writer should open it to append",
               path, tailer->start);

    tailer->started = true;
    tailer->name = mark->position > 0
                       ? memory_printf("%s after byte %" PRId64, path, mark->position)
                       : memory_printf("%s", path);
    buffer_append(&tailer->latest, buffer_slice(&tailer->shipped));
    feed_start(&tailer->feed, tailer->plan, tailer->name);
    if (mark->parts >= 0)
        feed_rejoin(&tailer->feed, mark->parts);
    return TAILER_MORE;
}

static void keep_last(struct buffer *window, struct slice bytes)
{
    bytes = slice_after(bytes, bytes.size - MIN(bytes.size, (size_t)TRAIL_WINDOW_BYTES));
    if (window->size + bytes.size > TRAIL_WINDOW_BYTES)
        buffer_discard(window, window->size + bytes.size - TRAIL_WINDOW_BYTES);
    buffer_append(window, bytes);
}

static bool still_has(struct tailer *tailer, int64_t from, const struct buffer *window)
{
    uint8_t bytes[TRAIL_WINDOW_BYTES];
    struct buffer now = {.data = bytes, .capacity = sizeof bytes};
    content_read(&tailer->content, from, window->size, &now);
    return slice_equal(buffer_slice(&now), buffer_slice(window));
}

static bool is_unchanged(struct tailer *tailer, int64_t offset)
{
    int64_t size = tailer->stamp.size;
    return offset <= size && still_has(tailer, tailer->start, &tailer->head) &&
           still_has(tailer, offset - (int64_t)tailer->latest.size, &tailer->latest) &&
           still_has(tailer, size - (int64_t)tailer->foreseen.size, &tailer->foreseen);
}

static bool parsing_overwrites(const struct intake *intake)
{
    return intake->json || intake->key_type != DATUM_BYTES || intake->value_type != DATUM_BYTES;
}

static bool hand_over(struct tailer *tailer, bool (*drain)(struct feed *, struct error *),
                      struct error *error)
{
    struct intake *intake = &tailer->plan->intake;
    struct splitter *splitter = &tailer->feed.splitter;
    struct slice common_headers = intake->headers;
    int32_t common_count = intake->header_count;
    intake->headers = buffer_slice(&tailer->headers);
    intake->header_count = tailer->header_count;
    splitter_buffer(splitter);
    tailer->refused = !drain(&tailer->feed, error);
    intake->headers = common_headers;
    intake->header_count = common_count;

    bool overwritten = parsing_overwrites(intake);
    struct slice gone =
        slice_make(overwritten ? tailer->pristine.data : splitter->bytes.data, splitter->start);
    buffer_append(&tailer->head,
                  slice_make(gone.data, MIN(gone.size, TRAIL_WINDOW_BYTES - tailer->head.size)));
    if (gone.size > 0)
        keep_last(&tailer->shipped, gone);
    if (overwritten && gone.size > 0)
        buffer_discard(&tailer->pristine, gone.size);
    tailer->moved |= gone.size > 0;
    return !tailer->refused;
}

/* A compressed file does not grow, so its last record needs no end, unless the file is damaged. */
static enum tailer_status finish_packed(struct tailer *tailer, struct error *error)
{
    if (!tailer->content.failed && !tailer_flush(tailer, true, error))
        return TAILER_FAILED;
    tailer->trail->finished = tailer->moved = true;
    content_rest(&tailer->content);
    return TAILER_CAUGHT_UP;
}

static enum tailer_status read_on(struct tailer *tailer, struct error *error)
{
    struct content *content = &tailer->content;
    int64_t offset = read_offset(tailer);
    int64_t left = content->packed ? READ_BYTES : MAX(tailer->stamp.size - offset, 0);
    struct buffer *bytes = splitter_buffer(&tailer->feed.splitter);
    size_t count = content_read(content, offset, (size_t)MIN(left, READ_BYTES), bytes);
    struct slice fresh = slice_make(bytes->data + bytes->size - count, count);

    /* After the read, so that it vouches for that too. */
    if (!content->packed &&
        (count < (size_t)MIN(left, READ_BYTES) || !is_unchanged(tailer, offset)))
        return TAILER_MISLED;
    if (content->packed && count == 0)
        return finish_packed(tailer, error);
    progress_add((int64_t)count);
    keep_last(&tailer->latest, fresh);
    if (parsing_overwrites(&tailer->plan->intake))
        buffer_append(&tailer->pristine, fresh);
    if (!hand_over(tailer, feed_drain, error))
        return TAILER_FAILED;
    return content->packed || (int64_t)count < left ? TAILER_MORE : TAILER_CAUGHT_UP;
}

enum tailer_status tailer_read(struct tailer *tailer, struct error *error)
{
    enum tailer_status status = tailer->started ? TAILER_MORE : start(tailer);
    if (status == TAILER_MORE)
        status = read_on(tailer, error);
    if (tailer->content.failed && !tailer->content.packed) {
        *error = tailer->content.failure;
        error_prefix(error, "cannot read %s", trail_text(tailer->trail->path));
        return TAILER_FAILED;
    }
    if (status != TAILER_MISLED)
        tailer->moved |= trail_stamp(tailer->trail, &tailer->stamp);
    else if (tailer->content.packed) /* else every survey would take it on trust, as unchanged */
        tailer->trail->size = -1;

    /* With many files, most are idle. */
    struct splitter *splitter = &tailer->feed.splitter;
    if (status == TAILER_CAUGHT_UP && splitter->bytes.capacity >= READ_BYTES &&
        !tailer_is_inside_record(tailer))
        buffer_free(splitter_buffer(splitter));
    return status;
}

bool tailer_is_inside_record(const struct tailer *tailer)
{
    return tailer->feed.splitter.start < tailer->feed.splitter.bytes.size;
}

bool tailer_flush(struct tailer *tailer, bool all, struct error *error)
{
    tailer->feed.splitter.ended = all;
    bool flushed = hand_over(tailer, feed_drain_lines, error);
    tailer->feed.splitter.ended = false;
    return flushed;
}

bool tailer_mark(struct tailer *tailer)
{
    const struct feed *feed = &tailer->feed;
    bool moved = tailer->moved;
    tailer->moved = false;
    if (!moved || !tailer->started)
        return moved;
    struct trail_mark *mark = &tailer->trail->mark;
    if (tailer->refused || (feed->long_bytes > 0 && tailer->plan->oversize == FEED_FAIL)) {
        *mark = trail_mark_at(&tailer->content, tailer->base + feed->record_from);
        return true;
    }
    *mark =
        trail_mark_of(tailer->start, buffer_slice(&tailer->head), buffer_slice(&tailer->shipped),
                      tailer->base + splitter_position(&feed->splitter));
    mark->parts = feed->long_bytes > 0 ? feed->part_count : -1;
    return true;
}
