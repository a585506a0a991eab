#include "cli/datum.h"

#include "cli/json.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <openssl/evp.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#define UUID_CHARACTERS 36
#define QUOTED_MAX_BYTES 40

static const struct {
    const char *description;
    size_t size; /* 0 for any */
} types[] = {
    [DATUM_BYTES] = {"bytes", 0},
    [DATUM_INT16] = {"an int16", 2},
    [DATUM_INT32] = {"an int32", 4},
    [DATUM_INT64] = {"an int64", 8},
    [DATUM_FLOAT] = {"a float", 4},
    [DATUM_DOUBLE] = {"a double", 8},
    [DATUM_UUID] = {"a UUID", UUID_CHARACTERS},
    [DATUM_HEX] = {"hex", 0},
    [DATUM_BASE64] = {"base64", 0},
};

bool option_parse_datum_type(const char *text, void *field, struct error *error)
{
    int index;
    if (!option_choose(text, DATUM_TYPE_NAMES, &index, error))
        return false;
    *(enum datum_type *)field = (enum datum_type)index;
    return true;
}

static bool parse_integer(struct slice text, size_t size, struct buffer *out)
{
    int64_t number;
    int64_t max = INT64_MAX >> (64 - 8 * size);
    if (text.size > 1 && text.data[0] == '+' && text.data[1] != '-')
        text = slice_after(text, 1);
    if (!slice_to_int64(text, &number) || number > max || number < -max - 1)
        return false;
    uint8_t bytes[8];
    bytes_store64(bytes, number);
    buffer_append(out, slice_make(bytes + 8 - size, size));
    return true;
}

static bool parse_real(struct slice text, enum datum_type type, struct buffer *out)
{
    buffer_append(out, text);
    const char *start = buffer_text(out);
    char *end;
    errno = 0;
    double wide = type == DATUM_FLOAT ? strtof(start, &end) : strtod(start, &end);
    if (text.size == 0 || end != start + text.size || (errno == ERANGE && isinf(wide)))
        return false;
    union {
        float real;
        int32_t bits;
    } narrow_form = {.real = type == DATUM_FLOAT ? (float)wide : 0};
    union {
        double real;
        int64_t bits;
    } wide_form = {.real = wide};
    out->size = 0;
    if (type == DATUM_FLOAT)
        buffer_put_int32(out, narrow_form.bits);
    else
        buffer_put_int64(out, wide_form.bits);
    return true;
}

static bool is_uuid(struct slice text)
{
    bool valid = text.size == UUID_CHARACTERS;
    for (size_t i = 0; valid && i < text.size; i++)
        valid =
            i == 8 || i == 13 || i == 18 || i == 23 ? text.data[i] == '-' : isxdigit(text.data[i]);
    return valid;
}

static bool parse_uuid(struct slice text, struct buffer *out)
{
    bool valid = is_uuid(text);
    for (size_t i = 0; valid && i < text.size; i++)
        buffer_put_byte(out, (uint8_t)tolower(text.data[i]));
    return valid;
}

static bool decode(enum datum_type type, struct slice text, uint8_t *into, struct slice *bytes)
{
    const char *characters = (const char *)text.data;
    bytes->data = into;
    if (type == DATUM_HEX)
        return sodium_hex2bin(into, text.size, characters, text.size, NULL, &bytes->size, NULL) ==
               0;
    int variant = text.size % 4 == 0 ? sodium_base64_VARIANT_ORIGINAL
                                     : sodium_base64_VARIANT_ORIGINAL_NO_PADDING;
    return sodium_base642bin(into, text.size, characters, text.size, NULL, &bytes->size, NULL,
                             variant) == 0;
}

bool datum_parse(enum datum_type type, struct slice *datum, struct buffer *scratch,
                 struct error *error)
{
    if (type == DATUM_BYTES || datum->data == NULL)
        return true;
    struct slice text = slice_trim(*datum);
    assert(scratch || datum_is_encoding(type));
    if (scratch)
        scratch->size = 0;
    if (datum_is_encoding(type))
        return decode(type, text,
                      scratch ? buffer_reserve(scratch, text.size) : (uint8_t *)text.data, datum) ||
               error_set(error, ERROR_FAILED, "it is not %s", types[type].description);

    bool valid = type == DATUM_UUID    ? parse_uuid(text, scratch)
                 : type >= DATUM_FLOAT ? parse_real(text, type, scratch)
                                       : parse_integer(text, types[type].size, scratch);
    *datum = buffer_slice(scratch);
    text.size = MIN(text.size, QUOTED_MAX_BYTES);
    return valid || error_set(error, ERROR_FAILED, "'%.*s' is not %s", SLICE_PRINT(text),
                              types[type].description);
}

bool datum_parse_key_option(enum datum_type type, const char *text, struct slice *key,
                            struct buffer *scratch, struct error *error)
{
    *key = slice_text(text);
    if (datum_parse(type, key, scratch, error))
        return true;
    error->kind = ERROR_USAGE;
    return error_wrap(error, "--key");
}

/* With no more digits than it takes to read the same number back. */
static void format_real(enum datum_type type, const uint8_t *bytes, struct buffer *out)
{
    bool narrow = type == DATUM_FLOAT;
    union {
        int32_t bits;
        float real;
    } narrow_form = {bytes_load32(bytes)};
    union {
        int64_t bits;
        double real;
    } wide_form = {narrow ? 0 : bytes_load64(bytes)};
    double real = narrow ? narrow_form.real : wide_form.real;
    if (!isfinite(real)) {
        buffer_append(out, slice_text(isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity"));
        return;
    }
    char text[32];
    int digits = narrow ? FLT_DIG : DBL_DIG;
    do
        snprintf(text, sizeof text, "%.*g", digits++, real);
    while ((narrow ? strtof(text, NULL) : strtod(text, NULL)) != real);
    buffer_append(out, slice_text(text));
}

static void encode(enum datum_type type, struct slice bytes, struct buffer *out)
{
    size_t room = type == DATUM_HEX ? 2 * bytes.size + 1 : (bytes.size + 2) / 3 * 4 + 1;
    char *at = (char *)buffer_reserve(out, room);
    if (type == DATUM_HEX)
        sodium_bin2hex(at, room, bytes.data, bytes.size);
    else /* libsodium's is made for secrets, and takes several times as long */
        EVP_EncodeBlock((uint8_t *)at, bytes.data, (int)bytes.size);
    out->size += room - 1;
}

bool datum_check(enum datum_type type, struct slice bytes, struct error *error)
{
    size_t size = types[type].size;
    if (bytes.data == NULL || size == 0)
        return true;
    if (bytes.size != size)
        return error_set(error, ERROR_FAILED, "it has %zu bytes, and %s has %zu", bytes.size,
                         types[type].description, size);
    return type != DATUM_UUID || is_uuid(bytes) ||
           error_set(error, ERROR_FAILED, "it is not a UUID");
}

void datum_format(enum datum_type type, struct slice bytes, struct buffer *out)
{
    size_t size = types[type].size;
    if (type == DATUM_BYTES || type == DATUM_UUID)
        buffer_append(out, bytes);
    else if (datum_is_encoding(type))
        encode(type, bytes, out);
    else if (type >= DATUM_FLOAT)
        format_real(type, bytes.data, out);
    else
        json_put_integer(out, size == 2   ? bytes_load16(bytes.data)
                              : size == 4 ? bytes_load32(bytes.data)
                                          : bytes_load64(bytes.data));
}
