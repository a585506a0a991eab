#include "client/unpacker.h"

#define PLAIN_MAX_BYTES (3 * MIB)
#define WORTH_A_JOB_BYTES KIB

static bool unpack_batch(struct unpacker *unpacker, const struct batch *batch)
{
    struct buffer *plain = &unpacker->plain;
    size_t start = plain->size;
    if (start + batch->size > PLAIN_MAX_BYTES || !batch_intact(batch))
        return false;
    if (batch_codec(batch) == CODEC_NONE) {
        buffer_append(plain, batch_bytes(batch));
        return true;
    }
    buffer_append(plain, slice_make(batch->start, BATCH_HEADER_BYTES));
    struct error ignored;
    if (!codec_decompress(&unpacker->codec, batch_codec(batch), batch_body(batch), PLAIN_MAX_BYTES,
                          plain, &ignored)) {
        plain->size = start;
        return false;
    }
    struct batch header = *batch;
    header.size = plain->size - start;
    header.attributes &= ~BATCH_CODEC_MASK;
    batch_seal(&header, plain->data + start);
    return true;
}

static void unpack(void *owner)
{
    struct unpacker *unpacker = owner;
    struct slice rest = unpacker->rest;
    for (struct batch batch; batch_next(&rest, &batch) && unpack_batch(unpacker, &batch);)
        unpacker->rest = rest;
}

static void on_unpacked(void *owner)
{
    struct unpacker *unpacker = owner;
    unpacker->pending = false;
    loop_stop(unpacker->loop);
}

void unpacker_start(struct unpacker *unpacker, struct loop *loop, const struct parcel *parcel)
{
    unpacker->loop = loop;
    unpacker->codec.lenient = true;
    unpacker->plain.size = 0;
    unpacker->rest = parcel->batches;
    unpacker->pending =
        parcel->compressed && !parcel->aborted && parcel->batches.size > WORTH_A_JOB_BYTES;
    if (unpacker->pending)
        job_submit(loop, LANE_COMPUTE, unpack, on_unpacked, unpacker);
}

void unpacker_free(struct unpacker *unpacker)
{
    while (unpacker->pending)
        loop_run(unpacker->loop);
    buffer_free(&unpacker->plain);
    codec_free(&unpacker->codec);
}
