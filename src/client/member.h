/* Being in a consumer group.
 *
 * Heartbeats go out from a timer, so they continue through any wait on the loop. The group gives
 * a member as long as it likes to finish its work when partitions are to be dealt anew. */
#pragma once

#include "client/groups.h"

enum member_state {
    MEMBER_OUT, /* it has no partitions, or they may be another's by now */
    MEMBER_STABLE,
    MEMBER_RECALLED, /* it still has them, and should commit and join again */
};

/* Set the first block and zero the rest. */
struct member {
    char *const *topics;
    int32_t topic_count;
    bool sole; /* it shares with nobody: while another is there first, it gets nothing */
    struct groups_sweep sweep;

    struct coordinator coordinator;
    struct coordinator aside; /* for while the first holds an answer back */
    struct seat seat;
    bool joined; /* or has tried to */
    char *id;
    int32_t generation;
    enum member_state state;
    bool cooperative;        /* more partitions may follow in a moment */
    int64_t partition_total; /* in the catalog, when they were dealt */

    struct timer pulse;
    struct call *heartbeat;
    int64_t heartbeat_sent_ms;
    int64_t lease_end_ms; /* the coordinator cannot have dropped it before this */
};

bool member_open(struct member *member, struct client *client, const char *group,
                 struct error *error);

/* Leaves the group. */
void member_close(struct member *member);

/* Gives up its partitions, and fills `assigned` with the next, sorted. */
bool member_join(struct member *member, struct bookmarks *assigned, struct error *error);

/* Brings `state` up to date. It waits only if the coordinator has not been heard from for so
 * long that the partitions may be lost. */
bool member_confirm(struct member *member, struct error *error);

/* A refusal is no failure: the member is then MEMBER_OUT. */
bool member_commit(struct member *member, const struct bookmarks *bookmarks, struct error *error);

/* Ends the round, so that the next starts from what the cluster has stored. */
static inline void member_recall(struct member *member)
{
    if (member->state == MEMBER_STABLE)
        member->state = MEMBER_RECALLED;
}

/* For member.c and join.c: starts and stops the heartbeats. */
void member_begin_session(struct member *member, int64_t since_ms);
void member_end_session(struct member *member);

/* The least that Kafka allows by default. */
#define MEMBER_SESSION_MS 6000
