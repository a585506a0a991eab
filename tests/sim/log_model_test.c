/* Random work on several logs, cut short by every kind of fault, against the model in ledger.h. */
#include "base/clock.h"
#include "base/notice.h"
#include "log/internal.h"
#include "sim/ledger.h"

#include <inttypes.h>

#define SLOTS 4
#define LIVES 8
#define ACTIONS_PER_LIFE 50
#define PRODUCERS 4 /* the last two use transactions */

/* A directory, and the logs that take turns in it. */
struct slot {
    struct log_id id;
    struct log *log; /* NULL between a deletion and the next creation */
    bool created;    /* so it must survive a crash */
    struct ledger ledger;
    struct log_settings settings;
    int32_t leader_epoch;
    int resets; /* cuts and deletions, which void the trims before them */
    struct log_read read;
    bool reading;
};

static struct slot slots[SLOTS];
static struct dice dice;

/* Differs from seed to seed, since some faults show only when one rare thing happens often. */
static struct temper {
    int64_t full_disk_one_in;
    int64_t pause_one_in;
    int64_t cut_percent;
    int64_t trim_percent;
    int64_t actions_max;
    int64_t slots_used;
    bool compacts;
} temper;

static int64_t actions_left;
static bool acting;
static bool flush_will_fail;
static int32_t next_sequence;

#define EACH_SLOT(slot)                                                                            \
    for (struct slot *slot = slots; (slot) < slots + SLOTS; (slot)++) /* NOLINT */
#define SAY(slot, text, ...) notice("t-%d: " text, (slot)->id.partition, __VA_ARGS__)

static void observe(struct log *log)
{
    struct slot *slot = &slots[log->id.partition];
    if (log != slot->log || log->busy)
        return;
    slot->created = true;
    ledger_observe(&slot->ledger, log);
}

static void configure(struct slot *slot)
{
    struct log_settings *settings = &slot->settings;
    *settings = rig_settings;
    settings->segment_bytes = dice_skewed(&dice, 2 * MIB);
    settings->sole = dice_one_in(&dice, 3);
    if (dice_one_in(&dice, 5))
        settings->retention_bytes = dice_skewed(&dice, MIB);
    if (dice_one_in(&dice, 5))
        settings->retention_ms = dice_skewed(&dice, MINUTE_MS);
    if (dice_one_in(&dice, 4)) {
        settings->flush_messages = dice_between(&dice, 2, 50);
        settings->flush_ms = dice_one_in(&dice, 2) ? -1 : dice_skewed(&dice, SECOND_MS);
    }
    if (temper.compacts) {
        settings->segment_bytes = dice_skewed(&dice, 64 * KIB);
        settings->compaction = (struct compaction_settings){
            .enabled = !dice_one_in(&dice, 10),
            .dirty_ratio = dice_one_in(&dice, 2) ? 0 : 0.5,
            .max_lag_ms = dice_skewed(&dice, MINUTE_MS),
            .delete_retention_ms = dice_skewed(&dice, 2 * SECOND_MS),
        };
    }
    log_configure(slot->log, settings);
}

static void create(struct slot *slot)
{
    /* The same id comes back when a replica is moved away and then here again. */
    if (!dice_one_in(&dice, 3))
        slot->id.topic_id.bytes[0]++;
    SAY(slot, "create, id %d", slot->id.topic_id.bytes[0]);
    ledger_clear(&slot->ledger);
    slot->ledger.compacted = temper.compacts;
    slot->log = store_create(rig.store, slot->id, slice_text("t"));
    configure(slot);
}

static void delete_log(struct slot *slot)
{
    SAY(slot, "delete, id %d", slot->id.topic_id.bytes[0]);
    struct log *log = slot->log;
    slot->log = NULL;
    slot->created = false;
    slot->resets++;
    store_delete(rig.store, log);
}

static struct recipe any_recipe(struct slot *slot)
{
    slot->leader_epoch += dice_one_in(&dice, 20);
    struct recipe recipe = {
        .gap = dice_one_in(&dice, 30) ? dice_between(&dice, 1, 300) : 0,
        .leader_epoch = slot->leader_epoch,
        .more_records = (int32_t)dice_below(&dice, 3),
        .value_bytes = (size_t)dice_skewed(&dice, dice_one_in(&dice, 5) ? 150 * KIB : 2 * KIB),
        .timestamp_ms = dice_below(&dice, 1000),
        .producer_id = dice_between(&dice, 0, PRODUCERS),
        .sequence = next_sequence += 3,
    };
    if (dice_one_in(&dice, 25))
        recipe.value_bytes = 100 * KIB;
    if (temper.compacts && !dice_one_in(&dice, 8)) {
        static const char *const keys[] = {"a", "b b", "c", "d", "-a", "b -b", "-c"};
        recipe.keys = keys[dice_below(&dice, COUNT_OF(keys))];
        recipe.timestamp_ms = next_sequence; /* so that no two batches are alike */
    }
    if (recipe.producer_id > PRODUCERS - 2)
        recipe.kind = dice_one_in(&dice, 2)   ? RECIPE_IN_TRANSACTION
                      : dice_one_in(&dice, 2) ? RECIPE_COMMIT
                                              : RECIPE_ABORT;
    return recipe;
}

static void append(struct slot *slot)
{
    struct buffer bytes = {0};
    struct ledger_entry *last = slot->ledger.tip;
    for (int64_t count = 1 + dice_skewed(&dice, 2); count > 0; count--) {
        struct recipe recipe = any_recipe(slot);
        struct batch batch = rig_batch(last->end_offset, recipe);
        buffer_append(&bytes, batch_bytes(&batch));
        last = ledger_offer(&slot->ledger, last, &batch, recipe);
    }
    SAY(slot, "append %zu bytes, offsets %" PRId64 " to %" PRId64, bytes.size,
        slot->log->end_offset, last->end_offset);
    struct error error;
    if (log_append(slot->log, buffer_slice(&bytes), NULL, &error))
        slot->ledger.tip = last;
    else
        SAY(slot, "%s", error.message);
    buffer_free(&bytes);
}

struct pending_trim {
    struct slot *slot;
    int resets;
    int64_t offset;
};

static void on_synced(void *owner)
{
    struct pending_trim *pending = owner;
    struct ledger *ledger = &pending->slot->ledger;
    if (pending->resets == pending->slot->resets)
        ledger->lowest_start = MAX(ledger->lowest_start, pending->offset);
}

static void trim(struct slot *slot)
{
    static struct pending_trim trims[ACTIONS_PER_LIFE];
    struct log *log = slot->log;
    int64_t offset = dice_between(&dice, log->start_offset, log_stable_offset(log));
    SAY(slot, "trim to %" PRId64, offset);
    slot->ledger.highest_start = MAX(slot->ledger.highest_start, offset);
    log_trim(log, offset);
    trims[actions_left] = (struct pending_trim){slot, slot->resets, offset};
    store_sync(rig.store, on_synced, &trims[actions_left]);
}

static void cut(struct slot *slot)
{
    struct log *log = slot->log;
    slot->leader_epoch++;
    slot->resets++;
    /* Like a broker, it cuts no committed records out of a compacted log. */
    int64_t lowest = temper.compacts ? log->committed_offset : 0;
    if (log->end_offset == MAX(log->start_offset, lowest) || dice_one_in(&dice, 6)) {
        int64_t offset = dice_between(&dice, 0, log->end_offset + 10);
        SAY(slot, "reset to %" PRId64, offset);
        ledger_begin_reset(&slot->ledger, offset);
        log_reset(log, offset);
        return;
    }
    int64_t offset = log->end_offset - 1 - dice_skewed(&dice, log->end_offset - 1 - lowest);
    SAY(slot, "truncate to %" PRId64, offset);
    ledger_begin_truncate(&slot->ledger, log, offset);
    log_truncate(log, offset);
}

static void on_read(void *owner)
{
    struct slot *slot = owner;
    slot->reading = false;
    if (flush_will_fail && rig.faults->flush_fails_in == 0) { /* it has, and took bytes with it */
        if (slot->read.source)
            slot->read.source->release(slot->read.source);
        return;
    }
    CHECK(slot->read.outcome == LOG_OK || slot->read.outcome == LOG_CHANGED);
    struct reading reading = {.ledger = &slot->ledger, .offset = slot->read.offset};
    rig_take(&slot->read, ledger_read, &reading);
    if (slot->read.outcome == LOG_OK && slot->read.at_least_one)
        CHECK(reading.last != NULL);
}

static void start_read(struct slot *slot)
{
    struct log *log = slot->log;
    if (slot->reading || log->start_offset == log->end_offset)
        return;
    slot->read = (struct log_read){
        .offset = dice_between(&dice, log->start_offset, log->end_offset - 1),
        .max_bytes = dice_skewed(&dice, MIB),
        .at_least_one = dice_one_in(&dice, 2),
        .done = on_read,
        .owner = slot,
    };
    const struct ledger_entry *limit = slot->ledger.tip;
    while (limit->parent->end_offset > slot->read.offset && !limit->committed &&
           dice_one_in(&dice, 2))
        limit = limit->parent;
    slot->read.limit_offset = limit->end_offset;
    slot->reading = true;
    if (log_read(log, &slot->read))
        on_read(slot);
}

static void act(void *owner)
{
    struct slot *slot = owner;
    int64_t choice = dice_below(&dice, 100);
    if (slot->log == NULL) {
        create(slot);
    } else if (choice < 3) {
        delete_log(slot);
    } else if (!slot->log->busy) {
        log_commit(slot->log, slot->log->flushed_offset);
        observe(slot->log);
        if (temper.compacts && dice_one_in(&dice, 2)) {
            slot->log->everywhere_offset = slot->log->committed_offset;
            cleaner_consider(slot->log, clock_wall_ms());
        }
        if (choice < 6)
            configure(slot);
        else if (choice < 18)
            start_read(slot);
        else if (choice < 18 + temper.cut_percent)
            cut(slot);
        else if (choice < 18 + temper.cut_percent + temper.trim_percent)
            trim(slot);
        else
            append(slot);
        observe(slot->log);
    }
}

/* On the world's own alarm, so that actions also fall between the disk calls of jobs. */
static void act_again(void *owner)
{
    acting = actions_left-- > 0 && !rig.failed && process_alive(rig.process) &&
             world_call(rig.process, act, &slots[dice_below(&dice, temper.slots_used)]);
    if (acting)
        world_after(dice_skewed(&dice, dice_one_in(&dice, temper.pause_one_in) ? 60000000 : 30000),
                    act_again, owner);
}

static void arm_faults(int64_t calls)
{
    *rig.faults = (struct storage_faults){.cache_miss_percent = (int)dice_skewed(&dice, 100)};
    int64_t choice = dice_below(&dice, 10);
    if (choice < 3)
        rig.faults->power_fails_in = dice_between(&dice, 1, calls);
    else if (choice < 5)
        rig.faults->process_dies_in = dice_between(&dice, 1, calls);
    else if (choice < 6)
        rig.faults->flush_fails_in = dice_between(&dice, 1, calls / 5);
    if (dice_one_in(&dice, 8))
        rig.faults->write_fails_in = dice_between(&dice, 1, calls / 5);
    if (dice_one_in(&dice, temper.full_disk_one_in))
        rig.faults->space_bytes = 1 + storage_used_bytes(rig.machine) + dice_skewed(&dice, MIB);
    const struct storage_faults *armed = rig.faults;
    flush_will_fail = armed->flush_fails_in > 0;
    notice("faults: power %" PRId64 ", kill %" PRId64 ", flush %" PRId64 ", write %" PRId64
           ", space %" PRId64,
           armed->power_fails_in, armed->process_dies_in, armed->flush_fails_in,
           armed->write_fails_in, armed->space_bytes);
}

static void live(void)
{
    world_enter(NULL);
    arm_faults(8 * temper.actions_max);
    actions_left = dice_between(&dice, 1, temper.actions_max);
    for (act_again(NULL); acting;)
        CHECK(world_step());
    if (process_alive(rig.process) && dice_one_in(&dice, 5)) {
        notice("close");
        EACH_SLOT (slot) /* retention may still move a start, and a closing store tells no one */
            if (slot->log && slot->settings.retention_bytes >= 0)
                slot->ledger.highest_start =
                    MAX(slot->ledger.highest_start, slot->log->committed_offset);
        rig_close();
    }
    process_kill(rig.process);
    if (dice_one_in(&dice, 2)) {
        notice("power loss");
        machine_lose_power(rig.machine);
    }
}

/* A log whose creation or deletion was cut short may come back, in any state. */
static struct log *survivor(const struct store *store, const struct slot *slot)
{
    struct log *log = slot->created ? store_find(store, slot->id) : NULL;
    CHECK(log || !slot->created);
    return log;
}

/* Checks the read-only view, and notes where it says that each log ends. */
static void check_archive(int64_t ends[SLOTS])
{
    struct error error;
    struct store *archive = archive_open(RIG_DIRECTORY, &error);
    CHECK_OK(archive != NULL);
    CHECK(!store_lost_journal(archive));
    EACH_SLOT (slot) {
        const struct log *log = survivor(archive, slot);
        if (log == NULL)
            continue;
        struct reading reading = {.ledger = &slot->ledger, .offset = log->start_offset};
        struct archive_reader *reader = archive_read(log, log->start_offset, -1);
        enum archive_result result;
        for (struct batch batch; (result = archive_next(reader, &batch, &error)) == ARCHIVE_BATCH;)
            ledger_read(&reading, &batch);
        CHECK_OK(result == ARCHIVE_END);
        archive_reader_free(reader);
        ledger_check(&reading, log);
        ends[slot - slots] = log->end_offset;
    }
    store_free(archive);
}

static void check_and_adopt(struct slot *slot, int64_t archive_end)
{
    struct log *log = survivor(rig.store, slot);
    slot->reading = false;
    slot->leader_epoch++;
    if (log == NULL)
        return;
    SAY(slot, "recovered %" PRId64 " to %" PRId64 ", flushed to %" PRId64, log->start_offset,
        log->end_offset, log->flushed_offset);
    struct reading reading = {.ledger = &slot->ledger, .offset = log->start_offset};
    /* Reading takes time, in which the log would flush. Not always, then. */
    if (dice_one_in(&dice, 3))
        process_hold_lane(rig.process, LANE_COMMIT, true);
    CHECK_EQUAL(rig_read(log, log->start_offset, ledger_read, &reading), log->end_offset);
    CHECK_EQUAL(log->end_offset, archive_end);
    ledger_check(&reading, log);
    ledger_adopt(&reading, log);
    slot->log = log;
    observe(log);
}

static void delete_strays(void)
{
    size_t position = 0;
    for (struct log *log; (log = store_next(rig.store, &position));) {
        if (log != slots[log->id.partition].log) {
            store_delete(rig.store, log);
            position = 0;
        }
    }
}

static void recover(void)
{
    int64_t archive_ends[SLOTS] = {0};
    EACH_SLOT (slot)
        slot->log = NULL;
    for (bool opened = false; !opened;) {
        *rig.faults = (struct storage_faults){0};
        check_archive(archive_ends);
        bool faulty = dice_one_in(&dice, 3);
        if (faulty)
            arm_faults(80);
        notice("open%s", faulty ? ", with faults" : "");
        opened = rig_try_open();
        if (!opened && !faulty)
            FAIL("cannot recover: %s", rig.error.message);
    }
    *rig.faults = (struct storage_faults){0};
    CHECK(!store_lost_journal(rig.store));
    EACH_SLOT (slot)
        check_and_adopt(slot, archive_ends[slot - slots]);
    process_hold_lane(rig.process, LANE_COMMIT, false);
    delete_strays();
    EACH_SLOT (slot)
        if (slot->log)
            configure(slot);
}

SEEDED_TEST(what_was_flushed_survives_and_nothing_else_appears_but_a_clean_prefix, 1000)
{
    dice.state = seed;
    rig_begin(seed);
    rig.changed = observe;
    temper.full_disk_one_in = dice_one_in(&dice, 3) ? 2 : 10;
    temper.pause_one_in = dice_between(&dice, 2, 15);
    temper.cut_percent = dice_between(&dice, 0, 20);
    temper.trim_percent = dice_between(&dice, 0, 25);
    temper.actions_max = dice_between(&dice, 5, ACTIONS_PER_LIFE);
    temper.slots_used = dice_between(&dice, 1, SLOTS);
    temper.compacts = dice_one_in(&dice, 3);
    if (temper.compacts) {
        temper.cut_percent /= 4;
        temper.trim_percent /= 2;
        rig.cleaner_keys_max = (size_t)dice_between(&dice, 0, 4);
    }
    rig.open_files_max = dice_one_in(&dice, 2) ? 4 : 64;
    world_delays()->job_us = dice_one_in(&dice, 3) ? 100000 : 5000;
    EACH_SLOT (slot) {
        slot->id = rig_id((int32_t)(slot - slots));
        slot->log = NULL;
        slot->created = slot->reading = false;
        slot->leader_epoch = next_sequence = 0;
    }
    rig_open();
    rig_settle();
    for (int life = 0; life < LIVES; life++) {
        live();
        recover();
    }
    rig_end();
}
