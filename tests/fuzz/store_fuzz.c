/* The coordinator's store. An input is its file, with the checksums mended. A state that loads must
 * survive a snapshot, and a coordinator must be able to run on it. */
#include "fuzz/fuzz.h"

#include "base/clock.h"
#include "base/file.h"
#include "cluster/state_store.h"
#include "coord/coord.h"

#define PATH "/m/state"

static void write_snapshot(const struct cluster *cluster, struct buffer *out)
{
    struct arena arena = {0};
    struct cluster_change snapshot = cluster_snapshot(cluster, &arena);
    stored_encode(&messages_stored_change, &snapshot, out);
    arena_free(&arena);
}

static void check_snapshot(const struct cluster *cluster)
{
    struct buffer first = {0};
    struct buffer second = {0};
    struct cluster copy = {0};
    struct error error;
    cluster_init(&copy);
    write_snapshot(cluster, &first);
    CHECK_OK(cluster_load(&copy, buffer_slice(&first), &error));
    write_snapshot(&copy, &second);
    CHECK_BYTES(buffer_slice(&second), buffer_slice(&first));
    cluster_free(&copy);
    buffer_free(&first);
    buffer_free(&second);
}

static void run_on(struct slice records)
{
    static const struct settings none;
    struct coord coord = {0};
    struct error error;
    coord_init(&coord, &none, false);
    if (cluster_load(&coord.cluster, records, &error)) {
        check_snapshot(&coord.cluster);
        coord_start(&coord, 0);
        for (int64_t now_ms = 0; now_ms < 20 * SECOND_MS; now_ms += 4 * COORD_TICK_MS) {
            coord_take_change(&coord);
            coord_advance(&coord, now_ms);
            coord_tick(&coord);
        }
    }
    coord_free(&coord);
}

void fuzz_one(struct slice input)
{
    world_begin(1);
    machine_add("m");
    struct error error;
    struct buffer bytes = {0};
    buffer_append(&bytes, input);
    fuzz_mend(&bytes);
    CHECK_OK(file_write(PATH, buffer_slice(&bytes), &error));
    bytes.size = 0;
    struct state_store *store = state_file_open(PATH, -1);
    if (store->load(store, &bytes, &error))
        run_on(buffer_slice(&bytes));
    store->close(store);
    buffer_free(&bytes);
    world_end();
}

void fuzz_seed(struct sample *sample, struct buffer *out)
{
    int64_t count = dice_between(&sample->dice, 1, 3);
    for (int64_t version = 1; version <= count; version++) {
        struct cluster_change *change = sample_value(sample, cluster_change_type());
        change->version = version;
        ARRAY_EACH (topic, change->topics) {
            topic->id = sample->topic_id;
            topic->name = slice_text("t");
        }
        change->partitions.count = MIN(change->partitions.count, 3 * change->topics.count);
        ARRAY_EACH (partition, change->partitions) {
            partition->topic_id = sample->topic_id;
            partition->index = (int32_t)(partition - change->partitions.items);
        }
        stored_encode(&messages_stored_change, change, out);
    }
}
