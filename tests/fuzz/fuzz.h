/* What a fuzz target defines. Both run on the simulated world, so an input always does the same. */
#pragma once

#include "fault/world/storage.h"
#include "unit/sample.h"
#include "unit/test.h"

/* Takes any bytes. A failed check, a crash and a leak are findings. */
void fuzz_one(struct slice input);

/* Appends a well-formed input, for the fuzzer to work on. */
void fuzz_seed(struct sample *sample, struct buffer *out);

/* Many inputs are a row of parts, each a 16-bit length and that many bytes. */
static inline void fuzz_put_part(struct buffer *out, struct slice part)
{
    buffer_put_int16(out, (int16_t)part.size);
    buffer_append(out, part);
}

/* A length that is too long takes what is left. */
static inline bool fuzz_next_part(struct cursor *input, struct slice *part)
{
    size_t size = (uint16_t)cursor_int16(input);
    *part = cursor_take(input, MIN(size, cursor_left(input)));
    return !input->failed;
}

/* Makes the checksums of all batches and stored records in `bytes` right. */
void fuzz_mend(struct buffer *bytes);

/* Runs fuzz_seed() with the dice set to `seed`. */
void fuzz_make_seed(uint64_t seed, struct buffer *out);
