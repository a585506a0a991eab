/* Making a damaged log readable again, with no daemon running. Damaged bytes are
 * copied to set-aside/, and an empty batch takes the place of the offsets that they
 * held, so every other record keeps its offset and readers pass the gap. */
#pragma once

#include "log/log.h"

struct repair_finding {
    const struct log *log;
    int64_t from_offset;
    int64_t to_offset;
    const char *saved_as; /* NULL if no bytes were there to save */
    bool skipped;         /* it has other replicas, which can give the records back */
};

struct repair_options {
    const char *directory;
    bool force; /* also repair logs that have other replicas */
    void (*found)(void *owner, const struct repair_finding *finding);
    void *owner;
};

bool repair_directory(const struct repair_options *options, struct error *error);
