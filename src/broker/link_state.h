/* What link.c, which keeps the connection, shares with link_inbox.c, which stores
 * and applies what comes over it, and link_update.c. */
#pragma once

#include "broker/link.h"
#include "cluster/keeper.h"
#include "net/channel.h"

struct link {
    struct broker *broker;
    struct channel *channel; /* NULL between tries */
    enum { LINK_DOWN, LINK_REGISTERING, LINK_UP } status;
    bool closed;
    bool registered_before;
    bool wants_state;
    bool handing_over;
    int32_t coordinator; /* which of the addresses */
    int32_t last_correlation_id;
    int32_t register_id;
    int64_t heard_ms;
    int64_t beat_ms;
    int64_t doubt_until_ms; /* after it was held up */
    int32_t doubt_id;       /* of the first request since; an answer ends the doubt */
    int silences;           /* in a row; a large state may need a longer wait */
    bool admitted; /* by the coordinator, though the state that it sent may not be stored yet */
    int64_t refused_since_ms; /* as a duplicate; 0 if it is not */
    int64_t down_since_ms;
    int failures;           /* in a row */
    struct error complaint; /* the last one logged */
    struct timer timer;
    struct list unsent;
    struct list sent;

    struct list inbox;
    struct keeper keeper;
    int64_t changes_queued;
    int64_t changes_stored;
    bool memory_broken;     /* a write failed, so the next must be the whole state */
    int64_t repair_version; /* of the last such write */
    loop_callback *freed;
    void *freed_owner;

    struct list updates; /* partitions with something to say */
    struct task send_updates;
    struct link_call update_call;
    struct arena update_arena;
    bool updating;
};

/* link.c */
void link_lost(struct link *link, const struct error *why);
void link_refused(struct link *link, const struct register_response *response);
void link_came_up(struct link *link);

/* link_inbox.c */
void link_receive(void *link, struct frame *frame);
void link_forget_answers(struct link *link);

/* link_update.c */
void link_report_unsound(const struct broker *broker, struct register_request *request,
                         struct arena *arena);
void link_resend_updates(struct link *link);
