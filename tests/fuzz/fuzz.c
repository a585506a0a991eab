#include "fuzz/fuzz.h"

#include "record/batch.h"
#include "record/checksum.h"
#include "wire/stored.h"

static void mend_stored(uint8_t *start, size_t room)
{
    if (room < STORED_HEADER_BYTES || memcmp(start, "mq", 2) != 0)
        return;
    size_t size = (size_t)(uint32_t)bytes_load32(start + 8) + STORED_HEADER_BYTES;
    if (size <= room)
        bytes_store32(start + 4, (int32_t)checksum_of(slice_make(start + 8, size - 8)));
}

/* Backwards, since a journal's blocks hold batches. */
void fuzz_mend(struct buffer *bytes)
{
    for (size_t room = 1; room <= bytes->size; room++) {
        uint8_t *start = bytes->data + bytes->size - room;
        struct batch batch;
        if (room >= BATCH_HEADER_BYTES && start[16] == 2 &&
            batch_parse(slice_make(start, room), &batch) == BATCH_WHOLE)
            batch_seal(&batch, start);
        mend_stored(start, room);
    }
}

void fuzz_make_seed(uint64_t seed, struct buffer *out)
{
    struct sample sample = {.dice = {seed}, .topic_id = {{1}}};
    buffer_reserve(out, 1); /* so that it belongs to no simulated process */
    fuzz_seed(&sample, out);
    arena_free(&sample.arena);
}
