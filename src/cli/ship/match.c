#include "cli/ship/match.h"

#include "base/clock.h"

#include <stdlib.h>

/* Content that agrees for so long is the same, wherever it lies. Less may be a mere banner. */
#define TELLING_BYTES (16 * TRAIL_WINDOW_BYTES)

typedef bool match_rule(struct survey *survey, const struct trail *trail, struct sighting *file);

static bool is_active(const struct track *track)
{
    return track->trail.role == TRAIL_LIVE || track->trail.role == TRAIL_ROTATED;
}

static bool is_free(const struct sighting *file)
{
    return file->track == NULL && file->original == NULL;
}

static void pair(struct track *track, struct sighting *file)
{
    track->home = file;
    file->track = track;
}

static bool agrees(struct survey *survey, const struct trail *trail, struct sighting *file,
                   int64_t limit)
{
    struct content *content = survey_open(survey, file);
    bool holds = content && trail_mark_holds(&trail->mark, content, limit);
    content_rest(&file->content);
    return holds;
}

static bool continues(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    return trail->mark.position > 0 && agrees(survey, trail, file, INT64_MAX);
}

static bool same_log(const struct trail *trail, const struct sighting *file)
{
    return slice_is(trail->origin, file->origin);
}

static bool stayed(struct survey *survey, const struct track *track, struct sighting *file)
{
    const struct trail *trail = &track->trail;
    if (track->dropped || trail->role == TRAIL_GONE || !trail_same_file(trail, &file->stamp))
        return false;
    bool at_rest = trail->role == TRAIL_COPY || trail->skipped || file->content.packed;
    if (at_rest && trail_unchanged(trail, &file->stamp))
        return true;
    /* With no time of birth, a new log that got a deleted one's inode would pass for that. */
    bool reborn = trail->born_ns == 0 && trail->role != TRAIL_LIVE && file->kind == SIGHTING_LIVE &&
                  trail->mark.position < TELLING_BYTES;
    return trail->role != TRAIL_COPY && !reborn && agrees(survey, trail, file, INT64_MAX);
}

static void match_inodes(struct survey *survey, const struct tracks *tracks)
{
    struct table files = {0};
    ARRAY_EACH (file, survey->files) { /* inodes recur on other devices; times of birth do not */
        table_put(&files, slice_make(&file->stamp.inode, 2 * sizeof(int64_t)), file);
    }
    ARRAY_EACH (each, tracks->list) {
        struct track *track = *each;
        int64_t key[] = {track->trail.inode, track->trail.born_ns};
        struct sighting *file = table_get(&files, SLICE_OF(key));
        track->home = NULL;
        if (file && is_free(file) && stayed(survey, track, file))
            pair(track, file);
    }
    table_free(&files);
}

static bool is_packed_twin(const struct sighting *plain, const struct sighting *packed)
{
    size_t length = strlen(plain->path);
    return !plain->nameless && !packed->nameless && packed->content.packed &&
           strncmp(plain->path, packed->path, length) == 0 &&
           strcmp(packed->path + length, packed->content.packed->ending) == 0;
}

/* A generation that happens to open as another does is no copy of it, and the times show that:
 * a copy is made after its original, of bytes that were written to that. */
static bool times_allow_copy(const struct sighting *copy, const struct sighting *original)
{
    const struct content_stamp *made = &copy->stamp;
    const struct content_stamp *from = &original->stamp;
    if (made->born_ns < from->born_ns)
        return false;
    if (is_packed_twin(original, copy) || is_packed_twin(copy, original))
        return true;
    /* Compressors give it all sorts of times, but they finish before they delete the original. */
    if (original->nameless && copy->content.packed &&
        MAX(made->born_ns, made->modified_ns) <= from->changed_ns)
        return true;
    return made->modified_ns >= from->born_ns &&
           (original->kind == SIGHTING_LIVE || from->modified_ns >= made->modified_ns);
}

static struct slice head_of(struct survey *survey, struct sighting *file)
{
    if (file->head.data == NULL && survey_open(survey, file)) {
        buffer_reserve(&file->head, TRAIL_WINDOW_BYTES);
        content_read(&file->content, 0, TRAIL_WINDOW_BYTES, &file->head);
        content_rest(&file->content);
    }
    return buffer_slice(&file->head);
}

static bool opens_alike(struct survey *survey, struct sighting *copy, struct sighting *original)
{
    struct slice head = head_of(survey, copy);
    struct slice other = head_of(survey, original);
    return head.size <= other.size && slice_equal(head, slice_make(other.data, head.size));
}

/* Whether the original agrees with a mark at that place in `source`. */
static bool agrees_up_to(struct survey *survey, struct sighting *source, int64_t size,
                         struct sighting *original, struct trail_mark *mark)
{
    *mark = trail_mark_at(&source->content, size);
    content_rest(&source->content);
    return agrees(survey, &(struct trail){.mark = *mark}, original, INT64_MAX);
}

bool match_is_contained(struct survey *survey, struct sighting *file, struct sighting *other)
{
    return opens_alike(survey, file, other) && file->open_error == 0 &&
           agrees_up_to(survey, file, content_measure(&file->content), other,
                        &(struct trail_mark){0});
}

/* Marks the copy's end, unless the compressor is still at work on it. */
static bool is_copy(struct survey *survey, struct sighting *copy, struct sighting *original)
{
    if (copy == original || original->original || !times_allow_copy(copy, original))
        return false;
    bool twins = is_packed_twin(original, copy);
    bool alike = opens_alike(survey, copy, original);
    if (copy->open_error || original->open_error) /* gzip gives out rights when it has finished */
        return twins && !original->open_error;
    if (!alike)
        return false;
    /* Unpacking a large log would hold up the lines of the next. */
    bool whole =
        copy->content.packed && !original->content.packed &&
        (twins || (original->nameless && copy->stamp.modified_ns == original->stamp.modified_ns)) &&
        content_claims_size(&copy->content, original->stamp.size);
    if (twins && !whole)
        return true;
    struct sighting *source = whole ? original : copy;
    int64_t size = whole ? original->stamp.size : content_measure(&copy->content);
    copy->remarked = agrees_up_to(survey, source, size, original, &copy->mark);
    return copy->remarked;
}

/* The generations of a log stand together, and a live file is the likeliest original. */
static void find_copies(struct survey *survey)
{
    struct sighting *end = survey->files.items + survey->files.count;
    ARRAY_EACH (file, survey->files) {
        if (file->track || file->kind != SIGHTING_ROTATED || file->nameless)
            continue;
        struct sighting *other = file + 1;
        while (other < end && strcmp(other->stem, file->stem) == 0)
            other++;
        while (!file->original && other > survey->files.items &&
               strcmp((--other)->stem, file->stem) == 0)
            if (strcmp(file->origin, other->origin) == 0 && is_copy(survey, file, other))
                file->original = other;
    }
}

/* An archive under a name of its own is no log that anyone writes to. Unless a trail leads to it,
 * it may be a copy of any log that is being shipped. */
static bool is_loose_archive(const struct sighting *file)
{
    return is_free(file) && file->kind == SIGHTING_LIVE && file->content.packed;
}

/* One that gives no byte is a copy of anything while it may be being written, but not for good. */
static void find_loose_copies(struct survey *survey)
{
    ARRAY_EACH (file, survey->files) {
        if (!is_loose_archive(file) ||
            (head_of(survey, file).size == 0 &&
             clock_wall_ms() - file->stamp.changed_ns / 1000000 > MINUTE_MS))
            continue;
        ARRAY_EACH (other, survey->files)
            if (!file->original && other->track && !other->content.packed && !other->nameless &&
                is_copy(survey, file, other))
                file->original = other;
        file->remarked &= file->head.size > 0;
    }
}

static bool has_copy(const struct survey *survey, const struct sighting *original)
{
    ARRAY_EACH (file, survey->files)
        if (file->original == original)
            return true;
    return false;
}

/* A deleted file that we hold open may have been compressed under a name that does not lead back.
 */
static void find_far_copies(struct survey *survey)
{
    ARRAY_EACH (held, survey->files) {
        if (!held->nameless || has_copy(survey, held))
            continue;
        ARRAY_EACH (file, survey->files) {
            if (is_free(file) && file->named && file->content.packed && survey_open(survey, file) &&
                content_claims_size(&file->content, held->stamp.size) &&
                is_copy(survey, file, held)) {
                file->original = held;
                break;
            }
        }
    }
}

/* gzip and most copiers keep the time of the last write. */
static bool kept_its_time(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    bool rival = file->kind == SIGHTING_LIVE && !same_log(trail, file) && !file->label.data;
    bool grown_copy = trail->role == TRAIL_COPY &&
                      (file->content.packed || file->stamp.size != trail->mark.position);
    return trail->modified_ns == file->stamp.modified_ns && !grown_copy && !rival &&
           continues(survey, trail, file);
}

static bool was_packed(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    return file->content.packed && same_log(trail, file) && !trail->skipped && !trail->finished &&
           trail->role != TRAIL_GONE && survey_open(survey, file) &&
           content_claims_size(&file->content, trail->mark.position) &&
           continues(survey, trail, file);
}

static bool moved(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    const char *name = strrchr(trail_text(trail->origin), '/');
    bool renamed = file->label.data && strcmp(strrchr(file->stem, '/'), name) == 0;
    bool archived = is_loose_archive(file) && file->stamp.born_ns >= trail->born_ns &&
                    file->stamp.modified_ns >= trail->modified_ns;
    bool plausible = same_log(trail, file)
                         ? trail->role == TRAIL_LIVE || file->kind != SIGHTING_LIVE
                         : renamed || archived;
    return (plausible || trail->mark.position >= TELLING_BYTES) &&
           (!(trail->skipped || trail->finished) || trail->size == file->stamp.size ||
            !file->content.packed) &&
           continues(survey, trail, file);
}

static bool moved_and_grew(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    return file->kind != SIGHTING_STRAY && !trail->skipped && !trail->finished &&
           file->stamp.modified_ns > trail->modified_ns && moved(survey, trail, file);
}

static bool moved_in_family(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    return file->kind != SIGHTING_STRAY && moved(survey, trail, file);
}

/* We went on reading the original after the copy was made, so all of the copy has been read. */
static bool stops_short(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    if (file->kind != SIGHTING_ROTATED || !same_log(trail, file) || trail->skipped ||
        trail->finished || file->stamp.modified_ns < trail->born_ns ||
        survey_open(survey, file) == NULL)
        return false;
    int64_t size = content_measure(&file->content);
    content_rest(&file->content);
    const struct trail_print *opening = &trail->mark.opening;
    if (size == 0 || size >= trail->mark.position || size < opening->from + opening->size ||
        !agrees(survey, trail, file, size))
        return false;
    file->mark = trail_mark_at(&file->content, size);
    file->remarked = true;
    content_rest(&file->content);
    return true;
}

/* The log was written after that copy was, which a later generation with the same banner is not. */
static bool outran(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    return file->stamp.modified_ns <= trail->modified_ns && stops_short(survey, trail, file);
}

/* Packed through a pipe, the copy has lost the time that would tell. */
static bool outran_timeless(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    const struct track *track = CONTAINER_OF(trail, const struct track, trail);
    ARRAY_EACH (other, survey->files)
        if (other->track && trail_is_copy_of(&other->track->trail, track->number))
            return false;
    return trail->role == TRAIL_LIVE && file->content.packed && file->stamp.born_ns != 0 &&
           file->stamp.modified_ns >= file->stamp.born_ns && stops_short(survey, trail, file);
}

static bool copy_moved(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    return trail->role == TRAIL_COPY && file->kind == SIGHTING_ROTATED && same_log(trail, file) &&
           file->stamp.modified_ns >= trail->modified_ns && !file->content.packed &&
           file->stamp.size == trail->mark.position && continues(survey, trail, file);
}

static bool came_back(struct survey *survey, const struct trail *trail, struct sighting *file)
{
    return trail_same_file(trail, &file->stamp) && continues(survey, trail, file);
}

/* The more of its content a trail knows, the surer it is, so it chooses first. After that the
 * newest does, since the oldest are those that rotation deletes. */
static int compare_claims(const void *left, const void *right)
{
    const struct track *a = *(struct track *const *)left;
    const struct track *b = *(struct track *const *)right;
    if (a->trail.mark.position != b->trail.mark.position)
        return a->trail.mark.position > b->trail.mark.position ? -1 : 1;
    if (is_active(a) != is_active(b))
        return is_active(a) ? -1 : 1;
    return a->number > b->number ? -1 : 1;
}

static void match_contents(struct survey *survey, const struct tracks *tracks)
{
    static const struct {
        match_rule *holds;
        bool for_active;
        bool for_others;
    } rules[] = {
        /* The surest first. */
        {was_packed, true, true},       {kept_its_time, true, true}, {moved_and_grew, true, false},
        {moved_in_family, true, false}, {outran, true, false},       {outran_timeless, true, false},
        {moved, true, false},           {copy_moved, false, true},   {came_back, false, true},
    };
    struct tracks homeless = {0};
    ARRAY_EACH (track, tracks->list)
        if ((*track)->home == NULL && !(*track)->dropped && (*track)->trail.mark.position > 0)
            *ARRAY_PUSH(homeless.list) = *track;
    if (homeless.list.count > 1)
        qsort(homeless.list.items, (size_t)homeless.list.count, sizeof(struct track *),
              compare_claims);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        ARRAY_EACH (each, homeless.list) {
            struct track *track = *each;
            if (is_active(track) ? rules[i].for_active : rules[i].for_others)
                ARRAY_EACH (file, survey->files)
                    if (!track->home && is_free(file) &&
                        rules[i].holds(survey, &track->trail, file))
                        pair(track, file);
        }
    }
    ARRAY_FREE(homeless.list);
}

/* A log that is truncated and begins again with the same bytes seems to go on. But then there is a
 * copy that goes on too, and in another way. */
static void prefer_copies(struct survey *survey, const struct tracks *tracks)
{
    ARRAY_EACH (each, tracks->list) {
        struct track *track = *each;
        struct sighting *live = track->home;
        if (live == NULL || live->kind != SIGHTING_LIVE || track->trail.role != TRAIL_LIVE)
            continue;
        for (struct sighting *file = live;
             file > survey->files.items && strcmp((--file)->stem, live->stem) == 0;) {
            if (is_free(file) && file->kind == SIGHTING_ROTATED && same_log(&track->trail, file) &&
                file->stamp.modified_ns >= track->trail.modified_ns &&
                continues(survey, &track->trail, file)) {
                track->home->track = NULL;
                pair(track, file);
            }
        }
    }
}

void match_survey(struct survey *survey, const struct tracks *tracks)
{
    match_inodes(survey, tracks);
    find_copies(survey);
    find_loose_copies(survey);
    match_contents(survey, tracks);
    prefer_copies(survey, tracks);
    find_far_copies(survey);
}
