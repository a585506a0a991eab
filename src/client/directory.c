#include "client/directory.h"

#include "log/archive.h"
#include "record/record.h"

/* Batches are gathered until they make this much. */
#define LOAD_BYTES (256 * KIB)

struct directory {
    struct source source;
    const char *path;
    struct store *store;
    struct log **logs; /* by topic and partition */
    size_t log_count;
    struct spans spans; /* read one after the other */
    int32_t next_span;
    struct archive_reader *reader; /* for that one, once begun */
    struct list parcels;
    bool failed;
    struct error failure;
};

/* Batches copied out of the archive, which keeps only one at a time. */
struct load {
    struct parcel_store store;
    struct buffer bytes;
};

static struct directory *directory_of(struct source *source)
{
    return CONTAINER_OF(source, struct directory, source);
}

/* The topic's last log with at most that partition number, or NULL. */
static const struct log *log_up_to(const struct directory *directory, const char *topic,
                                   int32_t partition)
{
    size_t low = 0;
    for (size_t high = directory->log_count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = strcmp(directory->logs[middle]->topic, topic);
        if (order < 0 || (order == 0 && directory->logs[middle]->id.partition <= partition))
            low = middle + 1;
        else
            high = middle;
    }
    const struct log *log = low > 0 ? directory->logs[low - 1] : NULL;
    return log && strcmp(log->topic, topic) == 0 ? log : NULL;
}

static const struct log *log_of(const struct directory *directory, const struct span *span)
{
    const struct log *log = log_up_to(directory, span->topic, span->partition);
    return log && log->id.partition == span->partition ? log : NULL;
}

static bool count_partitions(struct source *source, const char *topic, int32_t *count,
                             struct error *error)
{
    const struct directory *directory = directory_of(source);
    const struct log *last = log_up_to(directory, topic, INT32_MAX);
    *count = last ? last->id.partition + 1 : 0;
    return last || error_set(error, ERROR_FAILED, "%s holds no topic %s", directory->path, topic);
}

/* Damage is a gap like any other: an error, unless gaps are to be skipped. */
static enum archive_result next_batch(const struct source *source, struct archive_reader *reader,
                                      struct batch *batch, struct error *error)
{
    enum archive_result result;
    while ((result = archive_next(reader, batch, error)) == ARCHIVE_DAMAGE &&
           source->options.skip_gaps)
        source->options.warn("%s", error->message);
    return result;
}

static bool search_time(const struct source *source, const struct log *log, int64_t time_ms,
                        int64_t *offset, struct error *error)
{
    struct archive_reader *reader = archive_read(log, log->start_offset, time_ms);
    struct record_reader records = {0};
    struct record record = {.offset = -1};
    struct batch batch;
    enum archive_result result;
    do
        result = next_batch(source, reader, &batch, error);
    while (result == ARCHIVE_BATCH &&
           !record_find_time(&records, &batch, log->start_offset, time_ms, &record));
    *offset = result == ARCHIVE_BATCH ? record.offset : -1;
    record_reader_free(&records);
    archive_reader_free(reader);
    return result == ARCHIVE_BATCH || result == ARCHIVE_END;
}

static bool look_up(struct source *source, const struct spans *spans, int64_t time_ms,
                    int64_t *offsets, struct error *error)
{
    const struct directory *directory = directory_of(source);
    for (int32_t i = 0; i < spans->list.count; i++) {
        const struct span *span = &spans->list.items[i];
        const struct log *log = log_of(directory, span);
        if (log == NULL || (log->health == LOG_LOST && !source->options.skip_gaps))
            return error_set(error, log ? ERROR_DATA : ERROR_FAILED,
                             "%s %s partition %d of topic %s; -p picks another", directory->path,
                             log ? "has lost" : "does not hold", span->partition, span->topic);
        if (time_ms == KAFKA_TIME_EARLIEST)
            offsets[i] = log->start_offset;
        else if (time_ms == KAFKA_TIME_LATEST)
            offsets[i] =
                source->options.uncommitted ? log->committed_offset : log_stable_offset(log);
        else if (!search_time(source, log, time_ms, &offsets[i], error))
            return false;
    }
    return true;
}

static void assign(struct source *source, const struct span *span)
{
    *ARRAY_PUSH(directory_of(source)->spans.list) = *span;
}

static void release_load(struct parcel_store *store)
{
    struct load *load = CONTAINER_OF(store, struct load, store);
    buffer_free(&load->bytes);
    memory_free(load);
}

static bool cut_load(struct directory *directory, struct span *span, struct load *load,
                     int64_t end_offset, struct error *error)
{
    const struct producers *producers = &log_of(directory, span)->producers;
    ARRAY(struct parcel_abort) aborts = {0};
    for (const struct transaction_span *each = NULL;
         !directory->source.options.uncommitted &&
         (each = producers_next_aborted(producers, span->from, end_offset, each));)
        *ARRAY_PUSH(aborts) = (struct parcel_abort){each->producer_id, each->first_offset};
    struct parcel_cut cut = {.span = span,
                             .bytes = buffer_slice(&load->bytes),
                             .aborts = aborts.items,
                             .abort_count = aborts.count,
                             .store = &load->store};
    bool sound = parcel_cut(&cut, &directory->parcels, error);
    ARRAY_FREE(aborts);
    return sound;
}

static bool read_load(struct directory *directory, struct span *span, struct error *error)
{
    struct load *load = MEMORY_NEW(struct load);
    load->store = (struct parcel_store){1, release_load};
    int64_t end_offset = span->from;
    enum archive_result result = ARCHIVE_BATCH;
    struct batch batch;
    while (load->bytes.size < LOAD_BYTES && end_offset < span->to &&
           (result = next_batch(&directory->source, directory->reader, &batch, error)) ==
               ARCHIVE_BATCH) {
        buffer_append(&load->bytes, batch_bytes(&batch));
        end_offset = batch_end_offset(&batch);
    }
    bool sound = cut_load(directory, span, load, end_offset, error);
    parcel_store_drop(&load->store);
    if (result == ARCHIVE_END)
        span->from = span->to;
    return sound && (result == ARCHIVE_BATCH || result == ARCHIVE_END);
}

static void stop_reading(struct directory *directory)
{
    if (directory->reader)
        archive_reader_free(directory->reader);
    directory->reader = NULL;
}

/* After a running broker has compacted the files that were being read. */
static bool look_again(struct directory *directory, const struct span *span, struct error *error)
{
    struct uuid topic_id = log_of(directory, span)->id.topic_id;
    struct store *store = archive_open(directory->path, error);
    if (store == NULL)
        return false;
    stop_reading(directory);
    memory_free(directory->logs);
    store_free(directory->store);
    directory->store = store;
    directory->logs = archive_logs(store, &directory->log_count);
    bool same = store_find(store, (struct log_id){topic_id, span->partition}) != NULL;
    for (; same && span <= &ARRAY_LAST(directory->spans.list); span++)
        same = log_of(directory, span) != NULL;
    return same || error_set(error, ERROR_DATA, "a partition was deleted from %s meanwhile",
                             directory->path);
}

static bool read_on(struct directory *directory, struct error *error)
{
    struct span *span = &directory->spans.list.items[directory->next_span];
    if (span->from >= span->to) {
        stop_reading(directory);
        directory->next_span++;
        return true;
    }
    if (directory->reader == NULL) {
        const struct log *log = log_of(directory, span);
        if (!source_pass_gap(&directory->source, span, log->start_offset, error))
            return false;
        directory->reader = archive_read(log, span->from, -1);
    }
    return read_load(directory, span, error) ||
           (error->kind == ERROR_RETRY && look_again(directory, span, error));
}

static enum source_status next(struct source *source, bool wait, struct parcel **parcel,
                               struct error *error)
{
    (void)wait;
    struct directory *directory = directory_of(source);
    while ((*parcel = LIST_SHIFT(&directory->parcels, struct parcel, link)) == NULL) {
        if (directory->failed) {
            *error = directory->failure;
            return SOURCE_FAILED;
        }
        if (directory->next_span == directory->spans.list.count)
            return SOURCE_END;
        directory->failed = !read_on(directory, &directory->failure);
    }
    return SOURCE_READY;
}

static void close_directory(struct source *source)
{
    struct directory *directory = directory_of(source);
    LIST_EACH (parcel, &directory->parcels, struct parcel, link)
        parcel_free(parcel);
    stop_reading(directory);
    ARRAY_FREE(directory->spans.list);
    memory_free(directory->logs);
    store_free(directory->store);
    loop_destroy(source->loop);
    memory_free(directory);
}

struct source *directory_open(const char *path, const struct source_options *options,
                              struct error *error)
{
    struct store *store = archive_open(path, error);
    if (store == NULL)
        return NULL;
    struct directory *directory = MEMORY_NEW(struct directory);
    directory->source = (struct source){.loop = loop_create(),
                                        .options = *options,
                                        .count_partitions = count_partitions,
                                        .look_up = look_up,
                                        .assign = assign,
                                        .next = next,
                                        .close = close_directory};
    directory->path = path;
    directory->store = store;
    directory->logs = archive_logs(store, &directory->log_count);
    return &directory->source;
}
