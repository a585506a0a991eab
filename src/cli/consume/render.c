#include "cli/consume/render.h"

#include "base/text.h"
#include "cli/escapes.h"
#include "cli/json.h"

/* A larger field is printed piece by piece, so that memory stays small. A
 * multiple of three, for base64. */
#define PIECE_BYTES (192 * KIB)

#define PUT(out, literal) buffer_append(out, slice_make(literal, sizeof(literal) - 1))

enum encoding { RAW, FOR_TERMINAL, FOR_JSON, AS_HEX, AS_BASE64 };

static struct buffer *last_text(struct render *render)
{
    return &(render->steps.count > 0 ? &ARRAY_LAST(render->steps) : ARRAY_PUSH(render->steps))
                ->text;
}

void render_add_text(struct render *render, struct slice text)
{
    buffer_append(last_text(render), text);
}

bool render_add_format(struct render *render, const char *format, struct error *error)
{
    for (const char *at = format; *at;) {
        size_t size = strcspn(at, "%");
        if (size > 0)
            escapes_expand(last_text(render), slice_make(at, size));
        else if (at[1] == '%')
            render_add_text(render, slice_text("%"));
        else if (at[1] && strchr("sSRkKtpoTh", at[1]))
            ARRAY_PUSH(render->steps)->token = at[1];
        else
            return error_set(error, ERROR_USAGE,
                             "'%.2s' is not one of %%s %%S %%R %%k %%K %%t %%p %%o %%T %%h %%%%",
                             at);
        at += size > 0 ? size : 2;
    }
    return true;
}

int render_bare_delimiter(const struct render *render)
{
    const struct render_step *step = render->steps.items;
    bool bare = !render->json && render->steps.count == 1 && step->token == 's' &&
                step->text.size == 1 && render->value_type == DATUM_BYTES &&
                render->key_type == DATUM_BYTES && !render->output->terminal;
    return bare ? step->text.data[0] : -1;
}

void render_free(struct render *render)
{
    ARRAY_EACH (step, render->steps)
        buffer_free(&step->text);
    ARRAY_FREE(render->steps);
    buffer_free(&render->json_prefix);
    buffer_free(&render->scratch);
}

/* Text is cut between characters. */
static struct slice take_piece(struct slice *rest, enum encoding encoding)
{
    struct slice piece = slice_make(rest->data, MIN(rest->size, (size_t)PIECE_BYTES));
    bool text = encoding == FOR_TERMINAL || encoding == FOR_JSON;
    for (int i = 0; text && i < 3 && piece.size < rest->size; i++)
        piece.size -= (rest->data[piece.size] & 0xc0) == 0x80;
    *rest = slice_after(*rest, piece.size);
    return piece;
}

static void put_encoded(struct render *render, struct slice bytes, enum encoding encoding)
{
    struct buffer *out = &render->output->bytes;
    if (encoding == RAW && output_write_large(render->output, bytes))
        return;
    while (bytes.size > 0) {
        struct slice piece = take_piece(&bytes, encoding);
        if (encoding == RAW)
            buffer_append(out, piece);
        else if (encoding == FOR_TERMINAL)
            text_escape(out, piece);
        else if (encoding == FOR_JSON)
            json_put_characters(out, piece);
        else
            datum_format(encoding == AS_HEX ? DATUM_HEX : DATUM_BASE64, piece, out);
        if (bytes.size > 0)
            output_spill(render->output);
    }
}

/* The bytes are known to be of the type. */
static void put_text(struct render *render, enum datum_type type, struct slice bytes)
{
    if (type == DATUM_BYTES)
        put_encoded(render, bytes, render->output->terminal ? FOR_TERMINAL : RAW);
    else if (datum_is_encoding(type))
        put_encoded(render, bytes, type == DATUM_HEX ? AS_HEX : AS_BASE64);
    else if (bytes.data)
        datum_format(type, bytes, &render->output->bytes);
}

static inline void put_headers(struct render *render, const struct record *record,
                               void (*put)(struct render *render, struct record_header header))
{
    struct cursor headers = cursor_over(record->headers);
    struct record_header header;
    for (int32_t i = 0; i < record->header_count && record_header_next(&headers, &header); i++) {
        if (i > 0)
            PUT(&render->output->bytes, ",");
        put(render, header);
        output_spill(render->output);
    }
}

static void put_text_header(struct render *render, struct record_header header)
{
    put_text(render, DATUM_BYTES, header.name);
    PUT(&render->output->bytes, "=");
    put_text(render, DATUM_BYTES, header.value.data ? header.value : slice_text("NULL"));
}

static int64_t length_of(struct slice field)
{
    return field.data ? (int64_t)field.size : -1;
}

static void put_token(struct render *render, char token, const struct span *span,
                      const struct record *record)
{
    struct buffer *out = &render->output->bytes;
    switch (token) {
    case 's':
        put_text(render, render->value_type, record->value);
        break;
    case 'k':
        put_text(render, render->key_type, record->key);
        break;
    case 'S':
        json_put_integer(out, length_of(record->value));
        break;
    case 'K':
        json_put_integer(out, length_of(record->key));
        break;
    case 'R':
        buffer_put_int32(out, (int32_t)length_of(record->value));
        break;
    case 't':
        buffer_append(out, slice_text(span->topic));
        break;
    case 'p':
        json_put_integer(out, span->partition);
        break;
    case 'o':
        json_put_integer(out, record->offset);
        break;
    case 'T':
        json_put_integer(out, record->timestamp_ms);
        break;
    case 'h':
        put_headers(render, record, put_text_header);
        break;
    default:
        break;
    }
}

/* Whether a large field is UTF-8 that escapes make at most half as long again.
 * That keeps every line within what mq-produce --json holds in memory. */
static bool suits_a_string(struct render *render, struct slice bytes)
{
    size_t escaped_bytes = 0;
    for (struct slice rest = bytes; rest.size > 0; escaped_bytes += render->scratch.size) {
        render->scratch.size = 0;
        if (!json_put_characters(&render->scratch, take_piece(&rest, FOR_JSON)))
            return false;
    }
    return escaped_bytes <= bytes.size / 2 * 3;
}

static void put_json_bytes(struct render *render, struct slice bytes)
{
    struct buffer *out = &render->output->bytes;
    if (bytes.data == NULL) {
        PUT(out, "null");
    } else if (bytes.size > PIECE_BYTES && suits_a_string(render, bytes)) {
        PUT(out, "\"");
        put_encoded(render, bytes, FOR_JSON);
        PUT(out, "\"");
    } else if (bytes.size > PIECE_BYTES || !json_put_string(out, bytes)) {
        PUT(out, "{\"base64\":\"");
        put_encoded(render, bytes, AS_BASE64);
        PUT(out, "\"}");
    }
}

static void put_json_datum(struct render *render, enum datum_type type, struct slice bytes)
{
    struct buffer *out = &render->output->bytes;
    if (type == DATUM_BYTES || bytes.data == NULL) {
        put_json_bytes(render, bytes);
    } else if (datum_is_number(type)) {
        render->scratch.size = 0;
        datum_format(type, bytes, &render->scratch);
        struct slice text = buffer_slice(&render->scratch);
        if (text.data[text.size - 1] > '9') /* JSON has no NaN and no Infinity */
            json_put_string(out, text);
        else
            buffer_append(out, text);
    } else {
        PUT(out, "\"");
        put_text(render, type, bytes);
        PUT(out, "\"");
    }
}

static void put_json_header(struct render *render, struct record_header header)
{
    struct buffer *out = &render->output->bytes;
    PUT(out, "{\"name\":");
    put_json_bytes(render, header.name);
    PUT(out, ",\"value\":");
    put_json_bytes(render, header.value);
    PUT(out, "}");
}

static void put_json(struct render *render, const struct span *span, const struct record *record)
{
    struct buffer *out = &render->output->bytes;
    if (span->topic != render->json_span.topic || span->partition != render->json_span.partition) {
        render->json_span = *span;
        render->json_prefix.size = 0;
        buffer_printf(&render->json_prefix,
                      "{\"topic\":\"%s\",\"partition\":%d,\"offset\":", span->topic,
                      span->partition);
    }
    buffer_append(out, buffer_slice(&render->json_prefix));
    json_put_integer(out, record->offset);
    PUT(out, ",\"timestamp\":");
    json_put_integer(out, record->timestamp_ms);
    PUT(out, ",\"key\":");
    put_json_datum(render, render->key_type, record->key);
    PUT(out, ",\"value\":");
    put_json_datum(render, render->value_type, record->value);
    PUT(out, ",\"headers\":[");
    put_headers(render, record, put_json_header);
    PUT(out, "]}\n");
}

bool render_record(struct render *render, const struct span *span, const struct record *record,
                   struct error *error)
{
    if (render->key_type != DATUM_BYTES && !datum_check(render->key_type, record->key, error))
        return error_wrap(error, "the key");
    if (render->value_type != DATUM_BYTES && !datum_check(render->value_type, record->value, error))
        return error_wrap(error, "the value");
    if (render->json)
        put_json(render, span, record);
    ARRAY_EACH (step, render->steps) {
        put_token(render, step->token, span, record);
        if (step->text.size == 1)
            buffer_put_byte(&render->output->bytes, step->text.data[0]);
        else
            buffer_append(&render->output->bytes, buffer_slice(&step->text));
    }
    output_spill(render->output);
    return true;
}
