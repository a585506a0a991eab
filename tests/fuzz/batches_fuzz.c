/* Batches in every codec, as a broker checks them, as a tool reads and prints them, and as
 * the coordinators and the shippers load them from their topics. An input is a row of batches. */
#include "fuzz/fuzz.h"

#include "broker/admission.h"
#include "cli/consume/render.h"
#include "cli/ship/ledger.h"
#include "client/assignor.h"
#include "client/reader.h"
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

struct answer {
    struct source source;
    struct list parcels;
};

static enum source_status next_parcel(struct source *source, bool wait, struct parcel **parcel,
                                      struct error *error)
{
    (void)wait, (void)error;
    *parcel = LIST_SHIFT(&((struct answer *)source)->parcels, struct parcel, link);
    return *parcel ? SOURCE_READY : SOURCE_END;
}

/* As if each value were what a member of the group had told its leader. */
static void assign(struct slice said, enum assignor_kind kind)
{
    struct arena arena = {0};
    struct assignor_member members[2] = {0};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        assignor_decode(consumer_subscription_type(), said, &members[i].subscription, &arena);
    struct assignor_group group = {
        .members = {.items = members, .count = COUNT_OF(members)},
        .topics = {.items = &(struct assignor_topic){slice_text("t"), 3}, .count = 1}};
    assignor_run(kind, &group, &arena);
    assignor_decode(consumer_assignment_type(), said, &members[0].assignment, &arena);
    arena_free(&arena);
}

static void read_as_answer(struct slice batches)
{
    struct process *process = process_start(machine_add("tool"));
    world_enter(process);
    struct error error;
    struct answer answer = {.source = {.loop = process_loop(process), .next = next_parcel}};
    struct parcel_store store = {.users = 1};
    parcel_cut(&(struct parcel_cut){.span = &(struct span){.topic = "t", .to = SPAN_ENDLESS},
                                    .bytes = batches,
                                    .aborts = (struct parcel_abort[]){{1, 2}, {0, 0}},
                                    .abort_count = 2,
                                    .store = &store},
               &answer.parcels, &error);
    struct reader reader = {.source = &answer.source};
    while (reader_next_batch(&reader, true, &error) == SOURCE_READY)
        for (struct record record; reader_next(&reader, &record);)
            assign(record.value, (enum assignor_kind)(record.value.size % ASSIGNOR_COUNT));
    reader_free(&reader);
    LIST_EACH (parcel, &answer.parcels, struct parcel, link)
        parcel_free(parcel);
    CHECK_EQUAL(store.users, 1);
    world_enter(NULL);
    process_exit(process);
}

static void load_positions(struct slice batches, struct record_reader *reader)
{
    struct error error;
    struct ledger ledger = {0};
    for (struct batch batch; batch_next(&batches, &batch);)
        ledger_take_batch(&ledger, &batch, reader, &error);
    struct ledger_shipper shipper;
    ledger_load(&ledger, slice_text("web1"), &shipper, &error);
    ledger_shipper_free(&shipper);
    ledger_free(&ledger);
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
    struct buffer mended = {0};
    buffer_append(&mended, input);
    fuzz_mend(&mended);
    read_as_answer(buffer_slice(&mended));
    load_positions(buffer_slice(&mended), &reader);
    buffer_free(&mended);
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

/* A shipper's positions, and a member's subscription. */
static void write_tools_records(struct sample *sample, struct buffer *out)
{
    struct builder builder = {0};
    struct buffer value = {0};
    builder_reset(&builder);
    struct trail *trail = sample_value(sample, trail_type());
    trail->origin = trail->path = slice_text("/log");
    stored_encode(&trail_stored, trail, &value);
    builder_add(&builder,
                &(struct record){.key = slice_text("t/1/web1"), .value = buffer_slice(&value)});
    value.size = 0;
    stored_encode(&trail_shipper_stored, sample_value(sample, trail_shipper_type()), &value);
    builder_add(&builder,
                &(struct record){.key = slice_text("t/0/web1"), .value = buffer_slice(&value)});
    const struct wire_type *type = consumer_subscription_type();
    builder_add(&builder, &(struct record){.value = assignor_encode(
                                               type, sample_value(sample, type), &sample->arena)});
    buffer_append(out, builder_finish(&builder));
    buffer_free(&value);
    builder_free(&builder);
}

void fuzz_seed(struct sample *sample, struct buffer *out)
{
    struct dice *dice = &sample->dice;
    if (dice_one_in(dice, 5)) {
        write_tools_records(sample, out);
        return;
    }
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
