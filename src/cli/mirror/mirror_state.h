/* A mirror as its own files see it. */
#pragma once

#include "cli/mirror/mirror.h"
#include "cli/ship/ledger.h"
#include "client/span.h"

/* Settings of a topic on the target. The first says for good whose copy it is, and the second
 * holds until it is promoted. */
#define MIRROR_SOURCE_KEY "mirror.source"
#define MIRROR_ENABLE_KEY "mirror.enable"

struct mirror_topic {
    const char *name;
    struct mirror_lane *lanes; /* one for each partition */
    int32_t lane_count;
    bool just_claimed; /* it was there before, so it must turn out to be empty */

    /* A source that compacts drops a deletion in time, and a copy that missed it keeps the key. */
    int64_t patience_ms; /* its delete.retention.ms, or -1 if it does not compact */
    int64_t current_ms;  /* when the copy last had all that the source had, or was empty */
};

struct mirror_lane {
    struct span span; /* what this round reads */
    const struct catalog_topic *target;
    int64_t source_start;
    int64_t source_end;  /* open transactions included */
    int64_t read_offset; /* at the end of a batch */
    int64_t sent_offset; /* where the target ends once all that is under way has arrived */
    bool began_empty;    /* the target had nothing that will stay */
    bool away;           /* one side cannot serve it, so this round leaves it out */

    /* The source's leader epoch just before each of those offsets, or -1. */
    int32_t read_epoch;
    int32_t sent_epoch;
};

struct mirror {
    struct client *source;
    struct client *target;
    struct mirror_options options;
    struct table warnings; /* each is given once */
    bool has_begun;        /* a round has found its topics */
    int64_t progress_ms;   /* when the target last took records, or a round ended */
    bool in_outage;
    bool wary;             /* the last round failed, or left something out */
    int64_t away_since_ms; /* every round since has left something out; or 0 */
    struct table ends;     /* mirror_history.c's */

    /* The round's. */
    int64_t began_wall_ms;
    struct arena arena;
    struct table topics;    /* by name */
    struct spans spans;     /* of all lanes, topic by topic */
    int32_t left_out_count; /* topics and groups that it has warned of */
    struct ledger shippers; /* the source's, from before the lanes' ends were found */
    bool shippers_away;
    bool groups_away;
    struct error absence; /* the first thing that it had to leave out; else the message is empty */
};

/* Warns, unless it has said the same before. */
PRINTF_LIKE(2, 3) void mirror_warn(struct mirror *mirror, const char *text, ...);

/* Both say which cluster an error came from, and return false. */
bool mirror_blame_source(struct error *error);
bool mirror_blame_target(struct error *error);

/* Leaves the lane out of this round. `why` names the side and the cause. */
void mirror_leave_out(struct mirror *mirror, struct mirror_lane *lane, const struct error *why);

/* The lane of the round's span with that index. */
struct mirror_lane *mirror_lane_at(const struct mirror *mirror, int32_t index);

/* Whether the target has all that the source had when this round began. */
bool mirror_has_caught_up(const struct mirror_topic *topic);

/* mirror_topics.c: makes the target's topics like the source's, and fills in `topics`. */
bool mirror_prepare_topics(struct mirror *mirror, struct error *error);

/* Fails for a topic that has turned out to hold records, having given it back. */
bool mirror_disown(struct mirror *mirror, const char *topic, struct error *error);

/* After the copying: has the target remember which compacted topics are current. */
bool mirror_note_current(struct mirror *mirror, struct error *error);

/* mirror_copy.c: copies the lanes' spans, or until that steady time, and waits until the target
 * has it all. Fails with ERROR_RETRY where another round may do better. */
bool mirror_copy(struct mirror *mirror, int64_t until_ms, struct error *error);

/* mirror_history.c: fails with ERROR_DATA if the source no longer has what was copied. */
bool mirror_check_history(struct mirror *mirror, struct error *error);

/* Keeps the lanes' ends for the next round, in place of the last round's. */
void mirror_remember_ends(struct mirror *mirror);

/* mirror_groups.c */
bool mirror_copy_groups(struct mirror *mirror, struct error *error);

/* mirror_shippers.c */
bool mirror_read_shippers(struct mirror *mirror, struct error *error);
bool mirror_write_shippers(struct mirror *mirror, struct error *error);
