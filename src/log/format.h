/* The stored structures, and the names of their files. */
#pragma once

#include "base/file.h"
#include "wire/stored.h"

#define WIRE_DESCRIPTIONS "log/format.def"
#include "wire/declare.h"

extern const struct stored_kind format_log, format_index, format_producers, format_journal;

#define FORMAT_SEGMENT ".log"
#define FORMAT_INDEX ".idx"
#define FORMAT_PRODUCERS ".producers"

/* An appended segment's file of one of the three kinds, in its log's directory. */
struct path format_segment_path(const char *directory, int64_t base_offset, const char *suffix);

/* The same for any segment. One that compaction wrote is BASE.GENERATION.log. */
struct path format_segment_file(const char *directory, const struct segment_facts *facts,
                                const char *suffix);

/* Whether `name` is such a file. */
bool format_parse_segment_name(const char *name, const char *suffix, int64_t *base_offset);

/* The generation in a name that parses. */
int64_t format_generation_of(const char *name);

/* Whether `name` has the form TOPIC-PARTITION. */
bool format_parse_log_name(const char *name, struct slice *topic, int32_t *partition);
