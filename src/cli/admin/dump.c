#include "cli/admin/dump.h"

#include "base/notice.h"
#include "cli/report.h"
#include "log/archive.h"
#include "record/marker.h"
#include "record/record.h"

#include <stdlib.h>
#include <sys/stat.h>

#define BATCH_COLUMNS                                                                              \
    "topic partition offset last records position bytes timestamp epoch codec kind producer "      \
    "producer_epoch sequence"
#define RECORD_COLUMNS "topic partition offset timestamp headers key value"

struct dump {
    const struct dump_options *options;
    struct report report;
    struct record_reader records;
    int64_t damage_count;

    /* What is asked for, and where the reader is. */
    struct slice topic; /* null if unknown */
    int32_t partition;
    int64_t only_segment; /* its base offset, or -1 for all */
};

static const char *kind_of(const struct batch *batch)
{
    struct marker marker;
    if (marker_parse(batch, &marker))
        return marker.committed ? "commit" : "abort";
    return batch->attributes & BATCH_CONTROL         ? "control"
           : batch->attributes & BATCH_TRANSACTIONAL ? "transactional"
                                                     : "data";
}

static void start_row(struct dump *dump, int64_t offset)
{
    report_text(&dump->report, dump->topic);
    report_if_known(&dump->report, dump->partition);
    report_number(&dump->report, offset);
}

static void print_batch(struct dump *dump, const struct batch *batch, int64_t position)
{
    struct report *report = &dump->report;
    start_row(dump, batch->base_offset);
    report_number(report, batch_end_offset(batch) - 1);
    report_number(report, batch->record_count);
    report_number(report, position);
    report_number(report, (int64_t)batch->size);
    report_if_known(report, batch->max_timestamp_ms);
    report_if_known(report, batch->leader_epoch);
    report_text(report, slice_text(codec_name(batch_codec(batch))));
    report_text(report, slice_text(kind_of(batch)));
    report_if_known(report, batch->producer_id);
    report_if_known(report, batch->producer_epoch);
    report_if_known(report, batch->base_sequence);
}

static bool print_records(struct dump *dump, const struct batch *batch, struct error *error)
{
    if (!record_reader_open(&dump->records, batch, error))
        return false;
    for (struct record record; record_next(&dump->records, &record);) {
        start_row(dump, record.offset);
        report_if_known(&dump->report, record.timestamp_ms);
        report_number(&dump->report, record.header_count);
        report_text(&dump->report, record.key);
        report_text(&dump->report, record.value);
    }
    return record_reader_finish(&dump->records, error);
}

/* Takes the reader over. */
static bool print_all(struct dump *dump, struct archive_reader *reader, struct error *error)
{
    enum archive_result result = reader ? ARCHIVE_BATCH : ARCHIVE_FAILED;
    struct batch batch;
    while (reader && !dump->report.failed &&
           (result = archive_next(reader, &batch, error)) != ARCHIVE_END &&
           result != ARCHIVE_FAILED) {
        struct archive_place place = archive_place(reader);
        if (dump->only_segment >= 0 && place.base_offset != dump->only_segment)
            break;
        if (result == ARCHIVE_BATCH && !dump->options->records) {
            print_batch(dump, &batch, place.position);
        } else if (result == ARCHIVE_DAMAGE || !print_records(dump, &batch, error)) {
            notice("%s", error->message);
            dump->damage_count++;
        }
    }
    if (reader)
        archive_reader_free(reader);
    return result != ARCHIVE_FAILED;
}

/* Those logs of a data directory that `dump` names; all if it names none. */
static bool dump_store(struct dump *dump, const struct store *store, bool *found,
                       struct error *error)
{
    struct slice topic = dump->topic;
    size_t count;
    struct log **logs = archive_logs(store, &count);
    bool dumped = true;
    for (size_t i = 0; dumped && i < count; i++) {
        if (topic.data &&
            (!slice_is(topic, logs[i]->topic) || dump->partition != logs[i]->id.partition))
            continue;
        *found = true;
        dump->topic = slice_text(logs[i]->topic);
        dump->partition = logs[i]->id.partition;
        dumped = print_all(dump, archive_read(logs[i], MAX(dump->only_segment, 0), -1), error);
    }
    memory_free(logs);
    dump->topic = topic;
    return dumped;
}

static bool dump_loose_files(struct dump *dump, const char *directory, struct error *error)
{
    struct file_names list;
    bool dumped = file_list(directory, &list, error);
    int count = 0;
    ARRAY_EACH (name, list.names) {
        int64_t base_offset;
        if (!dumped || !format_parse_segment_name(*name, FORMAT_SEGMENT, &base_offset) ||
            (dump->only_segment >= 0 && base_offset != dump->only_segment))
            continue;
        count++;
        dumped = print_all(
            dump, archive_read_file(path_format("%s/%s", directory, *name).text, error), error);
    }
    file_names_free(&list);
    return dumped && (count > 0 ||
                      error_set(error, ERROR_FAILED,
                                "%s is not an mq data directory, and holds no segment", directory));
}

/* Inside a data directory, what is shown is what a broker would have after recovering it. */
static bool dump_resolved(struct dump *dump, const char *path, struct error *error)
{
    struct path directory = path_format("%s", path);
    struct stat status;
    if (format_parse_segment_name(strrchr(path, '/') + 1, FORMAT_SEGMENT, &dump->only_segment))
        directory = path_parent(path);
    else if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return print_all(dump, archive_read_file(path, error), error);
    bool whole = archive_is_there(directory.text);
    if (!whole &&
        !format_parse_log_name(strrchr(directory.text, '/') + 1, &dump->topic, &dump->partition))
        dump->topic = SLICE_NULL;
    struct path root = whole ? directory : path_parent(directory.text);
    if (!whole && (dump->topic.data == NULL || !archive_is_there(root.text)))
        return dump_loose_files(dump, directory.text, error);

    struct store *store = archive_open(root.text, error);
    if (store == NULL)
        return false;
    bool found = whole;
    bool dumped = dump_store(dump, store, &found, error);
    store_free(store);
    return dumped && (found || dump_loose_files(dump, directory.text, error));
}

bool dump_path(const char *path, const struct dump_options *options, struct error *error)
{
    char *resolved = realpath(path, NULL);
    if (resolved == NULL)
        return error_system(error, "cannot open %s", path);
    struct dump dump = {.options = options, .partition = -1, .only_segment = -1};
    report_start(&dump.report, options->records ? RECORD_COLUMNS : BATCH_COLUMNS, options->json);
    bool dumped = file_check_root(resolved, error) && dump_resolved(&dump, resolved, error);
    struct error later;
    dumped = report_finish(&dump.report, dumped ? error : &later) && dumped;
    record_reader_free(&dump.records);
    free(resolved);
    return dumped &&
           (dump.damage_count == 0 ||
            error_set(error, ERROR_DATA, "some of %s is damaged; see mq-log verify", path));
}
