#include "cli/consume/trace.h"

#include "base/disk.h"
#include "cli/consume/outfile.h"
#include "cli/produce/content.h"
#include "cli/produce/rotation.h"

#include <stdlib.h>
#include <unistd.h>

/* A rotation under way can hide a file from one look at the directory. */
#define SEARCHES_MAX 10

struct candidate {
    struct path path;
    struct stat status;
    bool original; /* it has the inode */
    const struct packing *packed;
    bool current; /* it has the name */
    struct buffer head;
    struct buffer around; /* the print, and what follows it */
};

struct search {
    struct trace *trace;
    struct path directory;
    const char *name;
    struct path own; /* the two, joined as every candidate's path is */
    bool certain;
    struct path unreadable;
    bool spoiled; /* the file is there, but goes on with something else */
};

static bool read_candidate(const struct trace *trace, struct candidate *candidate)
{
    size_t size = (size_t)trace->size_bytes;
    size_t print_bytes = (size_t)MIN(trace->target.length, INTENT_PRINT_BYTES);
    struct content content = {.loop = trace->loop,
                              .fd = disk_open(candidate->path.text, DISK_READ),
                              .packed = candidate->packed};
    if (content.fd < 0)
        return false;
    content_read(&content, 0, size, &candidate->head);
    content_read(&content, trace->target.length - (int64_t)print_bytes, print_bytes + size,
                 &candidate->around);
    bool sound = !content.failed;
    content_close(&content);
    return sound;
}

/* What the append has left in the file, or the null slice if that shows no sign of it.
 * `proven` tells that it is the right file, whatever those bytes are. */
static struct slice find_remains(const struct intent_target *target,
                                 const struct candidate *candidate, bool *proven)
{
    struct slice around = buffer_slice(&candidate->around);
    size_t print_bytes = (size_t)MIN(target->length, INTENT_PRINT_BYTES);
    int64_t changed_ns = outfile_changed_ns(&candidate->status);
    if (target->length > 0) {
        *proven = around.size >= print_bytes &&
                  intent_sum(slice_make(around.data, print_bytes)) == target->print;
        if (*proven)
            return slice_after(around, print_bytes);
    } else {
        *proven = candidate->original && (around.size > 0 || changed_ns == target->since_ns);
        if (*proven || (around.size == 0 && !candidate->original && !candidate->current))
            return around;
    }
    /* It was empty, or was truncated at the last moment. */
    bool written = candidate->head.size > 0 && changed_ns > target->since_ns;
    return written ? buffer_slice(&candidate->head) : SLICE_NULL;
}

static bool weigh(struct search *search, const struct candidate *candidate, struct error *error)
{
    struct trace *trace = search->trace;
    bool proven;
    bool fits = false;
    struct slice remains = find_remains(&trace->target, candidate, &proven);
    if (remains.data && !trace->judge(trace->owner, remains, &fits, error))
        return false;
    search->certain = proven && candidate->original;
    search->spoiled |= proven && !fits;
    if (fits && (search->certain || (int64_t)remains.size > trace->written_bytes)) {
        trace->site = candidate->path;
        trace->inode = candidate->status.st_ino;
        trace->packed = candidate->packed != NULL;
        trace->written_bytes = (int64_t)remains.size;
    }
    return true;
}

static bool is_akin(const char *path, const char *own)
{
    struct arena arena = {0};
    struct rotation readings[ROTATION_READINGS_MAX];
    bool akin = strcmp(path, own) == 0;
    for (int i = rotation_read(path, &arena, readings); i > 0; i--)
        akin |= strcmp(readings[i - 1].stem, own) == 0;
    arena_free(&arena);
    return akin;
}

static bool examine(struct search *search, const char *name, bool originals, struct error *error)
{
    const struct intent_target *target = &search->trace->target;
    struct candidate candidate = {.path = path_format("%s/%s", search->directory.text, name),
                                  .current = strcmp(name, search->name) == 0};
    if (stat(candidate.path.text, &candidate.status) != 0 || !S_ISREG(candidate.status.st_mode))
        return true;
    candidate.packed = candidate.current ? NULL : packing_of(name);
    candidate.original = candidate.status.st_ino == target->inode && !candidate.packed;
    bool akin = is_akin(candidate.path.text, search->own.text) &&
                outfile_changed_ns(&candidate.status) >= target->since_ns;
    if (candidate.original != originals || !(candidate.original || akin))
        return true;
    bool sound = true;
    if (read_candidate(search->trace, &candidate))
        sound = weigh(search, &candidate, error);
    else if (access(candidate.path.text, F_OK) == 0)
        search->unreadable = candidate.path;
    buffer_free(&candidate.head);
    buffer_free(&candidate.around);
    return sound;
}

/* The file itself has the last word, if it is whole. Else the copy that has the most does. */
static bool search_once(struct search *search, struct error *error)
{
    struct file_names list;
    bool sound = file_list(search->directory.text, &list, error);
    search->trace->written_bytes = -1;
    search->spoiled = false;
    search->unreadable.text[0] = '\0';
    for (int pass = 0; pass < 2; pass++)
        ARRAY_EACH (name, list.names)
            sound = sound && (search->certain || examine(search, *name, pass == 0, error));
    file_names_free(&list);
    return sound;
}

static int64_t directory_changed_ns(const struct search *search)
{
    struct stat status = {0};
    stat(search->directory.text, &status);
    return outfile_changed_ns(&status);
}

static bool conclude(const struct search *search, struct error *error)
{
    const struct trace *trace = search->trace;
    if (trace->written_bytes == trace->size_bytes)
        return true;
    if (search->spoiled)
        return error_set(error, ERROR_DATA, "something else has been written in its place");
    if (search->unreadable.text[0])
        return error_set(error, ERROR_DATA, "%s cannot be read", search->unreadable.text);
    return trace->written_bytes >= 0 ||
           error_set(error, ERROR_DATA, "neither that file nor a copy of it is in %s",
                     search->directory.text);
}

bool trace_find(struct trace *trace, struct error *error)
{
    char *resolved = realpath(trace->path, NULL);
    if (resolved == NULL)
        return error_system(error, "cannot find %s", trace->path);
    struct search search = {
        .trace = trace, .directory = path_parent(resolved), .name = strrchr(resolved, '/') + 1};
    search.own = path_format("%s/%s", search.directory.text, search.name);
    bool sound = true;
    bool steady = false;
    for (int i = 0; sound && !steady && !search.certain && i < SEARCHES_MAX; i++) {
        int64_t before_ns = directory_changed_ns(&search);
        sound = search_once(&search, error);
        steady = directory_changed_ns(&search) == before_ns;
    }
    free(resolved);
    return sound && conclude(&search, error);
}
