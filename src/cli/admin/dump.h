/* mq-log dump: a row for each batch, or each record, in stored data. */
#pragma once

#include "base/error.h"

struct dump_options {
    bool records;
    bool json;
};

/* `path` is a data directory, one partition's directory or one segment. It goes on
 * past damage, and then fails with ERROR_DATA. */
bool dump_path(const char *path, const struct dump_options *options, struct error *error);
