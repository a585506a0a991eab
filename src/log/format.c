#include "log/format.h"

#include "wire/kafka.h"

#include <inttypes.h>

#define WIRE_DESCRIPTIONS "log/format.def"
#include "wire/define.h"

#define OFFSET_DIGITS 20

const struct stored_kind format_log = {"mqLS", stored_log_type};
const struct stored_kind format_index = {"mqIX", stored_index_type};
const struct stored_kind format_producers = {"mqPR", stored_producers_type};
const struct stored_kind format_journal = {"mqJB", journal_block_type};

struct path format_segment_path(const char *directory, int64_t base_offset, const char *suffix)
{
    return path_format("%s/%0*" PRId64 "%s", directory, OFFSET_DIGITS, base_offset, suffix);
}

bool format_parse_segment_name(const char *name, const char *suffix, int64_t *base_offset)
{
    return strlen(name) > OFFSET_DIGITS && strcmp(name + OFFSET_DIGITS, suffix) == 0 &&
           name[0] != '-' && slice_to_int64(slice_make(name, OFFSET_DIGITS), base_offset);
}

bool format_parse_log_name(const char *name, struct slice *topic, int32_t *partition)
{
    const char *dash = strrchr(name, '-');
    int64_t number;
    if (dash == NULL || !slice_to_int64(slice_text(dash + 1), &number) || number > INT32_MAX ||
        (dash[1] == '0' && dash[2] != '\0'))
        return false;
    *topic = slice_make(name, (size_t)(dash - name));
    *partition = (int32_t)number;
    struct error ignored;
    return kafka_topic_name_check(*topic, &ignored);
}
