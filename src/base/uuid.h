/* The random ids of clusters, topics and data directories. All zeros is none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct uuid {
    uint8_t bytes[16];
};

struct uuid_text {
    char text[23];
};

struct uuid uuid_random(void);

/* As Kafka prints it: URL-safe base64 with no padding. */
struct uuid_text uuid_format(struct uuid id);

static inline bool uuid_equal(struct uuid a, struct uuid b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static inline bool uuid_is_none(struct uuid id)
{
    return uuid_equal(id, (struct uuid){0});
}
