/* Messages that are described once, and encoded and decoded from that.
 *
 * A description lives in a .def file:
 *
 *     STRUCT(pet_request)
 *         FIELD(string, name, NULLABLE)
 *         FIELD(int32, age, SINCE(2), DEFAULT(-1))
 *         VALUES(int32, weights, UNTIL(3))
 *         STRUCTS(pet_toy, toys)
 *         NESTED(pet_home, home, TAG(0))
 *     END
 *     API(pet, KEY(99), VERSIONS(0, 4), FLEXIBLE_SINCE(3))
 *
 * declare.h turns it into `struct pet_request`, `pet_request_type()` and
 * `pet_api`; define.h, included by one source file, into their tables. Tagged
 * fields stand in the order of their tags.
 *
 * Decoded strings and bytes point into the input and arrays into an arena. An
 * array is `items` and `count`, as in array.h, and null when count is -1. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/uuid.h"

#define WIRE_NULL_ARRAY (-1)

/* Bytes that go out from where they lie, with no copy: memory, or part of a file. */
struct wire_source {
    size_t size;
    const uint8_t *bytes; /* NULL for a file */
    int64_t position;
    int (*file)(struct wire_source *source);     /* a descriptor for use at once, or -1 */
    void (*release)(struct wire_source *source); /* once sent or abandoned; may be NULL */
};

/* Stored records of at most this size go out from a copy, so that a response over many
 * partitions takes one system call. */
#define WIRE_COPIED_MAX_BYTES (16 * KIB)

/* Record batches. Decoding fills `bytes`; encoding takes `source` if it is set. */
struct wire_records {
    struct slice bytes;
    struct wire_source *source;
};

/* The C type of each kind of field. */
typedef bool wire_bool;
typedef int8_t wire_int8;
typedef int16_t wire_int16;
typedef int32_t wire_int32;
typedef int64_t wire_int64;
typedef struct uuid wire_uuid;
typedef struct slice wire_string;
typedef struct slice wire_bytes;
typedef struct wire_records wire_records;

enum wire_kind {
    WIRE_bool,
    WIRE_int8,
    WIRE_int16,
    WIRE_int32,
    WIRE_int64,
    WIRE_uuid,
    WIRE_string,
    WIRE_bytes,
    WIRE_records,
    WIRE_struct,
};

typedef const struct wire_type *wire_type_getter(void);

/* Where 0 must mean "none", versions and tags are stored plus one. */
struct wire_field {
    const char *name;
    wire_type_getter *type; /* of a WIRE_struct */
    int64_t initial;
    enum wire_kind kind;
    uint16_t offset;
    uint16_t size; /* of the value, or of one item */
    int16_t since;
    int16_t until_plus_one;
    int16_t nullable_plus_one;
    uint16_t tag_plus_one;
    bool is_array;
};

struct wire_type {
    size_t size;
    size_t field_count;
    const struct wire_field *fields;
};

/* A request and its response. */
struct wire_api {
    const char *name;
    int16_t key;
    int16_t min_version;
    int16_t max_version;
    int16_t flexible_since;
    wire_type_getter *request;
    wire_type_getter *response;
};

/* Flexible versions have varint lengths and tagged fields. */
struct wire_format {
    int16_t version;
    bool flexible;
};

/* An encoded message: `bytes`, with each source standing before bytes.data[at].
 * Zeroed is empty. */
struct wire_output {
    struct buffer bytes;
    ARRAY(struct wire_splice {
        size_t at;
        struct wire_source *source;
    }) splices;
    size_t spliced_bytes;
};

/* Sets every field to its default. */
void wire_init(const struct wire_type *type, void *value);

/* Appends to `output`, which takes over the value's sources. */
void wire_encode(const struct wire_type *type, const void *value, struct wire_format format,
                 struct wire_output *output);

/* Appends a value that has no sources. */
void wire_encode_flat(const struct wire_type *type, const void *value, struct wire_format format,
                      struct buffer *out);

/* Reads one value and leaves `cursor` after it. Fields that the version lacks get their defaults.
 */
bool wire_decode(const struct wire_type *type, void *value, struct wire_format format,
                 struct cursor *cursor, struct arena *arena, struct error *error);

/* What a value's arrays may hold. An item of one byte can announce a struct of a hundred, and an
 * answer of a thousand, so the input's size alone does not bound the memory. */
struct wire_bounds {
    size_t size_bytes; /* once decoded */
    size_t entries;    /* a plain number counts as half of one */
};

/* A million partitions fit in this. */
#define WIRE_BOUNDS_WIDEST ((struct wire_bounds){128 * MIB, SIZE_MAX / 2})

/* wire_decode() with narrower bounds than those. */
bool wire_decode_within(struct wire_bounds bounds, const struct wire_type *type, void *value,
                        struct wire_format format, struct cursor *cursor, struct arena *arena,
                        struct error *error);

/* Makes a value own its parts: copies all its strings, bytes and arrays into `arena`. */
void wire_detach(const struct wire_type *type, void *value, struct arena *arena);

/* Releases the sources too. */
void wire_output_free(struct wire_output *output);

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression) */

/* A `struct name` in the arena, with its defaults. */
#define WIRE_NEW(arena, name) ((struct name *)wire_allocate(name##_type(), 1, arena))

/* Gives `array` that many `struct name`, with their defaults. */
#define WIRE_FILL(arena, name, array, number)                                                      \
    ((array).count = (array).capacity = (int32_t)MAX(number, 0),                                   \
     (array).items = (struct name *)wire_allocate(name##_type(), (array).count, arena))

/* Adds a `struct name` with its defaults to `array` and points at it until the next push. */
#define WIRE_PUSH(arena, name, array)                                                              \
    ((array).items = (struct name *)wire_make_room((array).items, &(array).count,                  \
                                                   &(array).capacity, sizeof(struct name), arena), \
     wire_init(name##_type(), &ARRAY_LAST(array)), &ARRAY_LAST(array))

/* The same for an array of plain values. */
#define WIRE_PUSH_VALUE(arena, array, value)                                                       \
    ((array).items = wire_make_room((array).items, &(array).count, &(array).capacity,              \
                                    sizeof *(array).items, arena),                                 \
     ARRAY_LAST(array) = (value))

/* Points an array in a message at another array's items. */
#define WIRE_BORROW(array, source)                                                                 \
    ((array).items = (source).items, (array).count = (source).count, (array).capacity = 0)

/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

NEVER_NULL void *wire_allocate(const struct wire_type *type, int32_t count, struct arena *arena);
NEVER_NULL void *wire_make_room(void *items, int32_t *count, int32_t *capacity, size_t size,
                                struct arena *arena);
