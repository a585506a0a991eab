#include "cli/ship/survey.h"

#include "cli/produce/rotation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

/* The tables' values are origins. */
struct surveyor {
    struct survey *survey;
    const struct scope *scope;
    struct loop *loop;
    struct table directories;
    struct table logs;    /* the named files that exist, and the origins of trails */
    struct table targets; /* where named links lead */
    struct table paths;   /* of trails */
    struct table inodes;  /* the same */
};

static const char *keep(struct survey *survey, const char *text)
{
    return (const char *)arena_copy(&survey->arena, slice_text(text)).data;
}

static void note(struct table *table, const char *path, const char *origin)
{
    table_put(table, slice_text(path), (void *)origin);
}

static void add_directory(struct surveyor *surveyor, const char *path)
{
    if (table_get(&surveyor->directories, slice_text(path)))
        return;
    path = keep(surveyor->survey, path);
    note(&surveyor->directories, path, path);
    *ARRAY_PUSH(surveyor->survey->directories) = path;
}

/* A link stands for its target, which is rotated where it lies. */
static void add_log(struct surveyor *surveyor, const char *path)
{
    struct survey *survey = surveyor->survey;
    char target[PATH_MAX];
    path = keep(survey, path);
    note(&surveyor->logs, path, path);
    if (readlink(path, target, sizeof target) < 0 || realpath(path, target) == NULL ||
        scope_find(surveyor->scope, target) >= 0)
        return;
    note(&surveyor->targets, keep(survey, target), path);
    add_directory(surveyor, scope_parent(target, &survey->arena));
}

static void expand(struct surveyor *surveyor, const char *pattern,
                   void (*take)(struct surveyor *surveyor, const char *path))
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        take(surveyor, found.gl_pathv[i]);
    globfree(&found);
}

static void note_trail(struct surveyor *surveyor, const struct trail *trail)
{
    const char *origin = keep(surveyor->survey, trail_text(trail->origin));
    table_put(&surveyor->inodes, SLICE_OF(trail->inode), (void *)origin);
    if (trail->role == TRAIL_GONE)
        return;
    note(&surveyor->logs, origin, origin);
    note(&surveyor->paths, trail_text(trail->path), origin);
    add_directory(surveyor, scope_parent(trail_text(trail->path), &surveyor->survey->arena));
}

static const char *find_log(const struct surveyor *surveyor, struct slice path)
{
    const char *origin = table_get(&surveyor->targets, path);
    return origin ? origin : table_get(&surveyor->logs, path);
}

/* A file that a glob names is a log of its own, unless the log that it seems to come from is known.
 */
static const char *rotated_from(struct surveyor *surveyor, const struct sighting *file,
                                struct slice *label)
{
    struct rotation readings[ROTATION_READINGS_MAX];
    int count = rotation_read(file->path, &surveyor->survey->arena, readings);
    for (int known = 1; known >= file->named; known--) {
        for (int i = 0; i < count; i++) {
            const char *stem = readings[i].stem;
            const char *origin = known ? find_log(surveyor, slice_text(stem))
                                 : scope_find(surveyor->scope, stem) >= 0 ? stem
                                                                          : NULL;
            *label = readings[i].label;
            if (origin && !(readings[i].doubtful && file->named))
                return origin;
        }
    }
    return NULL;
}

static const char *strayed_from(const struct surveyor *surveyor, const char *path, int64_t inode)
{
    const char *origin = table_get(&surveyor->inodes, SLICE_OF(inode));
    origin = origin ? origin : table_get(&surveyor->paths, slice_text(path));
    for (const char *at = strrchr(path, '/'); !origin && (at = strpbrk(at + 1, "._-~"));)
        origin = find_log(surveyor, slice_make(path, (size_t)(at - path)));
    return origin;
}

/* Logs that have dates or numbers in their own names are shipped in that order too. */
static void add(struct survey *survey, const struct scope *scope, struct sighting *file)
{
    struct rotation readings[ROTATION_READINGS_MAX];
    file->operand = scope_find(scope, file->origin);
    file->stem = file->origin;
    if (rotation_read(file->origin, &survey->arena, readings) > 0) {
        file->stem = readings[0].stem;
        file->label = readings[0].label;
    }
    *ARRAY_PUSH(survey->files) = *file;
}

static void consider(struct surveyor *surveyor, const char *path, const struct dirent *entry)
{
    struct survey *survey = surveyor->survey;
    const char *link = table_get(&surveyor->targets, slice_text(path));
    struct sighting file = {
        .path = path,
        .named = link || scope_find(surveyor->scope, path) >= 0,
        .content = {.loop = surveyor->loop, .fd = -1, .packed = packing_of(path)}};
    file.origin = link ? NULL : rotated_from(surveyor, &file, &file.label);
    file.kind = file.origin ? SIGHTING_ROTATED : file.named ? SIGHTING_LIVE : SIGHTING_STRAY;
    if (file.kind != SIGHTING_ROTATED) {
        file.label = SLICE_NULL;
        file.origin = link         ? link
                      : file.named ? path
                                   : strayed_from(surveyor, path, (int64_t)entry->d_ino);
    }
    if (file.origin == NULL || entry->d_type == DT_LNK)
        return;
    if (!content_stamp(-1, path, &file.stamp))
        survey->unsteady |= errno == ENOENT;
    else if (file.stamp.regular)
        add(survey, surveyor->scope, &file);
}

static bool list_directory(struct surveyor *surveyor, const char *path, struct error *error)
{
    DIR *directory = opendir(path);
    if (directory == NULL)
        return errno == ENOENT || errno == ENOTDIR || error_system(error, "cannot read %s", path);
    for (struct dirent *entry; (errno = 0, entry = readdir(directory));) {
        struct slice full =
            arena_printf(&surveyor->survey->arena, "%s/%s", path[1] ? path : "", entry->d_name);
        if (entry->d_type != DT_DIR)
            consider(surveyor, (const char *)full.data, entry);
    }
    bool listed = errno == 0 || errno == ENOENT || error_system(error, "cannot read %s", path);
    closedir(directory);
    return listed;
}

static int compare_files(const void *left, const void *right)
{
    const struct sighting *a = left;
    const struct sighting *b = right;
    int order = a->operand - b->operand;
    order = order ? order : strverscmp(a->stem, b->stem);
    order = order ? order
                  : (a->kind != SIGHTING_STRAY && !a->nameless) -
                        (b->kind != SIGHTING_STRAY && !b->nameless);
    order = order ? order : rotation_compare(a->label, b->label);
    order = order ? order : (int)a->kind - (int)b->kind;
    return order ? order : strverscmp(a->path, b->path);
}

/* Of a file with several names, one counts. */
static void drop_second_names(struct survey *survey)
{
    struct table chosen = {0};
    ARRAY_EACH (file, survey->files) {
        struct slice key = slice_make(&file->stamp, 2 * sizeof(int64_t));
        struct sighting *rival = table_get(&chosen, key);
        if (rival && rival->kind >= file->kind) {
            file->path = NULL;
            continue;
        }
        if (rival)
            rival->path = NULL;
        table_put(&chosen, key, file);
    }
    table_free(&chosen);
    int32_t kept = 0;
    ARRAY_EACH (file, survey->files)
        if (file->path)
            survey->files.items[kept++] = *file;
    survey->files.count = kept;
}

void survey_sort(struct survey *survey)
{
    drop_second_names(survey);
    if (survey->files.count > 1)
        qsort(survey->files.items, (size_t)survey->files.count, sizeof *survey->files.items,
              compare_files);
}

bool survey_take(struct survey *survey, const struct scope *scope, const struct tracks *tracks,
                 struct loop *loop, struct error *error)
{
    struct surveyor surveyor = {survey, scope, .loop = loop};
    ARRAY_EACH (operand, scope->operands) {
        expand(&surveyor, scope_parent(operand->pattern, &survey->arena), add_directory);
        expand(&surveyor, operand->pattern, add_log);
    }
    ARRAY_EACH (track, tracks->list)
        if (!(*track)->dormant && !(*track)->dropped)
            note_trail(&surveyor, &(*track)->trail);
    bool listed = true;
    ARRAY_EACH (directory, survey->directories)
        listed = listed && list_directory(&surveyor, *directory, error);
    table_free(&surveyor.directories);
    table_free(&surveyor.logs);
    table_free(&surveyor.targets);
    table_free(&surveyor.paths);
    table_free(&surveyor.inodes);
    survey_sort(survey);
    return listed;
}

void survey_add_held(struct survey *survey, const struct scope *scope, const char *origin,
                     const char *path, const struct content *content)
{
    struct sighting file = {
        .path = keep(survey, path),
        .origin = keep(survey, origin),
        .kind = SIGHTING_ROTATED,
        .nameless = true,
        .content = {.loop = content->loop, .fd = -1, .packed = content->packed}};
    if (!content_stamp(content->fd, NULL, &file.stamp))
        return;
    ARRAY_EACH (listed, survey->files)
        if (listed->stamp.inode == file.stamp.inode && listed->stamp.device == file.stamp.device)
            return;
    /* Opened anew, it has an offset of its own. */
    struct slice held = arena_printf(&survey->arena, "/proc/self/fd/%d", content->fd);
    file.content.fd = open((const char *)held.data, O_RDONLY | O_CLOEXEC);
    if (file.content.fd >= 0)
        add(survey, scope, &file);
}

struct content *survey_open(struct survey *survey, struct sighting *file)
{
    struct content *content = &file->content;
    if (content->fd < 0 && file->open_error == 0) {
        struct content_stamp opened;
        content->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (content->fd < 0 || !content_stamp(content->fd, NULL, &opened))
            file->open_error = errno;
        else if (!content_same_file(&opened, &file->stamp))
            file->open_error = ENOENT;
        survey->unsteady |= file->open_error == ENOENT;
    }
    return file->open_error == 0 ? content : NULL;
}

bool survey_agrees(const struct survey *first, const struct survey *second)
{
    int32_t count = 0;
    ARRAY_EACH (file, first->files) {
        if (file->nameless)
            continue;
        if (count == second->files.count)
            return false;
        const struct sighting *again = &second->files.items[count++];
        if (strcmp(file->path, again->path) != 0 || !content_same_file(&file->stamp, &again->stamp))
            return false;
    }
    return count == second->files.count && !first->unsteady && !second->unsteady;
}

void survey_free(struct survey *survey)
{
    ARRAY_EACH (file, survey->files) {
        content_close(&file->content);
        buffer_free(&file->head);
    }
    ARRAY_FREE(survey->files);
    ARRAY_FREE(survey->directories);
    arena_free(&survey->arena);
}
