#include "wire/stored.h"

#include "base/file.h"
#include "record/checksum.h"

#define CHECKED_FROM 8
#define FILE_MAX_BYTES GIB

void stored_encode(const struct stored_kind *kind, const void *value, struct buffer *out)
{
    size_t start = out->size;
    buffer_extend(out, STORED_HEADER_BYTES);
    wire_encode_flat(kind->type(), value, STORED_FORMAT, out);

    uint8_t *header = out->data + start;
    size_t size = out->size - start;
    memcpy(header, kind->magic, 4);
    bytes_store32(header + 8, (int32_t)(size - STORED_HEADER_BYTES));
    bytes_store16(header + 12, STORED_VERSION);
    bytes_store32(header + 4,
                  (int32_t)checksum_of(slice_make(header + CHECKED_FROM, size - CHECKED_FROM)));
}

size_t stored_claimed_size(const struct stored_kind *kind, struct slice bytes)
{
    if (bytes.size < STORED_HEADER_BYTES || memcmp(bytes.data, kind->magic, 4) != 0)
        return 0;
    size_t size = (uint32_t)bytes_load32(bytes.data + 8);
    return size <= FILE_MAX_BYTES ? size + STORED_HEADER_BYTES : 0;
}

/* Finds the record that starts `bytes`, if it is whole and this release can read it. */
static bool find_record(const struct stored_kind *kind, struct slice bytes, struct slice *record,
                        struct error *error)
{
    size_t size = stored_claimed_size(kind, bytes);
    if (size == 0 || size > bytes.size)
        return error_set(error, ERROR_DATA, "it is cut short or is not mq's");
    *record = slice_make(bytes.data, size);
    if (checksum_of(slice_after(*record, CHECKED_FROM)) != (uint32_t)bytes_load32(bytes.data + 4))
        return error_set(error, ERROR_DATA, "it does not match its checksum");
    int16_t version = bytes_load16(bytes.data + 12);
    return version <= STORED_VERSION ||
           error_set(error, ERROR_FAILED,
                     "it is in format version %d, and this mq knows up to %d; use a newer mq",
                     version, STORED_VERSION);
}

bool stored_decode(const struct stored_kind *kind, struct slice *rest, void *value,
                   struct arena *arena, struct error *error)
{
    struct slice record;
    if (!find_record(kind, *rest, &record, error))
        return false;
    int16_t version = bytes_load16(record.data + 12);
    struct cursor body = cursor_over(slice_after(record, STORED_HEADER_BYTES));
    if (!wire_decode(kind->type(), value, (struct wire_format){version, true}, &body, arena,
                     error) ||
        !cursor_finished(&body))
        return error_set(error, ERROR_DATA, "it is malformed");
    *rest = slice_after(*rest, record.size);
    return true;
}

bool stored_undo_flip(uint8_t *record, size_t size)
{
    return checksum_undo_flip(record + CHECKED_FROM, size - CHECKED_FROM,
                              (uint32_t)bytes_load32(record + 4));
}

bool stored_load(const struct stored_kind *kind, const char *path, void *value, struct arena *arena,
                 struct error *error)
{
    struct buffer contents = {0};
    bool loaded = file_read(path, FILE_MAX_BYTES, &contents, error);
    struct slice rest = arena_copy(arena, buffer_slice(&contents));
    buffer_free(&contents);
    return loaded && (stored_decode(kind, &rest, value, arena, error) ||
                      error_wrap(error, "cannot use %s", path));
}

bool stored_refuse_newer(const char *path, struct error *error)
{
    struct buffer contents = {0};
    struct stored_kind kind = {0};
    bool newer = false;
    if (file_read(path, FILE_MAX_BYTES, &contents, error) && contents.size >= STORED_HEADER_BYTES) {
        memcpy(kind.magic, contents.data, 4);
        struct slice rest = buffer_slice(&contents);
        for (struct slice record; find_record(&kind, rest, &record, error);)
            rest = slice_after(rest, record.size);
        newer = error->kind == ERROR_FAILED;
    }
    buffer_free(&contents);
    return !newer || error_wrap(error, "cannot use %s", path);
}
