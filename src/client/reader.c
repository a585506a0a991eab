#include "client/reader.h"

static struct reader_slot *slot_at(struct reader *reader, int index)
{
    return &reader->slots[(reader->first_slot + index) % READER_SLOTS];
}

/* Reads ahead for as long as parcels need decompressing. What ends that is met again later. */
static enum source_status fill_slots(struct reader *reader, bool wait, struct error *error)
{
    while (reader->used_slots == 0 ||
           (reader->used_slots < READER_SLOTS &&
            slot_at(reader, reader->used_slots - 1)->parcel->compressed)) {
        struct reader_slot *slot = slot_at(reader, reader->used_slots);
        bool empty = reader->used_slots == 0;
        enum source_status status =
            reader->source->next(reader->source, wait && empty, &slot->parcel, error);
        if (status != SOURCE_READY)
            return empty ? status : SOURCE_READY;
        unpacker_start(&slot->unpacker, reader->source->loop, slot->parcel);
        reader->used_slots++;
    }
    return SOURCE_READY;
}

static void drop_first_slot(struct reader *reader)
{
    parcel_free(slot_at(reader, 0)->parcel);
    reader->first_slot = (reader->first_slot + 1) % READER_SLOTS;
    reader->used_slots--;
    reader->plain_position = 0;
}

/* Takes the first slot's next batch, and tells whether it is still to be checked. */
static bool take_batch(struct reader *reader, struct batch *batch, bool *unchecked)
{
    struct unpacker *unpacker = &slot_at(reader, 0)->unpacker;
    while (unpacker->pending)
        loop_run(reader->source->loop);
    struct slice plain = slice_after(buffer_slice(&unpacker->plain), reader->plain_position);
    *unchecked = !batch_next(&plain, batch);
    if (*unchecked)
        return batch_next(&unpacker->rest, batch);
    reader->plain_position += batch->size;
    return true;
}

static enum source_status fail(const struct reader *reader, int64_t offset, struct error *error)
{
    parcel_blame(&reader->span, offset, error);
    return SOURCE_FAILED;
}

enum source_status reader_next_batch(struct reader *reader, bool wait, struct error *error)
{
    if (reader->in_batch && !record_reader_finish(&reader->records, error))
        return fail(reader, reader->records.base_offset, error);
    for (reader->in_batch = false; !reader->in_batch;) {
        struct batch batch;
        bool unchecked;
        if (reader->used_slots == 0 || !take_batch(reader, &batch, &unchecked)) {
            if (reader->used_slots > 0 && reader->passed)
                reader->passed(reader->owner, &slot_at(reader, 0)->parcel->span);
            if (reader->used_slots > 0)
                drop_first_slot(reader);
            enum source_status status = fill_slots(reader, wait, error);
            if (status != SOURCE_READY)
                return status;
            continue;
        }
        const struct parcel *parcel = slot_at(reader, 0)->parcel;
        reader->span = parcel->span;
        if (unchecked && !batch_intact(&batch)) {
            error_format(error, ERROR_DATA, "a batch does not match its checksum");
            return fail(reader, batch.base_offset, error);
        }
        reader->in_batch = !parcel->aborted && !(batch.attributes & BATCH_CONTROL);
        if (reader->in_batch && !record_reader_open(&reader->records, &batch, error))
            return fail(reader, batch.base_offset, error);
    }
    return SOURCE_READY;
}

void reader_free(struct reader *reader)
{
    for (int i = 0; i < READER_SLOTS; i++)
        unpacker_free(&reader->slots[i].unpacker);
    while (reader->used_slots > 0)
        drop_first_slot(reader);
    record_reader_free(&reader->records);
}
