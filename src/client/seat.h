/* Telling at once that a group's member on this machine has died.
 *
 * A member holds a seat: a socket in the abstract namespace, which the kernel frees however the
 * process ends. Its instance id names the seat, so whoever finds the seat free, or now sits in
 * it, need not wait for the member's session to time out.
 *
 *     web1-5f0c22d1-0.4711     host, boot and network namespace, seat, process
 */
#pragma once

#include "client/client.h"

#define SEAT_NAME_MAX 128

struct seat {
    int fd;
    char name[SEAT_NAME_MAX]; /* the next to take it has the same */
    char instance_id[SEAT_NAME_MAX + 16];
};

/* Takes the first that is free. The client must have loaded its catalog. */
bool seat_take(struct seat *seat, const struct client *client, const char *group,
               struct error *error);

/* Takes the seat of that member, which is possible only if it ran here and has died. `own`,
 * which may be NULL, counts as taken from whoever else had it. */
bool seat_take_from(struct seat *seat, const struct client *client, const char *group,
                    struct slice instance_id, const struct seat *own);

void seat_leave(struct seat *seat);
