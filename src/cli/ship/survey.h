/* One look at the files that a shipper was given, and at what rotation has made of them. */
#pragma once

#include "base/clock.h"
#include "cli/ship/scope.h"
#include "cli/ship/track.h"

enum sighting_kind {
    SIGHTING_STRAY,   /* only of use if a trail leads to it */
    SIGHTING_ROTATED, /* by its name, or since it has lost its name while we hold it open */
    SIGHTING_LIVE,
};

/* Why lines may be lost, though no trail shows it; see doubts.h. */
enum sighting_doubt {
    DOUBT_NONE,
    DOUBT_STRANGER, /* it may be a generation, under a name that does not say so */
    DOUBT_GAP,      /* generations before it may have come and gone */
};

struct sighting {
    const char *path;
    const char *origin;
    enum sighting_kind kind;
    bool named;    /* by an operand */
    bool nameless; /* `path` is only where it was last seen */
    struct content_stamp stamp;
    struct content content; /* see survey_open() */
    int open_error;

    /* The order of shipping. */
    int32_t operand;
    const char *stem;
    struct slice label;

    /* For match.c and the follower to fill in. */
    struct track *track;
    struct sighting *original; /* of which it is a copy, perhaps an unfinished one */
    struct sighting *stand_in; /* a copy that still has a name, if this has none */
    bool history;              /* it is from before the shipper's time */
    bool remarked;             /* its trail is to stand at `mark` */
    struct trail_mark mark;
    enum sighting_doubt doubt;
    struct buffer head;
};

/* File times lag the clock by a tick, or are rounded to seconds. */
#define SURVEY_TIME_SLACK_MS (2 * SECOND_MS)

/* Zeroed is empty. */
struct survey {
    struct arena arena;
    ARRAY(struct sighting) files; /* each log's generations together, the oldest first */
    ARRAY(const char *) directories;
    bool unsteady; /* the files changed while they were looked at */
};

bool survey_take(struct survey *survey, const struct scope *scope, const struct tracks *tracks,
                 struct loop *loop, struct error *error);

/* Adds a file that is held open, unless it was listed. It gets a descriptor of its own. */
void survey_add_held(struct survey *survey, const struct scope *scope, const char *origin,
                     const char *path, const struct content *content);

/* Call it after the last addition. */
void survey_sort(struct survey *survey);

/* The file's content, or NULL if it cannot be had. */
struct content *survey_open(struct survey *survey, struct sighting *file);

/* Whether two surveys that are fresh from survey_take() show the same files under the same names.
 * Files that were added to the first are left out. */
bool survey_agrees(const struct survey *first, const struct survey *second);

void survey_free(struct survey *survey);
