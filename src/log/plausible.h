/* Whether stored values could have been written by a broker. A checksum shows only that a record is
 * as somebody wrote it. One that fails here counts as damaged, so no later code has to doubt it. */
#pragma once

#include "log/journal.h"

bool plausible_name(const struct segment_facts *facts); /* its base offset and generation */
bool plausible_block(const struct journal_block *block);
bool plausible_record(const struct journal_record *record);
bool plausible_log(const struct stored_log *log);
