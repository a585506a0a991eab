#include "cli/textfile.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>

#define READ_BYTES (64 * KIB)

/* The no-break space comes with text that is pasted from a page. */
static void normalize(struct buffer *contents)
{
    uint8_t *at = contents->data;
    size_t size = 0;
    size_t start = contents->size - text_unmarked(buffer_slice(contents)).size;
    for (size_t i = start; i < contents->size; i++) {
        uint8_t next = i + 1 < contents->size ? at[i + 1] : 0;
        bool no_break = at[i] == 0xc2 && next == 0xa0;
        at[size++] = no_break ? ' ' : at[i] == '\r' && next != '\n' ? '\n' : at[i];
        i += no_break;
    }
    contents->size = size;
}

bool textfile_read(FILE *file, const char *name, int64_t max_mib, struct buffer *contents,
                   struct error *error)
{
    for (size_t size = READ_BYTES; size == READ_BYTES;) {
        uint8_t *part = buffer_reserve(contents, READ_BYTES);
        size = fread(part, 1, READ_BYTES, file);
        contents->size += size;
        if (ferror(file))
            return error_system(error, "cannot read %s", name);
        if ((int64_t)contents->size > max_mib * MIB)
            return error_set(error, ERROR_USAGE, "%s is larger than the %" PRId64 "M allowed", name,
                             max_mib);
        if (memchr(part, '\0', size))
            return error_set(error, ERROR_USAGE,
                             "%s holds NUL bytes, as UTF-16 does; save it as UTF-8", name);
    }
    normalize(contents);
    return true;
}

bool textfile_load(const char *path, int64_t max_mib, struct buffer *contents, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return error_system(error, "cannot open %s", path);
    bool loaded = textfile_read(file, path, max_mib, contents, error);
    fclose(file);
    return loaded;
}
