/* Typed keys and values: text on one side, and on the other the bytes that Kafka's serializers
 * make. */
#pragma once

#include "base/buffer.h"
#include "cli/options.h"

#define DATUM_TYPE_NAMES "bytes|int16|int32|int64|float|double|uuid|hex|base64"

enum datum_type {
    DATUM_BYTES,
    DATUM_INT16,
    DATUM_INT32,
    DATUM_INT64,
    DATUM_FLOAT,
    DATUM_DOUBLE,
    DATUM_UUID, /* Kafka keeps it as its 36 characters */
    DATUM_HEX,
    DATUM_BASE64,
};

#define OPTION_DATUM_TYPE(...) OPTION_FIELD(option_parse_datum_type, enum datum_type, __VA_ARGS__)
option_parser option_parse_datum_type;

/* Turns the text at `datum` into its bytes, which then lie in `scratch`. Null
 * stays null. With no scratch, hex and base64 overwrite their own text. */
bool datum_parse(enum datum_type type, struct slice *datum, struct buffer *scratch,
                 struct error *error);

/* The same for the text of --key, which may be NULL. A failure is an ERROR_USAGE. */
bool datum_parse_key_option(enum datum_type type, const char *text, struct slice *key,
                            struct buffer *scratch, struct error *error);

/* Whether the bytes can be of that type, as null can. */
bool datum_check(enum datum_type type, struct slice bytes, struct error *error);

/* Appends the text of bytes that have passed that check and are not null. */
void datum_format(enum datum_type type, struct slice bytes, struct buffer *out);

static inline bool datum_is_number(enum datum_type type)
{
    return type >= DATUM_INT16 && type <= DATUM_DOUBLE;
}

/* Whether it has any length, and can be formatted three bytes at a time. */
static inline bool datum_is_encoding(enum datum_type type)
{
    return type == DATUM_HEX || type == DATUM_BASE64;
}
