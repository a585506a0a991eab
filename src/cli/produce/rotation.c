#include "cli/produce/rotation.h"

#include "base/memory.h"
#include "cli/produce/packing.h"

#include <ctype.h>

/* Fewer digits count generations, and then the higher number is the older. */
#define DATE_MIN_DIGITS 6

static bool is_date(struct slice label)
{
    int digits = 0;
    for (size_t i = 0; i < label.size; i++)
        digits += isdigit(label.data[i]) != 0;
    return digits >= DATE_MIN_DIGITS;
}

/* Adds the readings whose label ends at `end` and is followed by `extension`. */
static int read_labels(const char *path, const char *end, struct slice extension,
                       struct arena *arena, struct rotation *readings, int count)
{
    const char *at = end;
    while (at[-1] != '/' && strchr("0123456789._-:TZ", at[-1]))
        at--;
    for (; at + 1 < end && count < ROTATION_READINGS_MAX - 1; at++) {
        struct slice label = slice_make(at, (size_t)(end - at));
        bool separated = *at == '.' || ((*at == '-' || *at == '_') && is_date(label));
        if (separated && at[-1] != '/' && isdigit((unsigned char)at[1]))
            readings[count++] =
                (struct rotation){(const char *)arena_printf(arena, "%.*s%.*s", (int)(at - path),
                                                             path, SLICE_PRINT(extension))
                                      .data,
                                  label, extension.size > 0 && !is_date(label)};
    }
    return count;
}

int rotation_read(const char *path, struct arena *arena,
                  struct rotation readings[ROTATION_READINGS_MAX])
{
    const char *name = strrchr(path, '/') + 1;
    const struct packing *packed = packing_of(name);
    const char *end = name + strlen(name) - (packed ? strlen(packed->ending) : 0);
    int count = read_labels(path, end, SLICE_NULL, arena, readings, 0);
    const char *dot = memrchr(name, '.', (size_t)(end - name));
    if (count == 0 && dot)
        count = read_labels(path, dot, slice_make(dot, (size_t)(end - dot)), arena, readings, 0);
    if (packed)
        readings[count++] = (struct rotation){
            .stem = (const char *)arena_copy(arena, slice_make(path, (size_t)(end - path))).data,
            .label = slice_text("")};
    return count;
}

int rotation_compare(struct slice a, struct slice b)
{
    int a_rank = a.data == NULL ? 2 : !is_date(a);
    int b_rank = b.data == NULL ? 2 : !is_date(b);
    if (a_rank != b_rank || a_rank == 2)
        return a_rank - b_rank;
    char *a_text = slice_to_string(a);
    char *b_text = slice_to_string(b);
    int order = a_rank == 0 ? strverscmp(a_text, b_text) : strverscmp(b_text, a_text);
    memory_free(a_text);
    memory_free(b_text);
    return order;
}

bool rotation_skips(struct slice older, struct slice newer)
{
    int64_t numbers[2];
    return older.size > 0 && newer.size > 0 && !is_date(older) && !is_date(newer) &&
           slice_to_int64(slice_after(older, 1), &numbers[0]) &&
           slice_to_int64(slice_after(newer, 1), &numbers[1]) && numbers[0] - numbers[1] > 1;
}
