#include "log/format.h"

#include "log/plausible.h"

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

struct path format_segment_file(const char *directory, const struct segment_facts *facts,
                                const char *suffix)
{
    if (facts->generation == 0)
        return format_segment_path(directory, facts->base_offset, suffix);
    return format_segment_path(directory, facts->base_offset,
                               path_format(".%" PRId64 "%s", facts->generation, suffix).text);
}

int64_t format_generation_of(const char *name)
{
    const char *digits = name + OFFSET_DIGITS + 1;
    int64_t generation;
    return slice_to_int64(slice_make(digits, strspn(digits, "0123456789")), &generation)
               ? generation
               : 0;
}

bool format_parse_segment_name(const char *name, const char *suffix, int64_t *base_offset)
{
    struct segment_facts facts;
    if (strlen(name) <= OFFSET_DIGITS ||
        !slice_to_int64(slice_make(name, OFFSET_DIGITS), &facts.base_offset))
        return false;
    facts.generation = format_generation_of(name);
    if (!plausible_name(&facts) ||
        strcmp(format_segment_file("", &facts, suffix).text + 1, name) != 0)
        return false;
    *base_offset = facts.base_offset;
    return true;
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
