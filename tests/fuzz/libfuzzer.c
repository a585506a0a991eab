/* A target as libFuzzer wants it. Seeds are made as it goes, so none is kept in the tree. */
#include "fuzz/fuzz.h"

#define FRESH_ONE_IN 16

/* NOLINTBEGIN(readability-identifier-naming) */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one(slice_make(data, size));
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (seed % FRESH_ONE_IN != 0)
        return LLVMFuzzerMutate(data, size, room);
    struct buffer fresh = {0};
    fuzz_make_seed(seed, &fresh);
    size = MIN(fresh.size, room);
    memcpy(data, fresh.data, size);
    buffer_free(&fresh);
    return size;
}
/* NOLINTEND(readability-identifier-naming) */
