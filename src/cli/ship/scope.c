#include "cli/ship/scope.h"

#include "base/buffer.h"
#include "cli/produce/packing.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#define WILDCARDS "*?["

/* Leaves out the steps that go nowhere, so that a file has one spelling. */
static void append_path(struct buffer *out, const char *path, bool escaped)
{
    struct slice rest = slice_text(path);
    for (struct slice step; slice_split(&rest, '/', &step);) {
        if (step.size == 0 || slice_is(step, "."))
            continue;
        buffer_put_byte(out, '/');
        for (size_t i = 0; i < step.size; i++) {
            if (escaped && strchr(WILDCARDS "\\", step.data[i]))
                buffer_put_byte(out, '\\');
            buffer_put_byte(out, step.data[i]);
        }
    }
}

static const char *join(struct scope *scope, const char *here, bool here_escaped, const char *given,
                        bool given_escaped)
{
    struct buffer path = {0};
    append_path(&path, given[0] == '/' ? "" : here, here_escaped);
    append_path(&path, given, given_escaped);
    struct slice copy =
        arena_copy(&scope->arena, path.size > 0 ? buffer_slice(&path) : slice_text("/"));
    buffer_free(&path);
    return (const char *)copy.data;
}

bool scope_start(struct scope *scope, struct operands files, struct error *error)
{
    char here[PATH_MAX] = "";
    for (int32_t i = 0; i < files.count; i++) {
        const char *given = files.items[i];
        if (given[0] != '/' && getcwd(here, sizeof here) == NULL)
            return error_system(error, "cannot find %s", given);
        bool is_glob = strpbrk(given, WILDCARDS) && access(given, F_OK) != 0;
        scope->has_globs |= is_glob;
        *ARRAY_PUSH(scope->operands) =
            (struct scope_operand){given, is_glob ? NULL : join(scope, here, false, given, false),
                                   join(scope, here, true, given, !is_glob)};
    }
    ARRAY_EACH (operand, scope->operands)
        if (operand->path && table_get(&scope->paths, slice_text(operand->path)) == NULL)
            table_put(&scope->paths, slice_text(operand->path), operand);
    return true;
}

void scope_free(struct scope *scope)
{
    ARRAY_FREE(scope->operands);
    table_free(&scope->paths);
    arena_free(&scope->arena);
}

/* A glob that takes in rotated files does not mean those whose bytes are no lines. */
int32_t scope_find(const struct scope *scope, const char *path)
{
    const struct scope_operand *found = table_get(&scope->paths, slice_text(path));
    if (found == NULL && scope->has_globs && !packing_is_beyond_us(path))
        ARRAY_EACH (operand, scope->operands)
            if (!found && !operand->path &&
                fnmatch(operand->pattern, path, FNM_PATHNAME | FNM_PERIOD) == 0)
                found = operand;
    return found ? (int32_t)(found - scope->operands.items) : -1;
}

const char *scope_parent(const char *path, struct arena *arena)
{
    size_t size = (size_t)(strrchr(path, '/') - path);
    return (const char *)arena_copy(arena, slice_make(path, MAX(size, 1))).data;
}
