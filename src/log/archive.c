#include "log/archive.h"

#include "base/disk.h"
#include "log/internal.h"

#include <stdlib.h>

/* A running broker can change files under us, which looks like damage once but not again. */
#define OPEN_TRIES 3

struct archive_reader {
    const struct log *log;
    int64_t offset;
    int64_t timestamp_ms;
    int32_t next_segment;
    bool scanning;
    struct scan scan;
    struct archive_place place;
};

bool archive_is_there(const char *directory)
{
    return disk_size_of(journal_path(directory, 0).text) >= 0 ||
           disk_size_of(journal_path(directory, 1).text) >= 0;
}

/* Whether a running broker has replaced files of the log since it was opened here. */
static bool was_compacted(const struct log *log)
{
    struct arena arena = {0};
    struct stored_log stored;
    struct error ignored;
    bool compacted =
        stored_load(&format_log, path_format("%s/" LOG_STATE_FILE, log->directory).text, &stored,
                    &arena, &ignored) &&
        stored.cleaning.generation > log->cleaning.generation;
    arena_free(&arena);
    return compacted;
}

static bool looks_harmed(const struct store *store)
{
    TABLE_EACH (log, &store->logs, struct log)
        if (log->health >= LOG_DAMAGED && was_compacted(log))
            return true;
    return store->lost_journal;
}

struct store *archive_open(const char *directory, struct error *error)
{
    for (int tries = 1;; tries++) {
        struct store *store = store_new(NULL, &(struct store_options){.directory = directory});
        bool recovered = recover_store(store, error);
        if (recovered && store->journal.generation == 0 && !store->lost_journal)
            recovered = error_set(error, ERROR_FAILED, "%s is not an mq data directory", directory);
        if (recovered && (tries == OPEN_TRIES || !looks_harmed(store)))
            return store;
        store_free(store);
        if (!recovered)
            return NULL;
    }
}

static int compare_logs(const void *a, const void *b)
{
    const struct log *first = *(struct log *const *)a;
    const struct log *second = *(struct log *const *)b;
    int order = strcmp(first->topic, second->topic);
    return order != 0 ? order : first->id.partition - second->id.partition;
}

struct log **archive_logs(const struct store *store, size_t *count)
{
    struct log **logs = memory_zeroed(store->logs.count, sizeof(struct log *));
    *count = 0;
    TABLE_EACH (log, &store->logs, struct log)
        logs[(*count)++] = log;
    qsort(logs, *count, sizeof(struct log *), compare_logs);
    return logs;
}

struct archive_reader *archive_read(const struct log *log, int64_t offset, int64_t timestamp_ms)
{
    struct archive_reader *reader = MEMORY_NEW(struct archive_reader);
    reader->log = log;
    reader->offset = offset;
    reader->timestamp_ms = timestamp_ms;
    reader->next_segment = log_segment_after(log, offset);
    return reader;
}

struct archive_reader *archive_read_file(const char *path, struct error *error)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    struct segment_facts facts = {
        .end_offset = INT64_MAX, .size = disk_size_of(path), .has_gaps = true};
    if (facts.size < 0) {
        error_system(error, "cannot open %s", path);
        return NULL;
    }
    if (!format_parse_segment_name(name, FORMAT_SEGMENT, &facts.base_offset)) {
        error_set(error, ERROR_FAILED, "%s is not named as a segment is, by 20 digits and .log",
                  path);
        return NULL;
    }
    facts.generation = format_generation_of(name);
    struct archive_reader reader = {.scanning = true};
    return file_check_root(path, error) &&
                   scan_open(&reader.scan, path_parent(path).text, &facts, error)
               ? memory_copy(&reader, sizeof reader)
               : NULL;
}

static bool open_segment(struct archive_reader *reader, struct segment *segment,
                         struct error *error)
{
    struct scan *scan = &reader->scan;
    const char *directory = reader->log->directory;
    if (!scan_open(scan, directory, &segment->facts, error))
        return false;
    reader->scanning = true;
    if (scan->window.fd < 0 && was_compacted(reader->log))
        return error_set(error, ERROR_RETRY, "%s was compacted while it was being read; try again",
                         directory);
    scan->epochs = &reader->log->epochs;
    scan->window.patches = &segment->patches;
    if (reader->offset <= segment->facts.base_offset && reader->timestamp_ms < 0)
        return true;

    if (segment->index_from > 0) {
        struct index head = {0};
        index_load(&head, scan, directory, segment->index_from);
        index_prepend(&segment->index, &head);
        segment->index_from = 0;
    }
    struct index_key key = {INT64_MAX, INT64_MAX, reader->timestamp_ms, reader->offset};
    const struct index_entry *entry = index_find(&segment->index, key);
    scan->at = entry ? *entry : scan_start_of(&segment->facts);
    return true;
}

enum archive_result archive_next(struct archive_reader *reader, struct batch *batch,
                                 struct error *error)
{
    const struct log *log = reader->log;
    struct scan *scan = &reader->scan;
    for (;;) {
        while (!reader->scanning) {
            if (log == NULL || reader->next_segment == log->segments.count)
                return ARCHIVE_END;
            struct segment *segment = log->segments.items[reader->next_segment++];
            if (segment->facts.max_timestamp_ms >= reader->timestamp_ms &&
                !open_segment(reader, segment, error))
                return ARCHIVE_FAILED;
        }
        reader->place =
            (struct archive_place){scan->facts.base_offset, scan->at.position, scan->at.offset, -1};
        enum scan_result result = scan_next(scan, batch);
        if (result == SCAN_END) {
            scan_close(scan);
            reader->scanning = false;
        } else if (result == SCAN_DAMAGE) {
            scan_damage_error(scan, error);
            scan_skip_damage(scan);
            reader->place.to_offset = scan->at.offset == INT64_MAX ? -1 : scan->at.offset;
            if (scan->at.offset > reader->offset)
                return ARCHIVE_DAMAGE;
        } else if (batch_end_offset(batch) > reader->offset) {
            return ARCHIVE_BATCH;
        }
    }
}

struct archive_place archive_place(const struct archive_reader *reader)
{
    return reader->place;
}

void archive_reader_free(struct archive_reader *reader)
{
    if (reader->scanning)
        scan_close(&reader->scan);
    memory_free(reader);
}
