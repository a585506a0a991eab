#include "cli/ship/follower.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "cli/interrupt.h"
#include "cli/produce/input.h"
#include "cli/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* One log's backlog keeps the others waiting for so many reads at a time. */
#define TURN_READS 16

/* How long a rotated file's last record is given to get its end, once the next file has begun. */
#define HANDOVER_MS SECOND_MS

/* Reading waits for a rotation to pass, but not for files that never stop moving. */
#define UNSTEADY_ROUNDS 10

enum turn_result { TURN_DONE, TURN_UNFINISHED, TURN_FAILED };

bool follower_start(struct follower *follower, struct operands files, struct error *error)
{
    if (!scope_start(&follower->scope, files, error))
        return false;
    ARRAY_EACH (operand, follower->scope.operands) {
        struct content_stamp stamp;
        if (operand->path == NULL || (!content_stamp(-1, operand->path, &stamp) && errno == ENOENT))
            continue;
        if (!input_check(operand->given, error))
            return false;
        if (!stamp.regular)
            return error_set(error, ERROR_USAGE, "%s is not a regular file; pipe it in instead",
                             operand->given);
    }
    file_allow_many();
    if (follower->follow)
        lookout_open(&follower->lookout, follower->loop);
    return true;
}

void follower_close_track(struct track *track)
{
    track->dirty |= track->tailer && tailer_mark(track->tailer);
    tailer_close(track->tailer);
    track->tailer = NULL;
}

void follower_free_spares(struct follower *follower)
{
    ARRAY_EACH (spare, follower->spares) {
        memory_free(spare->origin);
        memory_free(spare->path);
        content_close(&spare->content);
    }
    ARRAY_FREE(follower->spares);
}

/* The files stay open, since rotation may have deleted some of them by now. */
void follower_rewind(struct follower *follower, struct tracks *tracks, int64_t surveyed_ms)
{
    ARRAY_EACH (each, follower->tracks.list) {
        struct tailer *tailer = (*each)->tailer;
        if (tailer == NULL)
            continue;
        content_rest(&tailer->content);
        *ARRAY_PUSH(follower->spares) =
            (struct follower_spare){slice_to_string(tailer->trail->origin),
                                    slice_to_string(tailer->trail->path), tailer->content};
        tailer->content.fd = -1;
        tailer_close(tailer);
    }
    tracks_free(&follower->tracks);
    follower->tracks = *tracks;
    *tracks = (struct tracks){0};
    ARRAY_EACH (track, follower->tracks.list)
        (*track)->dormant = scope_find(&follower->scope, trail_text((*track)->trail.origin)) < 0;
    follower->surveyed_ms = surveyed_ms;
    follower->turns.count = 0;
    follower->survey_at_ms = follower->wake_at_ms = 0;
}

void follower_free(struct follower *follower)
{
    follower_rewind(follower, &(struct tracks){0}, 0);
    follower_free_spares(follower);
    TABLE_EACH (path, &follower->complaints, char)
        memory_free(path);
    table_free(&follower->complaints);
    ARRAY_FREE(follower->turns);
    lookout_close(&follower->lookout);
    scope_free(&follower->scope);
}

bool follower_mark(struct follower *follower)
{
    bool dirty = false;
    ARRAY_EACH (each, follower->tracks.list) {
        struct track *track = *each;
        track->dirty |= track->tailer && tailer_mark(track->tailer);
        dirty |= track->dirty;
    }
    return dirty;
}

/* The newest first. Then whatever a writer put into one file before it went on to the next is in
 * sight by the time that the next is read. */
static void look(struct follower *follower, bool afresh)
{
    int64_t now_ms = clock_steady_ms();
    const struct track *begun = NULL;
    for (int32_t i = follower->turns.count - 1; i >= 0; i--) {
        const struct follower_turn *turn = &follower->turns.items[i];
        struct tailer *tailer = turn->track->tailer;
        if (tailer && afresh)
            tailer_look(tailer);
        if (tailer && begun && tailer->superseded_ms == 0 &&
            slice_equal(begun->trail.origin, turn->track->trail.origin))
            tailer->superseded_ms = now_ms;
        if (tailer && tailer->stamp.size > 0)
            begun = turn->track;
    }
}

static void wake_by(struct follower *follower, int64_t time_ms)
{
    follower->wake_at_ms = MIN(follower->wake_at_ms, time_ms);
}

/* An unfinished record waits for its end, but not for ever where that is unlikely to come. */
static enum turn_result end_record(struct follower *follower, struct tailer *tailer,
                                   struct error *error)
{
    int64_t now_ms = clock_steady_ms();
    bool rotated = tailer->trail->role == TRAIL_ROTATED && !tailer->content.packed;
    bool superseded = rotated && tailer->superseded_ms > 0;
    int64_t all_ms = tailer->grown_ms + (superseded ? HANDOVER_MS : FOLLOWER_ABANDONED_MS);
    int64_t lines_ms = tailer->grown_ms + follower->plan->lull_ms;
    const struct splitter *splitter = &tailer->feed.splitter;
    bool all = rotated && now_ms >= all_ms;
    if (all || (splitter_holds_lines(splitter) && now_ms >= lines_ms)) {
        /* A single pass has not looked since it began. */
        struct content_stamp stamp = tailer->stamp;
        content_stamp(tailer->content.fd, NULL, &stamp);
        if (!follower->follow && stamp.size != tailer->stamp.size)
            return TURN_DONE;
        if (!tailer_flush(tailer, all, error) || !follower->progress(follower->owner, error))
            return TURN_FAILED;
    }
    if (splitter_holds_lines(splitter))
        wake_by(follower, lines_ms);
    if (!tailer_is_inside_record(tailer))
        return TURN_DONE;
    if (superseded || (rotated && follower->follow))
        wake_by(follower, all_ms);
    if (!superseded || now_ms > tailer->superseded_ms + 2 * HANDOVER_MS)
        return TURN_DONE;
    wake_by(follower, tailer->superseded_ms + 2 * HANDOVER_MS + 1);
    return TURN_UNFINISHED;
}

static void note_damage(struct follower *follower, struct tailer *tailer)
{
    tailer_mark(tailer);
    tailer->moved = true;
    tailer->content.failed = false;
    follower->losses++;
    notice("%s: %s, and any lines after byte %" PRId64 " of it are lost",
           trail_text(tailer->trail->path), tailer->content.failure.message,
           tailer->trail->mark.position);
}

static enum turn_result take_turn(struct follower *follower, struct track *track,
                                  struct error *error)
{
    struct tailer *tailer = track->tailer;
    enum tailer_status status = tailer_is_behind(tailer) ? TAILER_MORE : TAILER_CAUGHT_UP;
    if (status == TAILER_MORE && tailer_must_unpack(tailer) &&
        !follower->pause(follower->owner, error))
        return TURN_FAILED;
    for (int reads = 0; status == TAILER_MORE; reads++) {
        if (interrupt_pending() || (follower->follow && reads == TURN_READS)) {
            follower->behind = true;
            wake_by(follower, 0);
            return TURN_UNFINISHED;
        }
        status = tailer_read(tailer, error);
        if (status == TAILER_CAUGHT_UP && tailer->content.failed)
            note_damage(follower, tailer);
        if (status == TAILER_FAILED || !follower->progress(follower->owner, error))
            return TURN_FAILED;
    }
    if (status == TAILER_CAUGHT_UP)
        return tailer_is_inside_record(tailer) ? end_record(follower, tailer, error) : TURN_DONE;
    follower_close_track(track);
    follower->survey_at_ms = 0;
    wake_by(follower, 0);
    return TURN_UNFINISHED;
}

bool follower_has_news(struct follower *follower)
{
    lookout_collect(&follower->lookout);
    return follower->lookout.grown || follower->lookout.renamed ||
           clock_steady_ms() >= follower->wake_at_ms;
}

static int64_t count_left(const struct follower *follower)
{
    int64_t sum = 0;
    ARRAY_EACH (turn, follower->turns) {
        int64_t left = turn->track->tailer ? tailer_left_bytes(turn->track->tailer) : 0;
        if (left < 0)
            return PROGRESS_UNKNOWN;
        sum += left;
    }
    return sum;
}

bool follower_round(struct follower *follower, struct error *error)
{
    lookout_collect(&follower->lookout);
    bool due = follower->lookout.renamed || (follower->copying && follower->follow) ||
               clock_steady_ms() >= follower->survey_at_ms;
    follower->lookout.grown = follower->lookout.renamed = false;
    if (due && !(follower->pause(follower->owner, error) && follower_survey(follower, error)))
        return false;
    follower->wake_at_ms = follower->survey_at_ms;
    follower->behind = false;
    follower->unsteady_count = follower->survey_at_ms == 0 ? follower->unsteady_count + 1 : 0;
    if (follower->unsteady_count % UNSTEADY_ROUNDS != 0)
        return true;
    look(follower, follower->follow || follower->fresh);
    follower->fresh = false;
    if (!follower->follow)
        progress_expect(count_left(follower));

    enum turn_result result = TURN_DONE;
    ARRAY_EACH (turn, follower->turns) {
        if (turn->first || result == TURN_DONE)
            result =
                turn->track->tailer ? take_turn(follower, turn->track, error) : TURN_UNFINISHED;
        if (result == TURN_FAILED)
            return false;
    }
    return true;
}

const char *follower_find_missing(const struct follower *follower)
{
    ARRAY_EACH (operand, follower->scope.operands) {
        bool found = operand->path == NULL || access(operand->path, F_OK) == 0;
        ARRAY_EACH (track, follower->tracks.list)
            found = found || ((*track)->trail.role != TRAIL_GONE &&
                              slice_is((*track)->trail.origin, operand->path));
        if (!found)
            return operand->given;
    }
    return NULL;
}

bool follower_wind_up(struct follower *follower, struct error *error)
{
    ARRAY_EACH (turn, follower->turns) {
        struct tailer *tailer = turn->track->tailer;
        if (tailer && splitter_holds_lines(&tailer->feed.splitter) &&
            !tailer_flush(tailer, false, error))
            return false;
    }
    return true;
}
