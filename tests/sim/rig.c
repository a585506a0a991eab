#include "sim/rig.h"

#include "base/clock.h"
#include "base/disk.h"
#include "base/notice.h"
#include "record/builder.h"

#define VALUE_MAX_BYTES MIB

struct rig rig;

const struct log_settings rig_settings = {
    .segment_bytes = GIB,
    .segment_ms = -1,
    .retention_ms = -1,
    .retention_bytes = -1,
    .flush_messages = 1,
    .flush_ms = -1,
    .leads = true,
};

static struct builder builder;
static int64_t batch_count;

void rig_begin(uint64_t seed)
{
    world_begin(seed);
    struct machine *machine = machine_add("m");
    rig = (struct rig){.machine = machine,
                       .faults = storage_faults(machine),
                       .counts = storage_counts(machine),
                       .open_files_max = 64};
    builder_reset(&builder); /* here, so that its memory is the test's and no process's */
    batch_count = 0;
    CHECK(file_make_directories(RIG_DIRECTORY, &rig.error));
}

static void on_changed(void *owner, struct log *log)
{
    (void)owner;
    if (rig.changed)
        rig.changed(log);
}

static void on_failed(void *owner, const struct error *error)
{
    (void)owner;
    notice("the store failed: %s", error->message);
    rig.failed = true;
    rig.error = *error;
}

static void open_store(void *owner)
{
    struct store_options options = {
        .directory = RIG_DIRECTORY,
        .open_files_max = rig.open_files_max,
        .producer_expiry_ms = DAY_MS,
        .cleaner_keys_max = rig.cleaner_keys_max,
        .changed = on_changed,
        .failed = on_failed,
    };
    rig.store = store_open(owner, &options, &rig.error);
}

bool rig_try_open(void)
{
    world_enter(NULL);
    rig.failed = false;
    rig.process = process_start(rig.machine);
    if (!world_call(rig.process, open_store, process_loop(rig.process)))
        return false;
    if (rig.store == NULL) {
        loop_destroy(process_loop(rig.process));
        process_exit(rig.process);
        return false;
    }
    world_enter(rig.process);
    return true;
}

void rig_open(void)
{
    if (!rig_try_open())
        FAIL("cannot open the store: %s", rig.error.message);
}

static void set_flag(void *owner)
{
    *(bool *)owner = true;
}

static bool flag_is_set(void *owner)
{
    return *(bool *)owner || !process_alive(rig.process);
}

static void close_store(void *owner)
{
    bool closed = false;
    store_close(rig.store, set_flag, &closed);
    CHECK(world_run_until(flag_is_set, &closed, HOUR_MS));
    store_free(rig.store);
    loop_destroy(owner);
}

bool rig_close(void)
{
    world_enter(NULL);
    if (!world_call(rig.process, close_store, process_loop(rig.process)))
        return false;
    process_exit(rig.process);
    return true;
}

void rig_end(void)
{
    if (process_alive(rig.process))
        CHECK(rig_close());
    world_end();
}

void rig_lose_power(void)
{
    machine_lose_power(rig.machine);
    rig_open();
}

static bool is_idle(void *owner)
{
    return process_idle(owner);
}

void rig_settle(void)
{
    CHECK(world_run_until(is_idle, rig.process, HOUR_MS));
}

struct log_id rig_id(int32_t partition)
{
    return (struct log_id){{.bytes = {1}}, partition};
}

struct log *rig_find(int32_t partition)
{
    struct log *log = store_find(rig.store, rig_id(partition));
    CHECK(log != NULL);
    return log;
}

struct log *rig_create(int32_t partition, const struct log_settings *settings)
{
    struct log *log = store_create(rig.store, rig_id(partition), slice_text("t"));
    log_configure(log, settings);
    rig_settle();
    CHECK(!log->busy);
    return log;
}

struct log *rig_begin_with_log(uint64_t seed, const struct log_settings *settings)
{
    rig_begin(seed);
    rig_open();
    return rig_create(0, settings);
}

struct path rig_segment_path(int32_t partition, int64_t base_offset)
{
    return format_segment_path(path_format(RIG_DIRECTORY "/t-%d", partition).text, base_offset,
                               FORMAT_SEGMENT);
}

static void add_records(struct recipe recipe)
{
    static uint8_t value[VALUE_MAX_BYTES];
    CHECK(recipe.value_bytes <= sizeof value);
    memset(value, 'a' + (int)(batch_count % 26), recipe.value_bytes);
    for (struct slice rest = slice_text(recipe.keys), word; slice_split(&rest, ' ', &word);) {
        bool deletes = word.data[0] == '-';
        builder_add(&builder,
                    &(struct record){
                        .timestamp_ms = recipe.timestamp_ms++,
                        .key = slice_is(word, ".") ? SLICE_NULL : slice_after(word, deletes),
                        .value = deletes ? SLICE_NULL : slice_make(value, recipe.value_bytes)});
    }
    for (int32_t i = 0; recipe.keys == NULL && i <= recipe.more_records; i++)
        builder_add(&builder, &(struct record){.timestamp_ms = recipe.timestamp_ms + i,
                                               .key = SLICE_OF(batch_count),
                                               .value = slice_make(value, recipe.value_bytes)});
}

static void add_marker(struct recipe recipe)
{
    uint8_t key[4] = {[3] = recipe.kind == RECIPE_COMMIT};
    uint8_t value[6] = {0};
    bytes_store32(value + 2, (int32_t)batch_count);
    builder_add(&builder, &(struct record){.timestamp_ms = recipe.timestamp_ms,
                                           .key = SLICE_OF(key),
                                           .value = SLICE_OF(value)});
}

struct batch rig_batch(int64_t end_offset, struct recipe recipe)
{
    batch_count++;
    builder_reset(&builder);
    bool is_marker = recipe.kind >= RECIPE_COMMIT;
    (is_marker ? add_marker : add_records)(recipe);
    struct batch *batch = &builder.batch;
    batch->base_offset = end_offset + recipe.gap;
    batch->leader_epoch = recipe.leader_epoch;
    if (recipe.producer_id != 0) {
        batch->producer_id = recipe.producer_id;
        batch->producer_epoch = recipe.producer_epoch;
        batch->base_sequence = is_marker ? -1 : recipe.sequence;
    }
    if (recipe.kind != RECIPE_PLAIN)
        batch->attributes = is_marker ? BATCH_TRANSACTIONAL | BATCH_CONTROL : BATCH_TRANSACTIONAL;
    struct codec codec = {0};
    struct buffer scratch = {0};
    builder_compress(&builder, recipe.codec, &codec, &scratch);
    buffer_free(&scratch);
    codec_free(&codec);
    builder_finish(&builder);
    return *batch;
}

bool rig_try_append(struct log *log, struct recipe recipe)
{
    struct batch batch = rig_batch(log->end_offset, recipe);
    return log_append(log, batch_bytes(&batch), NULL, &rig.error);
}

void rig_fill(struct log *log, int count, size_t value_bytes)
{
    for (int i = 0; i < count; i++)
        if (!rig_try_append(log, (struct recipe){.value_bytes = value_bytes}))
            FAIL("cannot append: %s", rig.error.message);
    rig_settle();
    CHECK_EQUAL(log_safe_offset(log), log->end_offset);
    log_commit(log, log->end_offset);
}

void rig_take(struct log_read *read, rig_visitor *visit, void *owner)
{
    struct wire_source *source = read->source;
    if (source == NULL)
        return;
    struct buffer bytes = {0};
    if (source->bytes)
        buffer_append(&bytes, slice_make(source->bytes, source->size));
    else
        CHECK_EQUAL(disk_read(source->file(source), buffer_extend(&bytes, source->size),
                              source->size, source->position),
                    source->size);
    source->release(source);

    struct slice rest = buffer_slice(&bytes);
    struct batch batch = {0};
    for (int count = 0; batch_next(&rest, &batch); count++) {
        CHECK(batch_intact(&batch) && batch_end_offset(&batch) > read->offset);
        CHECK((int64_t)bytes.size <= read->max_bytes || (count == 0 && read->at_least_one));
        if (visit)
            visit(owner, &batch);
    }
    CHECK_EQUAL(rest.size, 0);
    CHECK_EQUAL(batch_end_offset(&batch), read->end_offset);
    CHECK(read->end_offset <= read->limit_offset);
    buffer_free(&bytes);
}

int64_t rig_read(struct log *log, int64_t offset, rig_visitor *visit, void *owner)
{
    while (offset < log->end_offset) {
        bool done = false;
        struct log_read read = {.offset = offset,
                                .limit_offset = log->end_offset,
                                .max_bytes = dice_skewed(world_dice(), MIB),
                                .at_least_one = true,
                                .done = set_flag,
                                .owner = &done};
        CHECK(log_read(log, &read) || world_run_until(flag_is_set, &done, HOUR_MS));
        if (read.outcome != LOG_OK)
            break;
        rig_take(&read, visit, owner);
        CHECK(read.end_offset > offset);
        offset = read.end_offset;
    }
    return offset;
}
