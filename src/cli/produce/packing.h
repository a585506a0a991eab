/* The formats in which logs are compressed, each known by the ending of a file's name. */
#pragma once

#include "base/slice.h"

/* A step moves both on. */
struct packing_flow {
    struct slice in;
    uint8_t *out;
    size_t room;
};

enum packing_result {
    PACKING_MORE, /* if there is input and room left, it only wants another step */
    PACKING_ENDED,
    PACKING_FOREIGN, /* it does not begin as the format does */
    PACKING_DAMAGED,
    PACKING_GREEDY, /* it would take more than PACKING_MEMORY_BYTES */
};

#define PACKING_MEMORY_BYTES (128 * MIB)

/* Unpacks one member. A file may have several. */
struct packing {
    const char *ending;
    const char *name;
    void *(*open)(void);
    enum packing_result (*step)(void *state, struct packing_flow *flow);
    void (*close)(void *state);
    bool ends_with_size; /* its last four bytes are the unpacked size, modulo 2^32 */
};

/* NULL for a plain file. */
const struct packing *packing_of(const char *path);

/* Whether the name says that it is compressed in some other format. */
bool packing_is_beyond_us(const char *path);
