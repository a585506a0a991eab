/* Shipping a set of logs through rotation: each generation in turn, and each line of it once.
 *
 * Whenever it calls a hook or returns, follower_mark() gives trails that agree with the records
 * handed over. Stored together with those, they let another follower go on from there. */
#pragma once

#include "cli/ship/lookout.h"
#include "cli/ship/tailer.h"

/* A file that stays open while it has no track. */
struct follower_spare {
    char *origin;
    char *path;
    struct content content;
};

/* Fill in the first block, and zero the rest. */
struct follower {
    struct feed_plan *plan;
    struct loop *loop;
    bool follow;       /* else it reads only what the files held when they were found */
    bool start_at_end; /* of the files that the first survey ever finds */
    void *owner;
    bool (*progress)(void *owner, struct error *error); /* after each stretch of a file */
    bool (*pause)(void *owner, struct error *error);    /* before what may take long */

    struct scope scope;
    struct lookout lookout;
    struct tracks tracks;
    int64_t surveyed_ms; /* wall time before the latest survey; 0 if there never was one */
    ARRAY(struct follower_turn {
        struct track *track; /* it has a tailer, unless that was misled */
        bool first;          /* of its log's generations */
    }) turns;
    ARRAY(struct follower_spare) spares;
    struct table complaints; /* the paths that have been named as unreadable */

    int64_t survey_at_ms;   /* on the steady clock, as the next is */
    int64_t wake_at_ms;     /* when a round has more to do; INT64_MAX once a single pass is over */
    bool fresh;             /* no round has followed the survey yet */
    bool behind;            /* the round stopped short of what there is to read */
    bool copying;           /* a live file is being copied, and may be truncated next */
    int64_t unsteady_count; /* surveys in a row during which files moved */
    int losses;             /* how often it has said that lines are gone */
};

/* Fails if a file cannot be read. One that is missing may still come, or have been rotated. */
bool follower_start(struct follower *follower, struct operands files, struct error *error);
void follower_free(struct follower *follower);

/* Goes back to stored trails, and takes them over. */
void follower_rewind(struct follower *follower, struct tracks *tracks, int64_t surveyed_ms);

/* Finds the files, and fits the tracks to them. If they move meanwhile, it changes nothing and
 * leaves `survey_at_ms` due. A round calls it when it is. */
bool follower_survey(struct follower *follower, struct error *error);

/* Hands over some of what the files hold, and sets `wake_at_ms`. */
bool follower_round(struct follower *follower, struct error *error);

/* Whether a round is due. If not, news will stop the loop. */
bool follower_has_news(struct follower *follower);

/* An operand that is no glob, and of which the last survey found no generation; or NULL. */
const char *follower_find_missing(const struct follower *follower);

/* Ends the records of several lines that it holds. */
bool follower_wind_up(struct follower *follower, struct error *error);

/* Brings the tracks up to date, and returns whether any is dirty. */
bool follower_mark(struct follower *follower);

/* For follower_survey.c. */
void follower_close_track(struct track *track);
void follower_free_spares(struct follower *follower);

/* A writer that has not touched a rotated or deleted file for so long has let go of it. */
#define FOLLOWER_ABANDONED_MS (60 * SECOND_MS)
