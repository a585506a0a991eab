/* A data directory, as mq-log reads it and as a broker recovers it. An input is a row of files,
 * each a part for its name and one for its bytes. Checksums are mended unless the name begins
 * with '!'. */
#include "fuzz/fuzz.h"

#include "base/clock.h"
#include "base/disk.h"
#include "log/journal.h"
#include "sim/rig.h"
#include "wire/kafka.h"

#define LOG_NAME "t-0"
#define NAME_MAX_BYTES 48
#define READS_MAX 50

static void lay_file(struct slice name, struct slice contents)
{
    struct buffer bytes = {0};
    buffer_append(&bytes, contents);
    if (name.size > 0 && name.data[0] == '!')
        name = slice_after(name, 1);
    else
        fuzz_mend(&bytes);
    bool is_journal = slice_is(name, "journal.0") || slice_is(name, "journal.1");
    struct path path =
        path_format(RIG_DIRECTORY "%s/%.*s", is_journal ? "" : "/" LOG_NAME, SLICE_PRINT(name));
    bool usable = name.size <= NAME_MAX_BYTES && kafka_topic_name_check(name, &rig.error);
    if (usable)
        CHECK(file_write(path.text, buffer_slice(&bytes), &rig.error));
    if (is_journal) {
        int fd = disk_open(path.text, DISK_WRITE);
        CHECK(disk_allocate(fd, JOURNAL_GROWTH_BYTES));
        disk_close(fd);
    }
    buffer_free(&bytes);
}

static void read_as_archive(void)
{
    struct store *archive = archive_open(RIG_DIRECTORY, &rig.error);
    if (archive == NULL)
        return;
    size_t position = 0;
    for (const struct log *log; (log = store_next(archive, &position));) {
        struct archive_reader *reader = archive_read(log, log->start_offset, -1);
        enum archive_result result;
        do
            result = archive_next(reader, &(struct batch){0}, &rig.error);
        while (result == ARCHIVE_BATCH || result == ARCHIVE_DAMAGE);
        archive_reader_free(reader);
    }
    store_free(archive);
}

static void set_flag(void *owner)
{
    *(bool *)owner = true;
}

static bool flag_is_set(void *owner)
{
    return *(bool *)owner;
}

static void use(struct log *log)
{
    log_configure(log, &rig_settings);
    rig_settle();
    CHECK(log->start_offset <= log->committed_offset && log->committed_offset <= log->end_offset);
    int64_t offset = log->start_offset;
    for (int i = 0; i < READS_MAX && offset < log->end_offset && !log->busy; i++) {
        bool done = false;
        struct log_read read = {.offset = offset,
                                .limit_offset = log->end_offset,
                                .max_bytes = 200,
                                .at_least_one = true,
                                .done = set_flag,
                                .owner = &done};
        CHECK(log_read(log, &read) || world_run_until(flag_is_set, &done, HOUR_MS));
        offset = read.source ? read.end_offset : offset + 1;
        if (read.source)
            read.source->release(read.source);
    }
    if (log->health < LOG_DAMAGED && !log->busy)
        rig_try_append(log, (struct recipe){.leader_epoch = log_last_epoch(log)});
    rig_settle();
}

void fuzz_one(struct slice input)
{
    rig_begin(1);
    CHECK(file_make_directories(RIG_DIRECTORY "/" LOG_NAME, &rig.error));
    struct cursor parts = cursor_over(input);
    for (struct slice name, bytes; fuzz_next_part(&parts, &name) && fuzz_next_part(&parts, &bytes);)
        lay_file(name, bytes);
    read_as_archive();
    if (rig_try_open()) {
        size_t position = 0;
        for (struct log *log; (log = store_next(rig.store, &position));)
            use(log);
    }
    rig_end();
}

static void live_a_little(struct dice *dice, struct log *log)
{
    struct log_settings settings = rig_settings;
    settings.segment_bytes = 300;
    log_configure(log, &settings);
    for (int64_t left = dice_between(dice, 1, 3); left > 0; left--) {
        struct recipe recipe = {.leader_epoch = (int32_t)log->end_offset / 3,
                                .more_records = (int32_t)dice_below(dice, 2),
                                .value_bytes = 4,
                                .producer_id = dice_below(dice, 3)};
        if (recipe.producer_id != 0)
            recipe.kind = (unsigned)dice_below(dice, RECIPE_ABORT + 1);
        CHECK(rig_try_append(log, recipe));
    }
    rig_settle();
    log_commit(log, log->end_offset);
}

static void put_files(const char *directory, struct buffer *out)
{
    struct file_names list = {0};
    CHECK(file_list(directory, &list, &rig.error));
    ARRAY_EACH (name, list.names) {
        struct buffer bytes = {0};
        if (file_read(path_format("%s/%s", directory, *name).text, GIB, &bytes, &rig.error)) {
            if (strncmp(*name, "journal", strlen("journal")) == 0) { /* without the spare room */
                size_t used = 0;
                while (used < bytes.size && bytes.data[used] == 'm')
                    used += JOURNAL_SECTOR_BYTES;
                bytes.size = MIN(used, bytes.size);
            }
            fuzz_put_part(out, slice_text(*name));
            fuzz_put_part(out, buffer_slice(&bytes));
        }
        buffer_free(&bytes);
    }
    file_names_free(&list);
}

void fuzz_seed(struct sample *sample, struct buffer *out)
{
    struct dice *dice = &sample->dice;
    live_a_little(dice, rig_begin_with_log(dice_roll(dice), &rig_settings));
    live_a_little(dice, rig_find(0));
    CHECK(rig_close());
    if (dice_one_in(dice, 2)) {
        rig_open();
        live_a_little(dice, rig_find(0));
        process_kill(rig.process);
    }
    world_enter(NULL);
    put_files(RIG_DIRECTORY, out);
    put_files(RIG_DIRECTORY "/" LOG_NAME, out);
    world_end();
}
