/* A trail, as a running shipper holds it. */
#pragma once

#include "cli/ship/trail.h"

struct track {
    struct trail trail; /* its two paths are the track's own */
    int64_t number;     /* among the shipper's, from 1 */
    bool dirty;         /* it differs from what is stored */
    bool dropped;       /* and is to be removed there */
    bool dormant;       /* this run was not given its origin */

    struct sighting *home; /* during a survey */
    struct tailer *tailer; /* while its file is open */
};

struct tracks {
    ARRAY(struct track *) list; /* by number */
};

/* Copies the trail. A `number` of 0 takes the next. */
struct track *track_add(struct tracks *tracks, int64_t number, const struct trail *trail);

/* Notes where the content is now. */
void track_place(struct track *track, const char *origin, const char *path, enum trail_role role);

/* After they have been stored: none is dirty any more, and the dropped ones are freed. */
void tracks_settle(struct tracks *tracks);

/* Their tailers must be closed. */
void tracks_free(struct tracks *tracks);
