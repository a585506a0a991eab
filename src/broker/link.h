/* A broker's link to the coordinator. It registers, keeps the broker's copy of the
 * cluster current, and finds the active coordinator again whenever it is lost.
 *
 * Each change is stored in the data directory before it takes effect. So a broker
 * can tell a coordinator that it is behind, and give it the state to recover from. */
#pragma once

#include "broker/state.h"

struct partition;

/* Loads the remembered state into `broker->cluster`. */
struct link *link_open(struct broker *broker, struct error *error);

/* A look at that state which neither locks nor makes the directory. */
bool link_remembers_users(const char *directory);

void link_connect(struct link *link);

/* Ends all calls, and stays disconnected. */
void link_disconnect(struct link *link);

/* After disconnecting: finishes the write under way, frees the link and calls `done`. */
void link_free(struct link *link, loop_callback *done, void *owner);

/* Whether calls go out at once. */
bool link_is_up(const struct link *link);

/* Whether the broker has just been held up, and has yet to hear what changed meanwhile. That lasts
 * a second at most, since the coordinator may be away. */
bool link_may_be_behind(const struct link *link);

/* A request to the coordinator. The caller fills in all but the last two. */
struct link_call {
    const struct wire_api *api;
    int16_t version;
    const void *request;
    void *response;
    struct arena *arena; /* for the response */

    /* If not `answered`, the outcome is unknown. Otherwise the broker has applied it. */
    void (*done)(struct link_call *call, bool answered);

    struct list_link link;
    int32_t correlation_id;
};

/* It waits for the link if that is down. All that it points to must last until it ends. */
void link_call(struct link *link, struct link_call *call);

/* Ends a call without `done`. */
void link_cancel(struct link_call *call);

/* Asks the coordinator to move this broker's leaderships; false if it cannot be reached. */
bool link_hand_over(struct link *link);

/* Sends the partition's proposal and its report, whichever are due, with the next update. */
void link_send_update(struct link *link, struct partition *partition);
