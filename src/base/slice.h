/* A view of bytes that someone else owns. Null (no data pointer) differs from
 * empty, as it does in Kafka's keys, values and strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const uint8_t *data;
    size_t size;
};

#define SLICE_NULL ((struct slice){NULL, 0})

/* The bytes of a variable, as a table key. It must have no padding. */
#define SLICE_OF(variable) slice_make(&(variable), sizeof(variable))

/* The arguments of "%.*s". */
#define SLICE_PRINT(slice) (int)(slice).size, (slice).data ? (const char *)(slice).data : ""

static inline struct slice slice_make(const void *data, size_t size)
{
    return (struct slice){data, size};
}

/* NULL gives the null slice. */
static inline struct slice slice_text(const char *text)
{
    return slice_make(text, text ? strlen(text) : 0);
}

/* What follows the first `count` bytes. */
static inline struct slice slice_after(struct slice slice, size_t count)
{
    return slice_make(slice.data + count, slice.size - count);
}

/* Compares contents: null equals empty. */
static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equal(slice, slice_text(text));
}

/* Where `part`, which is not empty, first stands in `slice`; or NULL. */
static inline const uint8_t *slice_find(struct slice slice, struct slice part)
{
    return part.size == 1 ? memchr(slice.data, part.data[0], slice.size)
                          : memmem(slice.data, slice.size, part.data, part.size);
}

/* A terminated copy, for memory_free(). */
char *slice_to_string(struct slice slice);

/* The same as a slice, for slice_free(). */
struct slice slice_copy(struct slice slice);
void slice_free(struct slice slice);

/* Without the blanks around it. */
struct slice slice_trim(struct slice slice);

/* Takes what stands before the next `separator` off `rest`. After the last
 * part `rest` is null, and the next call returns false. */
bool slice_split(struct slice *rest, char separator, struct slice *part);

/* Reads a whole decimal number. False for anything else, and on overflow. */
bool slice_to_int64(struct slice slice, int64_t *value);

/* As memcmp() does; of two that begin alike, the shorter comes first. */
int slice_compare(struct slice a, struct slice b);
