/* Batches in every codec, as a broker checks them, as a tool prints them, and as the group and
 * transaction coordinators load them from their topics. An input is a row of batches. */
#include "fuzz/fuzz.h"

#include "broker/admission.h"
#include "cli/consume/render.h"
#include "group/internal.h"
#include "record/marker.h"
#include "txn/txns.h"

static void admit(const struct batch *batch, struct record_reader *reader)
{
    struct config config = config_defaults();
    config.timestamp_before_max_ms = config.timestamp_after_max_ms = DAY_MS;
    struct admission admission = {0};
    admission_parse(&admission, batch_bytes(batch), produce_api.max_version);
    admission_check_records(&admission, reader);
    if (admission.code == KAFKA_NONE)
        admission_finish(&admission, &config);
}

static void print(const struct batch *batch, struct record_reader *reader)
{
    struct error error;
    struct output output = {0};
    struct render render = {.output = &output, .json = batch->leader_epoch % 2 != 0};
    CHECK_OK(render.json || render_add_format(&render, "%k %s %h %T %o %R", &error));
    if (record_reader_open(reader, batch, &error)) {
        for (struct record record; record_next(reader, &record); output.bytes.size = 0)
            if (builder_bound(&record) < OUTPUT_WRITE_BYTES / 64) /* more would be written out */
                render_record(&render, &(struct span){.topic = "t"}, &record, &error);
    }
    render_free(&render);
    buffer_free(&output.bytes);
}

static int64_t next_id(void *owner)
{
    return (int64_t)sizeof owner;
}

static void load(const struct shard_kind *kind, struct slice batches)
{
    struct cluster cluster = {0};
    cluster_init(&cluster);
    struct shard *shard = shard_create(kind);
    bool sound = true;
    for (struct batch batch; sound && batch_next(&batches, &batch);)
        sound = shard_replay(shard, &batch);
    shard->cluster = &cluster;
    shard->wall_ms = clock_wall_ms();
    if (kind == &txns_kind)
        txns_supply_ids(shard, next_id, NULL);
    if (sound)
        shard_resume(shard, shard->end_offset);
    for (; sound && shard->now_ms < 30 * DAY_MS; shard->now_ms = 20 * shard->now_ms + SECOND_MS)
        shard_run(shard);
    shard_free(shard);
    cluster_free(&cluster);
}

void fuzz_one(struct slice input)
{
    world_begin(1);
    load(&groups_kind, input);
    load(&txns_kind, input);
    struct record_reader reader = {0};
    for (struct batch batch; batch_next(&input, &batch);) {
        uint8_t *copy = memory_copy(batch.start, batch.size);
        batch_seal(&batch, copy);
        marker_parse(&batch, &(struct marker){0});
        print(&batch, &reader);
        admit(&batch, &reader);
        memory_free(copy);
    }
    record_reader_free(&reader);
    world_end();
}

static struct shard_part make_part(struct sample *sample, const struct wire_type *type,
                                   struct wire_format format)
{
    return (struct shard_part){type, format, sample_value(sample, type)};
}

static void write_state(struct sample *sample, struct shard *shard, bool of_groups)
{
    int16_t version = (int16_t)dice_below(&sample->dice, VALUE_FLEXIBLE_SINCE + 1);
    struct wire_format format = {version, version >= (of_groups ? VALUE_FLEXIBLE_SINCE : 1)};
    bool of_members = dice_one_in(&sample->dice, 2);
    const struct {
        wire_type_getter *key;
        wire_type_getter *value;
    } kinds[] = {{txn_key_type, txn_value_type},
                 [KEY_POSITION] = {position_key_type, position_value_type},
                 [KEY_MEMBERSHIP] = {membership_key_type, membership_value_type}};
    int16_t kind = (int16_t)(of_groups ? KEY_POSITION + of_members : 0);
    struct shard_part key = make_part(sample, kinds[kind].key(), (struct wire_format){kind, false});
    shard_write(shard, key,
                dice_one_in(&sample->dice, 5) ? (struct shard_part){0}
                                              : make_part(sample, kinds[kind].value(), format));
}

void fuzz_seed(struct sample *sample, struct buffer *out)
{
    struct dice *dice = &sample->dice;
    if (dice_one_in(dice, 2)) {
        buffer_append(out, sample_batch(sample));
        return;
    }
    struct shard *shard = shard_create(&groups_kind);
    bool of_groups = !dice_one_in(dice, 3);
    for (int64_t left = dice_between(dice, 1, 6); left > 0; left--) {
        if (dice_one_in(dice, 3))
            shard_write_as(shard, 1, 0);
        write_state(sample, shard, of_groups);
    }
    shard_seal(shard);
    marker_build(&shard->builder, (struct marker){.committed = dice_one_in(dice, 2)}, 1, 0, 0);
    buffer_append(out, buffer_slice(&shard->batches));
    buffer_append(out, buffer_slice(&shard->builder.bytes));
    shard_free(shard);
}
