/* The file that holds the cluster's changes, through crashes, a full disk and damage. */
#include "cluster/messages.h"
#include "cluster/state_store.h"
#include "fault/world/storage.h"
#include "unit/test.h"

#define PATH "/m/state"

static struct subject {
    struct machine *machine;
    struct process *process;
    struct state_store *store;
    int64_t offered; /* the last version */
    int64_t stored;  /* the last that it said was stored */
    int64_t loaded;
    size_t loaded_bytes;
    bool succeeded;
    struct error error;
} subject;

/* Some span several sectors, so that they can be torn. */
static void add_record(struct buffer *records, bool whole)
{
    struct arena arena = {0};
    struct cluster_change change = {.version = ++subject.offered, .whole = whole};
    for (int64_t i = dice_skewed(world_dice(), 200); i > 0; i--)
        WIRE_PUSH_VALUE(&arena, change.deleted_topics, uuid_random());
    stored_encode(&messages_stored_change, &change, records);
    arena_free(&arena);
}

static void write_some(void *owner)
{
    (void)owner;
    struct buffer records = {0};
    bool whole = dice_one_in(world_dice(), 8);
    for (int64_t i = whole ? 1 : dice_between(world_dice(), 1, 3); i > 0; i--)
        add_record(&records, whole);
    subject.succeeded = (whole ? subject.store->compact : subject.store->append)(
        subject.store, buffer_slice(&records), &subject.error);
    subject.stored = subject.succeeded ? subject.offered : subject.stored;
    buffer_free(&records);
}

static void load(void *owner)
{
    (void)owner;
    struct buffer records = {0};
    struct arena arena = {0};
    struct error error;
    subject.store = state_file_open(PATH, -1);
    subject.succeeded = subject.store->load(subject.store, &records, &subject.error);
    subject.loaded = 0;
    subject.loaded_bytes = records.size;
    for (struct slice rest = buffer_slice(&records); subject.succeeded && rest.size > 0;) {
        struct cluster_change change;
        CHECK_OK(stored_decode(&messages_stored_change, &rest, &change, &arena, &error));
        CHECK(change.whole || change.version == subject.loaded + 1);
        subject.loaded = change.version;
    }
    arena_free(&arena);
    buffer_free(&records);
}

static void restart(void)
{
    if (subject.process)
        process_kill(subject.process);
    *storage_faults(subject.machine) = (struct storage_faults){0};
    subject.process = process_start(subject.machine);
    world_call(subject.process, load, NULL);
}

static void begin(uint64_t seed)
{
    world_begin(seed);
    subject = (struct subject){.machine = machine_add("m")};
    restart();
}

SEEDED_TEST(after_any_crash_the_file_has_all_that_was_stored_and_only_whole_records, 150)
{
    begin(seed);
    struct storage_faults *faults = storage_faults(subject.machine);
    int64_t *countdowns[] = {&faults->power_fails_in, &faults->process_dies_in,
                             &faults->write_fails_in, &faults->flush_fails_in};
    for (int round = 0; round < 12; round++) {
        *countdowns[dice_below(world_dice(), COUNT_OF(countdowns))] =
            dice_between(world_dice(), 1, 12);
        while (world_call(subject.process, write_some, NULL) && subject.succeeded)
            continue;
        if (dice_one_in(world_dice(), 2))
            machine_lose_power(subject.machine);
        restart();
        if (!subject.succeeded)
            FAIL("%s", subject.error.message);
        CHECK(subject.loaded >= subject.stored && subject.loaded <= subject.offered);
        subject.stored = subject.offered = subject.loaded;
    }
    world_end();
}

SEEDED_TEST(damage_is_refused_unless_it_could_be_a_torn_last_record, 300)
{
    begin(seed);
    for (int i = 0; i < 5; i++)
        world_call(subject.process, write_some, NULL);
    restart();
    storage_flip_bit(PATH, dice_below(world_dice(), (int64_t)subject.loaded_bytes),
                     (int)dice_below(world_dice(), 8));
    restart();
    if (subject.succeeded) {
        CHECK_EQUAL(subject.loaded, subject.stored - 1);
    } else {
        CHECK_EQUAL(subject.error.kind, ERROR_DATA);
        CHECK_CONTAINS(subject.error.message, PATH " is damaged at byte");
    }
    world_end();
}

static void append_one(void *owner)
{
    (void)owner;
    struct buffer records = {0};
    struct error error;
    add_record(&records, false);
    CHECK_OK(subject.store->append(subject.store, buffer_slice(&records), &error));
    buffer_free(&records);
}

TEST(a_record_whose_flush_failed_leaves_no_hole_before_the_next)
{
    begin(1);
    for (int i = 0; i < 3; i++)
        world_call(subject.process, append_one, NULL);
    storage_faults(subject.machine)->flush_fails_in = 1;
    world_call(subject.process, write_some, NULL);
    CHECK(!subject.succeeded);
    subject.offered = 3;
    world_call(subject.process, append_one, NULL);
    restart();
    CHECK_EQUAL(subject.loaded, 4);
    world_end();
}

TEST(changes_are_still_stored_when_the_disk_is_full)
{
    begin(1);
    for (int i = 0; i < 50; i++) {
        world_call(subject.process, append_one, NULL);
        if (i == 1)
            storage_faults(subject.machine)->space_bytes = storage_used_bytes(subject.machine);
    }
    machine_lose_power(subject.machine);
    restart();
    CHECK_EQUAL(subject.loaded, 50);
    world_end();
}
