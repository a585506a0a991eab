#include "cli/produce/splitter.h"

#include "cli/block.h"

/* Whether a line starts a record is judged by this much of it. */
#define JUDGED_BYTES (64 * KIB)

enum verdict { STARTS_RECORD, CONTINUES, UNDECIDED };

struct buffer *splitter_buffer(struct splitter *splitter)
{
    buffer_reserve(&splitter->bytes, 0);
    buffer_discard(&splitter->bytes, splitter->start);
    splitter->passed += (int64_t)splitter->start;
    splitter->searched -= splitter->start;
    splitter->start = 0;
    return &splitter->bytes;
}

static enum verdict judge_line(const struct splitter *splitter, size_t at)
{
    struct slice line = slice_after(buffer_slice(&splitter->bytes), at);
    if (line.size == 0 && splitter->ended)
        return STARTS_RECORD;
    line.size = MIN(line.size, (size_t)JUDGED_BYTES);
    const uint8_t *end = memchr(line.data, '\n', line.size);
    if (end == NULL && line.size < JUDGED_BYTES && !splitter->ended)
        return splitter->lull ? STARTS_RECORD : UNDECIDED;
    if (end)
        line.size = (size_t)(end - line.data) - (end > line.data && end[-1] == '\r');
    return pattern_matches(splitter->first_line, line) ? STARTS_RECORD : CONTINUES;
}

/* Moves `searched` on, and returns whether the record ends there. */
static bool find_end(struct splitter *splitter)
{
    struct slice all = buffer_slice(&splitter->bytes);
    struct slice delimiter = splitter->delimiter;
    while (delimiter.size > 0) {
        struct slice rest = slice_after(all, splitter->searched);
        const uint8_t *found = slice_find(rest, delimiter);
        if (found == NULL) { /* its first bytes may have come already */
            splitter->searched = all.size - MIN(rest.size, delimiter.size - 1);
            return false;
        }
        splitter->searched = (size_t)(found - all.data);
        enum verdict verdict =
            splitter->first_line ? judge_line(splitter, splitter->searched + 1) : STARTS_RECORD;
        if (verdict != CONTINUES)
            return verdict == STARTS_RECORD;
        splitter->searched++;
        splitter->inner_lines++;
    }
    splitter->searched = all.size;
    return false;
}

/* A bit for each of 64 bytes that is the delimiter. */
static inline uint64_t find_delimiters(const uint8_t *at, int8_t delimiter)
{
    return block_bits(block_load(at) == delimiter) |
           (uint64_t)block_bits(block_load(at + 16) == delimiter) << 16 |
           (uint64_t)block_bits(block_load(at + 32) == delimiter) << 32 |
           (uint64_t)block_bits(block_load(at + 48) == delimiter) << 48;
}

/* With memchr(), each search would have to wait for the result of the one before. */
size_t splitter_next_many(struct splitter *splitter, struct slice records[SPLITTER_MANY],
                          size_t longest)
{
    struct slice rest = slice_after(buffer_slice(&splitter->bytes), splitter->start);
    if (splitter->delimiter.size != 1 || splitter->first_line ||
        splitter->searched > splitter->start)
        return 0;
    int8_t delimiter = (int8_t)splitter->delimiter.data[0];
    size_t count = 0;
    size_t start = 0;
    for (size_t at = 0;
         at + 64 <= rest.size && at + 64 - start <= longest && count + 64 <= SPLITTER_MANY;
         at += 64) {
        for (uint64_t bits = find_delimiters(rest.data + at, delimiter); bits != 0;
             bits &= bits - 1) {
            size_t end = at + (size_t)__builtin_ctzll(bits);
            records[count++] = slice_make(rest.data + start, end - start);
            start = end + 1;
        }
    }
    splitter->start = splitter->searched = splitter->start + start;
    splitter->finished_count += (int64_t)count;
    return count;
}

enum splitter_result splitter_next(struct splitter *splitter, struct slice *piece)
{
    bool found = find_end(splitter);
    struct slice rest = slice_after(buffer_slice(&splitter->bytes), splitter->start);
    size_t known_bytes = splitter->searched - splitter->start;
    bool empty_whole = splitter->delimiter.size == 0 && splitter->finished_count == 0;
    splitter->earlier_inner = splitter->finished_inner;
    if (found || (splitter->ended && (rest.size > 0 || empty_whole))) {
        *piece = slice_make(rest.data, found ? known_bytes : rest.size);
        splitter->start += piece->size + (found ? splitter->delimiter.size : 0);
        splitter->searched = splitter->start;
        splitter->finished_count++;
        splitter->finished_inner = splitter->inner_lines;
        return SPLITTER_RECORD;
    }
    if (known_bytes <= splitter->max_bytes)
        return SPLITTER_NONE;
    *piece = slice_make(rest.data, splitter->max_bytes);
    splitter->start += piece->size;
    return SPLITTER_PART;
}

bool splitter_holds_lines(const struct splitter *splitter)
{
    return splitter->first_line && splitter->searched < splitter->bytes.size &&
           splitter->bytes.data[splitter->searched] == '\n';
}

size_t splitter_cut_off(struct splitter *splitter)
{
    struct slice rest = slice_after(buffer_slice(&splitter->bytes), splitter->start);
    const uint8_t *last = splitter->first_line ? memrchr(rest.data, '\n', rest.size) : NULL;
    size_t dropped = rest.size - (last ? (size_t)(last + 1 - rest.data) : 0);
    splitter->bytes.size -= dropped;
    splitter->searched = MIN(splitter->searched, splitter->bytes.size - (last != NULL));
    splitter->ended = last != NULL;
    return dropped;
}
