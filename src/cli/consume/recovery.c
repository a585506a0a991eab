/* Settling an append to the output file that was interrupted.
 *
 * A piece that is whole moves its position, and one that was not begun leaves it. Of a piece in
 * between, the records are read and printed again to learn where they end. The one that is torn
 * is completed, and the position set after it. A crash in here leaves the same task for later. */
#include "cli/consume/appender.h"

#include "cli/consume/trace.h"
#include "client/consumer.h"

#include <inttypes.h>

struct piece {
    struct bookmark *position;
    struct intent intent;
    struct bundle *bundle; /* once it has been printed again */
};

struct recovery {
    struct share *share;
    struct outfile *file;
    const char *host;
    ARRAY(struct piece) pieces;
    struct trace trace;
};

static bool read_again(struct share *share, struct piece *piece, struct error *error)
{
    const struct bookmark *position = piece->position;
    const struct catalog_topic *topic = catalog_find(share->client, position->topic, false, error);
    if (topic == NULL)
        return false;
    if (position->partition >= topic->partitions.count)
        return error_set(error, ERROR_DATA, "its partition is gone");
    struct source *source = consumer_open(share->client, &share->source);
    source->assign(source, &(struct span){.topic = topic->name,
                                          .partition = position->partition,
                                          .from = position->offset,
                                          .to = piece->intent.to});
    struct reader reader = {.source = source};
    int64_t left = share->listing->left;
    share->listing->left = INT64_MAX;
    struct listing_part all = {.max_records = INT64_MAX, .max_bytes = SIZE_MAX};
    enum source_status status;
    while ((status = reader_next_batch(&reader, true, error)) == SOURCE_READY &&
           bundle_fill(piece->bundle, share->listing, &reader, &all, error))
        continue;
    share->listing->left = left;
    reader_free(&reader);
    source->close(source);
    return status == SOURCE_END;
}

static bool print_again(struct share *share, struct piece *piece, struct error *error)
{
    if (piece->bundle)
        return true;
    piece->bundle = MEMORY_NEW(struct bundle);
    if (!read_again(share, piece, error))
        return false;
    struct slice text = buffer_slice(&piece->bundle->text);
    return ((int64_t)text.size == piece->intent.size && intent_sum(text) == piece->intent.sum) ||
           error_set(error, ERROR_DATA,
                     "its records do not print as they did; run with the options of that time");
}

/* How much of the piece is written, if so much of the append is. */
static int64_t written_of(const struct intent *intent, int64_t written_bytes)
{
    return MIN(MAX(written_bytes - intent->start, 0), intent->size);
}

static bool judge(void *owner, struct slice bytes, bool *fits, struct error *error)
{
    struct recovery *recovery = owner;
    *fits = true;
    ARRAY_EACH (piece, recovery->pieces) {
        const struct intent *intent = &piece->intent;
        int64_t elsewhere = MAX(-intent->start, 0);
        int64_t here = written_of(intent, (int64_t)bytes.size) - elsewhere;
        if (here <= 0 || !*fits)
            continue;
        struct slice found = slice_make(bytes.data + MAX(intent->start, 0), (size_t)here);
        if (here == intent->size)
            *fits = intent_sum(found) == intent->sum;
        else if (print_again(recovery->share, piece, error))
            *fits = memcmp(found.data, piece->bundle->text.data + elsewhere, found.size) == 0;
        else
            return false;
    }
    return true;
}

/* Moves the position past the records that were begun, and gives what the last of them lacks. */
static bool advance(struct recovery *recovery, struct piece *piece, struct piece *torn,
                    struct slice *lacking, struct error *error)
{
    int64_t written = written_of(&piece->intent, recovery->trace.written_bytes);
    if (written == piece->intent.size)
        piece->position->offset = piece->intent.to;
    if (written == piece->intent.size || written == 0)
        return true;
    if (!print_again(recovery->share, piece, error))
        return false;
    int64_t index = 0;
    while (bundle_mark(piece->bundle, index)->end_bytes < written)
        index++;
    struct slice record = bundle_text(piece->bundle, index, index + 1);
    int64_t begun = written - (record.data - piece->bundle->text.data);
    *lacking = slice_after(record, (size_t)begun);
    *torn = (struct piece){.position = piece->position,
                           .intent = {.to = bundle_offset(piece->bundle, index) + 1,
                                      .start = -begun,
                                      .size = (int64_t)record.size,
                                      .sum = intent_sum(record)}};
    piece->position->offset = torn->intent.to;
    return true;
}

/* What was found may only be in the cache. The lock shows that no earlier writer is still at it. */
static bool mend_in_place(const struct recovery *recovery, struct slice lacking,
                          struct error *error)
{
    if (recovery->trace.inode == recovery->file->target.inode)
        return outfile_append(recovery->file, lacking, error);
    struct outfile rotated = {.client = recovery->file->client, .path = recovery->trace.site.text};
    bool mended = outfile_open_existing(&rotated, error) &&
                  (rotated.target.inode == recovery->trace.inode ||
                   error_set(error, ERROR_RETRY, "%s is being rotated", rotated.path)) &&
                  outfile_append(&rotated, lacking, error);
    outfile_close(&rotated);
    return mended;
}

/* A compressed file is left as it is. The rest of its torn record is an append of its own. */
static bool mend_in_next_file(const struct recovery *recovery, struct piece *torn,
                              struct slice lacking, struct bookmarks *settled, struct error *error)
{
    struct member *member = &recovery->share->member;
    if (!outfile_aim(recovery->file, error))
        return false;
    torn->intent.target = recovery->file->target;
    struct bookmark *position =
        bookmarks_find(settled, torn->position->topic, torn->position->partition);
    struct bookmark after = *position;
    position->offset--;
    position->note = intent_format(&torn->intent, recovery->host, &settled->arena);
    bool sound = member_commit(member, settled, error);
    *position = after;
    return sound && (member->state == MEMBER_OUT || outfile_append(recovery->file, lacking, error));
}

static bool settle(struct recovery *recovery, struct error *error)
{
    struct bookmarks settled = {0};
    struct piece torn = {0};
    struct slice lacking = slice_text("");
    bool sound = true;
    ARRAY_EACH (piece, recovery->pieces) {
        sound = sound && advance(recovery, piece, &torn, &lacking, error);
        piece->position->note = recovery->share->note;
        *ARRAY_PUSH(settled.list) = *piece->position;
    }
    if (sound && !recovery->trace.packed)
        sound = mend_in_place(recovery, lacking, error);
    else if (sound)
        sound = file_flush(recovery->trace.site.text, error) &&
                (lacking.size == 0 || mend_in_next_file(recovery, &torn, lacking, &settled, error));
    sound = sound && member_commit(&recovery->share->member, &settled, error);
    bookmarks_free(&settled);
    return sound;
}

static bool explain(const struct recovery *recovery, struct error *error)
{
    const struct piece *first = recovery->pieces.items;
    struct error cause = *error;
    if (cause.kind == ERROR_DATA)
        error_format(error, ERROR_DATA,
                     "cannot tell how to finish the append to %s at byte %" PRId64
                     " (topic %s, partition %d, offsets %" PRId64 " to %" PRId64
                     "%s): %s; if that cannot be put right, choose a position with "
                     "'mq-offsets reset'",
                     recovery->file->path, first->intent.target.length, first->position->topic,
                     first->position->partition, first->position->offset, first->intent.to - 1,
                     recovery->pieces.count > 1 ? ", and other partitions" : "", cause.message);
    return false;
}

/* No append begins until the last is settled, so all the intents belong to one. */
bool recovery_run(struct share *share, struct outfile *file, const char *host,
                  struct bookmarks *positions, struct error *error)
{
    struct recovery recovery = {.share = share, .file = file, .host = host};
    struct trace *trace = &recovery.trace;
    *trace = (struct trace){
        .loop = share->client->loop, .path = file->path, .judge = judge, .owner = &recovery};
    ARRAY_EACH (position, positions->list) {
        struct piece piece = {.position = position};
        if (!intent_parse(position->note, &piece.intent))
            continue;
        *ARRAY_PUSH(recovery.pieces) = piece;
        trace->target = piece.intent.target;
        trace->size_bytes = MAX(trace->size_bytes, piece.intent.start + piece.intent.size);
    }
    bool sound = recovery.pieces.count == 0 ||
                 (trace_find(trace, error) && settle(&recovery, error)) ||
                 explain(&recovery, error);
    ARRAY_EACH (piece, recovery.pieces)
        if (piece->bundle)
            bundle_free(piece->bundle);
    ARRAY_FREE(recovery.pieces);
    return sound;
}
