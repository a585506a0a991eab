#include "replica/shard.h"

#include "record/marker.h"

#include <strings.h>

/* Calls that come together share a batch, until it is this large. */
#define BATCH_BYTES (256 * KIB)

struct shard *shard_create(const struct shard_kind *kind)
{
    struct shard *shard = memory_zeroed(1, kind->size);
    shard->kind = kind;
    builder_reset(&shard->builder);
    return shard;
}

void shard_free(struct shard *shard)
{
    shard->kind->free(shard);
    ARRAY_FREE(shard->alarms.heap);
    buffer_free(&shard->batches);
    buffer_free(&shard->scratch);
    builder_free(&shard->builder);
    record_reader_free(&shard->reader);
    memory_free(shard);
}

bool shard_replay(struct shard *shard, const struct batch *batch)
{
    shard->end_offset = batch_end_offset(batch);
    if (batch->attributes & BATCH_CONTROL) {
        struct marker marker;
        if (shard->kind->replay_marker && marker_parse(batch, &marker))
            shard->kind->replay_marker(shard, batch->producer_id, marker.committed);
        return true;
    }
    struct error ignored;
    if (!record_reader_open(&shard->reader, batch, &ignored))
        return false;
    for (struct record record; record_next(&shard->reader, &record);)
        if (!shard->kind->replay(shard, batch, &record))
            return false;
    return record_reader_finish(&shard->reader, &ignored);
}

void shard_resume(struct shard *shard, int64_t end_offset)
{
    shard->end_offset = end_offset;
    shard->review_due = true;
    shard->kind->resume(shard);
}

static void handle(struct shard *shard, struct shard_call *call)
{
    if (call->arena->size_bytes > SHARD_RESPONSE_MAX_BYTES)
        shard_refuse(call, KAFKA_POLICY_VIOLATION);
    else
        shard->kind->handle(shard, call);
}

void shard_run(struct shard *shard)
{
    if (shard->review_due && shard->kind->review)
        shard->kind->review(shard);
    shard->review_due = false;
    /* Calls first: a heartbeat that has come must count, however long the broker was held up. */
    for (;;) {
        shard_allow_break(shard);
        struct shard_call *call = LIST_SHIFT(&shard->ready, struct shard_call, link);
        if (call)
            handle(shard, call);
        else if (!alarms_ring_one(&shard->alarms, shard->now_ms))
            return;
    }
}

void shard_submit(struct shard *shard, struct shard_call *call)
{
    call->shard = shard;
    call->offset = -1;
    list_append(&shard->ready, &call->link);
    shard_run(shard);
}

static void end_hold(struct alarm *alarm)
{
    struct shard_call *call = CONTAINER_OF(alarm, struct shard_call, patience);
    list_remove(&call->link);
    list_append(&call->shard->ready, &call->link);
}

bool shard_hold(struct shard_call *call, struct list *list, int64_t longest_ms)
{
    struct shard *shard = call->shard;
    if (call->withdrawn || longest_ms <= 0 || (call->was_held && call->patience.place == 0))
        return false;
    if (!call->was_held)
        alarm_set(&shard->alarms, &call->patience, shard->now_ms + longest_ms, end_hold);
    call->was_held = true;
    list_append(list, &call->link);
    return true;
}

void shard_release(struct shard *shard, struct list *list)
{
    for (struct list_link *link; (link = list_shift(list));)
        list_append(&shard->ready, link);
}

void shard_withdraw(struct shard *shard, struct shard_call *call)
{
    if (call->offset >= 0)
        return;
    call->withdrawn = true;
    if (call->was_held)
        end_hold(&call->patience);
    else
        shard->kind->withdraw(shard, call);
    shard_run(shard);
}

void shard_forget(struct shard_call *call)
{
    alarm_cancel(&call->shard->alarms, &call->patience);
    list_remove(&call->link);
}

void shard_answer_as_of(struct shard_call *call, int64_t offset)
{
    struct shard *shard = call->shard;
    shard_forget(call);
    call->offset = offset <= shard->committed_offset ? offset : shard->end_offset;
    list_append(offset <= shard->committed_offset ? &shard->prompt : &shard->answered, &call->link);
}

void shard_answer(struct shard_call *call)
{
    shard_answer_as_of(call, call->shard->end_offset);
}

void shard_refuse(struct shard_call *call, enum kafka_error code)
{
    call->shard->kind->refuse(call, code);
    shard_answer(call);
}

struct shard_call *shard_give_back(struct shard *shard)
{
    const struct shard_call *next = LIST_ITEM(shard->answered.first, struct shard_call, link);
    bool committed = next && next->offset <= shard->committed_offset;
    return LIST_SHIFT(committed ? &shard->answered : &shard->prompt, struct shard_call, link);
}

static size_t encode(struct buffer *out, struct shard_part part)
{
    size_t start = out->size;
    buffer_put_int16(out, part.format.version);
    wire_encode_flat(part.type, part.value, part.format, out);
    return out->size - start;
}

void shard_write(struct shard *shard, struct shard_part key, struct shard_part value)
{
    struct buffer *scratch = &shard->scratch;
    scratch->size = 0;
    size_t key_size = encode(scratch, key);
    size_t value_size = value.value ? encode(scratch, value) : 0;
    struct record record = {
        .timestamp_ms = shard->wall_ms,
        .key = slice_make(scratch->data, key_size),
        .value = slice_make(value.value ? scratch->data + key_size : NULL, value_size),
    };
    builder_add(&shard->builder, &record);
    shard->end_offset++;
    if (scratch->capacity > BATCH_BYTES)
        buffer_free(scratch);
}

void shard_seal(struct shard *shard)
{
    struct builder *builder = &shard->builder;
    if (builder->batch.record_count > 0) {
        builder->batch.base_offset = shard->end_offset - builder->batch.record_count;
        buffer_append(&shard->batches, builder_finish(builder));
    }
    if (builder->bytes.capacity > BATCH_BYTES)
        builder_free(builder);
    builder_reset(builder);
}

void shard_allow_break(struct shard *shard)
{
    if (shard->builder.bytes.size >= BATCH_BYTES)
        shard_seal(shard);
}

void shard_write_as(struct shard *shard, int64_t producer_id, int16_t producer_epoch)
{
    shard_seal(shard);
    shard->builder.batch.attributes = BATCH_TRANSACTIONAL;
    shard->builder.batch.producer_id = producer_id;
    shard->builder.batch.producer_epoch = producer_epoch;
}

int16_t shard_version_of(struct slice part)
{
    return (int16_t)(part.size >= 2 ? bytes_load16(part.data) : -1);
}

bool shard_decode(struct slice part, const struct wire_type *type, int16_t flexible_since,
                  void *value, struct arena *arena)
{
    struct cursor cursor = cursor_over(part);
    int16_t version = cursor_int16(&cursor);
    struct error ignored;
    return wire_decode(type, value, (struct wire_format){version, version >= flexible_since},
                       &cursor, arena, &ignored) &&
           version >= 0;
}

struct slice shard_partition_key(struct shard_partition_key *key, struct slice topic, int32_t index)
{
    key->index = index;
    topic.size = MIN(topic.size, sizeof key->topic);
    builder_copy((uint8_t *)key->topic, topic);
    return slice_make(key, sizeof key->index + topic.size);
}

bool shard_filter_passes(const struct slice *words, int32_t count, const char *word)
{
    for (int32_t i = 0; i < count; i++)
        if (words[i].size == strlen(word) &&
            strncasecmp((const char *)words[i].data, word, words[i].size) == 0)
            return true;
    return count <= 0;
}
