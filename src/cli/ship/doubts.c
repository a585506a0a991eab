#include "cli/ship/doubts.h"

#include "cli/produce/rotation.h"
#include "cli/ship/match.h"

#define SLACK_NS (SURVEY_TIME_SLACK_MS * 1000000)

static bool is_unknown(const struct sighting *file)
{
    return file->track == NULL && file->original == NULL && !file->nameless;
}

static bool same_log(const struct sighting *a, const struct sighting *b)
{
    return strcmp(a->origin, b->origin) == 0;
}

static bool has_stayed(const struct track *track)
{
    return track->home && track->home->kind == SIGHTING_LIVE &&
           slice_is(track->trail.origin, track->home->origin);
}

static bool is_rotated_from(const struct sighting *file, const struct sighting *log,
                            struct arena *arena)
{
    struct rotation readings[ROTATION_READINGS_MAX];
    return rotation_read(file->path, arena, readings) > 0 && readings[0].label.size > 0 &&
           strcmp(readings[0].stem, log->path) == 0;
}

/* A generation ends at about the time that the next one begins. Compressors lose that time. */
static bool is_later(const struct content_stamp *file, const struct content_stamp *successor)
{
    return successor->born_ns != 0 && file->born_ns > successor->born_ns &&
           file->modified_ns > successor->born_ns + SLACK_NS;
}

/* Whether `other` shows the stray to be a log of its own, a later file, or a mere backup. */
static bool explains(struct survey *survey, const struct trail *trail, struct sighting *other,
                     struct sighting *stray)
{
    if (other->kind == SIGHTING_STRAY && !other->track)
        return is_rotated_from(stray, other, &survey->arena) ||
               is_rotated_from(other, stray, &survey->arena);
    return (other->kind == SIGHTING_LIVE && !trail_same_file(trail, &other->stamp) &&
            !stray->content.packed && !packing_is_beyond_us(stray->path) &&
            is_later(&stray->stamp, &other->stamp)) ||
           match_is_contained(survey, stray, other);
}

/* A file named after the log has appeared while that was rotated. */
static bool is_stranger(struct survey *survey, const struct track *track, struct sighting *file,
                        int64_t surveyed_ms)
{
    const struct trail *trail = &track->trail;
    const struct content_stamp *stamp = &file->stamp;
    if (has_stayed(track) || stamp->size == 0 || stamp->modified_ns < trail->modified_ns ||
        (stamp->born_ns != 0 && stamp->born_ns / 1000000 < surveyed_ms - SURVEY_TIME_SLACK_MS) ||
        strncmp(file->path, trail_text(trail->path), trail->path.size) != 0)
        return false;
    ARRAY_EACH (other, survey->files)
        if (other != file && same_log(other, file) && explains(survey, trail, other, file))
            return false;
    return true;
}

/* With nothing shipped there is nothing to know a log by, so a new copy may be of it or of a later
 * generation. But rotation deletes the oldest first, so one that is known vouches for the next. */
static bool follows_gap(const struct survey *survey, const struct track *track,
                        const struct sighting *file)
{
    if (track->trail.mark.position > 0 ||
        !(track->home ? has_stayed(track) : !!file->content.packed))
        return false;
    const struct sighting *before = file > survey->files.items ? file - 1 : NULL;
    if (before == NULL || before->kind != SIGHTING_ROTATED || before->nameless ||
        !same_log(before, file))
        return true;
    return !is_unknown(before) && rotation_skips(before->label, file->label);
}

void doubts_raise(struct survey *survey, const struct tracks *tracks, int64_t surveyed_ms)
{
    struct table live = {0};
    ARRAY_EACH (track, tracks->list)
        if ((*track)->trail.role == TRAIL_LIVE && !(*track)->dormant && !(*track)->dropped)
            table_put(&live, (*track)->trail.origin, *track);
    ARRAY_EACH (file, survey->files) {
        const struct track *track = table_get(&live, slice_text(file->origin));
        if (track == NULL || !is_unknown(file))
            continue;
        if (file->kind == SIGHTING_STRAY && is_stranger(survey, track, file, surveyed_ms))
            file->doubt = DOUBT_STRANGER;
        else if (file->kind == SIGHTING_ROTATED && follows_gap(survey, track, file))
            file->doubt = DOUBT_GAP;
    }
    table_free(&live);
}
