/* The files and quoted globs that a shipper was given, as absolute paths. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "cli/command.h"

struct scope_operand {
    const char *given;
    const char *path;    /* NULL for a glob */
    const char *pattern; /* for glob(3), in either case */
};

/* Zeroed is empty. */
struct scope {
    struct arena arena;
    ARRAY(struct scope_operand) operands;
    struct table paths; /* of the operands that are no globs */
    bool has_globs;
};

bool scope_start(struct scope *scope, struct operands files, struct error *error);
void scope_free(struct scope *scope);

/* The index of an operand that names the path, whether or not such a file exists; or -1. */
int32_t scope_find(const struct scope *scope, const char *path);

/* The directory of an absolute path or pattern. */
const char *scope_parent(const char *path, struct arena *arena);
