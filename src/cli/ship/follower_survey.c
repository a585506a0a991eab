/* Fitting a follower's tracks to the files as they are now. */
#include "base/clock.h"
#include "base/notice.h"
#include "cli/ship/doubts.h"
#include "cli/ship/follower.h"
#include "cli/ship/match.h"

#include <inttypes.h>

/* For file systems whose changes the kernel does not hear of, and for when it will not tell. */
#define SURVEY_EVERY_MS (10 * SECOND_MS)
#define DEAF_SURVEY_EVERY_MS 250

#define GONE_KEPT_MS (7 * DAY_MS)

/* A log that was deleted after so long a silence has most likely lost nothing. */
#define RETIRED_MS HOUR_MS

/* How far back from a file's end the start of its last record is looked for. */
#define LAST_RECORD_BYTES MIB

/* A live file as it was before any other was read. */
struct guard {
    struct sighting *file;
    struct trail_mark end;
};

struct fitting {
    struct follower *follower;
    struct survey survey;
    int64_t now_ms; /* on the wall clock */
    ARRAY(struct guard) guards;
    struct table known;      /* the origins of the tracks from before */
    struct table unreadable; /* the origins of files that cannot be read */
    struct table live;       /* files by their origin */
    struct table unseen;     /* the same, for the oldest rotated file that is new */
    struct table overtaken;  /* and for one that was live, and has no name by now */
};

static bool has(const struct table *table, struct slice origin)
{
    return table_get(table, origin) != NULL;
}

static void note(struct table *table, struct sighting *file)
{
    table_put(table, slice_text(file->origin), file);
}

static void add_held_files(struct fitting *fitting)
{
    struct follower *follower = fitting->follower;
    ARRAY_EACH (each, follower->tracks.list) {
        struct tailer *tailer = (*each)->tailer;
        struct trail *trail = &(*each)->trail;
        if (tailer == NULL)
            continue;
        tailer_look(tailer);
        if (tailer_is_behind(tailer) || tailer_is_inside_record(tailer) ||
            clock_steady_ms() - tailer->grown_ms < FOLLOWER_ABANDONED_MS)
            survey_add_held(&fitting->survey, &follower->scope, trail_text(trail->origin),
                            trail_text(trail->path), &tailer->content);
    }
    ARRAY_EACH (spare, follower->spares)
        survey_add_held(&fitting->survey, &follower->scope, spare->origin, spare->path,
                        &spare->content);
    survey_sort(&fitting->survey);
}

/* A truncation half way through would make a copy look like unseen content. */
static void post_guards(struct fitting *fitting)
{
    struct survey *survey = &fitting->survey;
    ARRAY_EACH (file, survey->files) {
        if (file->kind == SIGHTING_LIVE && !file->content.packed && file > survey->files.items &&
            strcmp(file[-1].stem, file->stem) == 0 && survey_open(survey, file) &&
            content_stamp(file->content.fd, NULL, &file->stamp))
            *ARRAY_PUSH(fitting->guards) =
                (struct guard){file, trail_mark_at(&file->content, file->stamp.size)};
    }
}

static int64_t last_boundary(struct content *content, struct slice delimiter)
{
    int64_t size = content_measure(content);
    int64_t from = MAX(size - LAST_RECORD_BYTES, 0);
    struct buffer bytes = {0};
    size_t end = content_read(content, from, (size_t)(size - from), &bytes);
    while (end >= delimiter.size &&
           memcmp(bytes.data + end - delimiter.size, delimiter.data, delimiter.size) != 0)
        end--;
    buffer_free(&bytes);
    return end >= delimiter.size ? from + (int64_t)end : from > 0 ? size : 0;
}

/* Whether new content is from before the shipper's time. What was rotated since is wanted. */
static bool is_history(const struct fitting *fitting, const struct sighting *file)
{
    const struct follower *follower = fitting->follower;
    bool unasked = file->kind == SIGHTING_ROTATED && !file->named && !file->nameless;
    if (follower->surveyed_ms == 0)
        return unasked || follower->start_at_end;
    return unasked && !has(&fitting->known, slice_text(file->origin)) &&
           file->stamp.modified_ns / 1000000 < follower->surveyed_ms - SURVEY_TIME_SLACK_MS;
}

/* An archive is not unpacked just to find its end. */
static void mark_history(struct fitting *fitting, struct sighting *file)
{
    struct content *content = survey_open(&fitting->survey, file);
    file->history = true;
    if (content == NULL)
        return;
    file->head.size = 0;
    int64_t position =
        content->packed ? (int64_t)content_read(content, 0, TRAIL_WINDOW_BYTES, &file->head)
        : file->kind == SIGHTING_LIVE ? last_boundary(content, fitting->follower->plan->delimiter)
                                      : content_measure(content);
    file->mark = trail_mark_at(content, position);
    file->remarked = true;
    content_rest(content);
}

static bool has_more(const struct track *track, const struct sighting *file)
{
    const struct trail *trail = &track->trail;
    bool unchanged = trail_unchanged(trail, &file->stamp);
    return !trail->skipped && !(unchanged && (trail->finished || trail->role == TRAIL_COPY));
}

/* Does all the reading that the findings call for, so that the check afterwards covers it. */
static bool prepare(struct fitting *fitting, struct error *error)
{
    ARRAY_EACH (file, fitting->survey.files) {
        bool unseen = !file->track && !file->original && file->kind != SIGHTING_STRAY;
        if (unseen && is_history(fitting, file))
            mark_history(fitting, file);
        else if (unseen || (file->track && has_more(file->track, file)))
            survey_open(&fitting->survey, file);
        if (file->content.failed && !file->content.packed) {
            *error = file->content.failure;
            return error_wrap(error, "cannot read %s", file->path);
        }
    }
    return true;
}

static bool check_steady(struct fitting *fitting, bool *steady, struct error *error)
{
    struct follower *follower = fitting->follower;
    *steady = true;
    ARRAY_EACH (guard, fitting->guards)
        *steady &= trail_mark_holds(&guard->end, &guard->file->content, INT64_MAX) &&
                   content_measure(&guard->file->content) >= guard->file->stamp.size;
    struct survey again = {0};
    bool listed = survey_take(&again, &follower->scope, &follower->tracks, follower->loop, error);
    *steady &= survey_agrees(&fitting->survey, &again);
    survey_free(&again);
    return listed;
}

static void complain(struct fitting *fitting, struct sighting *file)
{
    struct follower *follower = fitting->follower;
    note(&fitting->unreadable, file);
    if (has(&follower->complaints, slice_text(file->path)))
        return;
    char *path = slice_to_string(slice_text(file->path));
    table_put(&follower->complaints, slice_text(path), path);
    notice("cannot read %s: %s", path, strerror(file->open_error));
}

static struct track *add_track(struct follower *follower, const struct sighting *file)
{
    struct trail trail = {
        .origin = slice_text(file->origin), .path = slice_text(file->path), .mark.parts = -1};
    struct track *track = track_add(&follower->tracks, 0, &trail);
    track->dirty = true;
    return track;
}

static void settle_in(struct follower *follower, struct track *track, struct sighting *file)
{
    struct trail *trail = &track->trail;
    bool more = has_more(track, file);
    if (track->tailer && !content_same_file(&track->tailer->stamp, &file->stamp))
        follower_close_track(track);
    if (file->remarked)
        trail->mark = file->mark;
    if (more && !trail_unchanged(trail, &file->stamp) &&
        (file->content.packed || trail->finished)) {
        follower_close_track(track);
        trail->finished = file->content.packed && trail->mark.position > 0 &&
                          content_claims_size(&file->content, trail->mark.position);
        more = !trail->finished;
    }
    bool copy =
        trail->role == TRAIL_COPY && !more && (file->kind != SIGHTING_LIVE || file->content.packed);
    track_place(track, file->kind == SIGHTING_STRAY ? trail_text(trail->origin) : file->origin,
                file->path,
                copy                          ? TRAIL_COPY
                : file->kind == SIGHTING_LIVE ? TRAIL_LIVE
                                              : TRAIL_ROTATED);
    track->home = file;
    track->dormant = false;
    if (track->tailer == NULL)
        track->dirty |= trail_stamp(trail, &file->stamp);
    if (!more)
        follower_close_track(track);
    else if (track->tailer == NULL && file->open_error == 0)
        track->tailer =
            tailer_open(follower->plan, trail, &file->content,
                        follower->scope.has_globs || follower->scope.operands.count > 1);
}

static void adopt(struct fitting *fitting, struct sighting *file)
{
    struct follower *follower = fitting->follower;
    if (file->kind == SIGHTING_LIVE)
        note(&fitting->live, file);
    bool unseen = !file->track && !file->original && file->kind != SIGHTING_STRAY;
    bool passed_over = file->history && file->kind == SIGHTING_ROTATED;
    if (file->open_error && (file->track ? has_more(file->track, file) : unseen && !passed_over))
        complain(fitting, file);
    if (unseen && (file->open_error == 0 || passed_over)) {
        file->track = add_track(follower, file);
        file->track->trail.skipped = file->history && (file->content.packed || file->open_error);
        const struct sighting *older = table_get(&fitting->unseen, slice_text(file->origin));
        if (file->kind == SIGHTING_ROTATED && (older == NULL || older->nameless))
            note(&fitting->unseen, file);
    } else if (file->nameless && file->track && file->track->trail.role == TRAIL_LIVE) {
        note(&fitting->overtaken, file);
    }
    if (file->track)
        settle_in(follower, file->track, file);
}

/* Once all of a copy has been shipped, it must not pass for new when its original is gone. */
static void remember_copy(struct fitting *fitting, struct sighting *file)
{
    const struct track *original = file->original->track;
    if (file->remarked && original &&
        (original->trail.skipped || original->trail.mark.position >= file->mark.position)) {
        file->track = add_track(fitting->follower, file);
        file->track->trail.role = TRAIL_COPY;
        file->track->trail.original = original->number;
        trail_stamp(&file->track->trail, &file->stamp);
        settle_in(fitting->follower, file->track, file);
    }
}

/* Between runs, nobody can know what was written to a file that has vanished. */
static void mourn(struct fitting *fitting, const struct track *track)
{
    const struct trail *trail = &track->trail;
    const struct sighting *successor = table_get(&fitting->live, trail->origin);
    bool emptied = successor && trail_same_file(trail, &successor->stamp);
    bool retired = successor == NULL &&
                   trail->modified_ns / 1000000 + RETIRED_MS < fitting->follower->surveyed_ms;
    /* With nothing shipped, its compressed copy passes for new; doubts.c weighs that. */
    const struct sighting *unseen = table_get(&fitting->unseen, trail->origin);
    if (trail->mark.position == 0 && unseen && unseen->content.packed)
        return;
    bool copied = false;
    ARRAY_EACH (file, fitting->survey.files)
        copied |= emptied && file->track && trail_is_copy_of(&file->track->trail, track->number);
    bool unread = trail_has_more(trail);
    if (trail->skipped || (!unread && (trail->role != TRAIL_LIVE || retired || copied)))
        return;
    fitting->follower->losses++;
    notice("%s was %s, and no rotated copy goes on from byte %" PRId64 ": %s after that are lost",
           trail_text(trail->path), emptied ? "truncated" : "removed", trail->mark.position,
           unread ? "the lines" : "any lines");
}

/* The file that we hold open loses nothing, but rotation may have deleted the next ones too. */
static void mourn_unseen(struct fitting *fitting)
{
    TABLE_EACH (file, &fitting->overtaken, struct sighting) {
        const struct sighting *next = table_get(&fitting->unseen, slice_text(file->origin));
        if (next == NULL || file->stand_in)
            continue;
        fitting->follower->losses++;
        notice("%s was rotated several times unseen: any generations between the last one seen "
               "and %s are lost",
               file->origin, next->path);
    }
}

static void tell_doubts(struct fitting *fitting)
{
    ARRAY_EACH (file, fitting->survey.files) {
        fitting->follower->losses += file->doubt != DOUBT_NONE;
        if (file->doubt == DOUBT_STRANGER)
            notice("%s may hold lines of %s that were never seen; it is not shipped, since %s",
                   file->path, file->origin,
                   packing_is_beyond_us(file->path) ? "only gzip, zstd and lz4 can be unpacked"
                                                    : "rotation gives no such name");
        else if (file->doubt == DOUBT_GAP)
            notice("%s was empty when last seen, and nothing shows that %s came next: any "
                   "generations before that one are lost",
                   file->origin, file->path);
    }
}

static void give_up(struct fitting *fitting, struct track *track)
{
    struct trail *trail = &track->trail;
    struct content_stamp stamp;
    follower_close_track(track);
    if (has(&fitting->unreadable, trail->origin) ||
        (track->dormant && trail->role != TRAIL_GONE &&
         content_stamp(-1, trail_text(trail->origin), &stamp)))
        return;
    const struct sighting *successor = table_get(&fitting->live, trail->origin);
    if (trail->role == TRAIL_LIVE || trail->role == TRAIL_ROTATED) {
        if (!track->dormant)
            mourn(fitting, track);
        trail->gone_ms = fitting->now_ms;
        trail->role = TRAIL_GONE;
        track->dirty = true;
    }
    track->dropped = trail->role == TRAIL_COPY || trail->mark.position == 0 ||
                     (successor && trail_same_file(trail, &successor->stamp)) ||
                     fitting->now_ms - trail->gone_ms > GONE_KEPT_MS;
    track->dirty |= track->dropped;
}

static void note_copies(struct fitting *fitting)
{
    struct follower *follower = fitting->follower;
    follower->copying = false;
    ARRAY_EACH (file, fitting->survey.files) {
        bool young = fitting->now_ms - file->stamp.changed_ns / 1000000 < FOLLOWER_ABANDONED_MS;
        if (file->track && file->track->trail.role == TRAIL_COPY)
            follower->copying |= young && file->stamp.size == 0;
        else if (file->original)
            follower->copying |= file->original->kind == SIGHTING_LIVE;
    }
}

/* A deleted file counts as the oldest, unless its compressed copy shows its place. */
static void arrange_turns(struct fitting *fitting)
{
    struct follower *follower = fitting->follower;
    const char *stem = NULL;
    follower->turns.count = 0;
    ARRAY_EACH (file, fitting->survey.files)
        if (file->original && file->original->nameless &&
            strcmp(file->origin, file->original->origin) == 0)
            file->original->stand_in = file;
    ARRAY_EACH (file, fitting->survey.files) {
        bool stands_in = file->original && file->original->stand_in == file;
        struct track *track = stands_in ? file->original->track : file->track;
        if (file->stand_in || track == NULL || track->tailer == NULL)
            continue;
        *ARRAY_PUSH(follower->turns) =
            (struct follower_turn){track, stem == NULL || strcmp(stem, file->stem) != 0};
        stem = file->stem;
    }
}

static void apply(struct fitting *fitting)
{
    struct follower *follower = fitting->follower;
    ARRAY_EACH (file, fitting->survey.files)
        adopt(fitting, file);
    ARRAY_EACH (file, fitting->survey.files)
        if (file->original)
            remember_copy(fitting, file);
    note_copies(fitting);
    arrange_turns(fitting);
    mourn_unseen(fitting);
    tell_doubts(fitting);
    ARRAY_EACH (track, follower->tracks.list)
        if ((*track)->home == NULL && !(*track)->dropped)
            give_up(fitting, *track);
    follower_free_spares(follower);
    follower->fresh = true;
    follower->surveyed_ms = fitting->now_ms;
    follower->survey_at_ms = !follower->follow        ? INT64_MAX
                             : follower->lookout.deaf ? clock_steady_ms() + DEAF_SURVEY_EVERY_MS
                                                      : clock_steady_ms() + SURVEY_EVERY_MS;
}

bool follower_survey(struct follower *follower, struct error *error)
{
    struct fitting fitting = {.follower = follower, .now_ms = clock_wall_ms()};
    follower_mark(follower);
    follower->survey_at_ms = 0;
    ARRAY_EACH (track, follower->tracks.list)
        table_put(&fitting.known, (*track)->trail.origin, *track);
    bool steady = false;
    bool done =
        survey_take(&fitting.survey, &follower->scope, &follower->tracks, follower->loop, error);
    if (done) {
        lookout_cover(&follower->lookout, &fitting.survey, &follower->scope);
        add_held_files(&fitting);
        post_guards(&fitting);
        match_survey(&fitting.survey, &follower->tracks);
        doubts_raise(&fitting.survey, &follower->tracks, follower->surveyed_ms);
        done = prepare(&fitting, error) && check_steady(&fitting, &steady, error);
    }
    if (done && steady)
        apply(&fitting);
    table_free(&fitting.known);
    table_free(&fitting.unreadable);
    table_free(&fitting.live);
    table_free(&fitting.unseen);
    table_free(&fitting.overtaken);
    ARRAY_FREE(fitting.guards);
    survey_free(&fitting.survey);
    return done;
}
