/* The way to the broker that coordinates a group or a transactional id, through failures and
 * elections. It has a connection of its own, so a request that is held back delays no other. */
#pragma once

#include "client/request.h"

enum coordinator_kind { COORDINATOR_GROUP, COORDINATOR_TRANSACTION };

/* Set the first three members and zero the rest. */
struct coordinator {
    struct client *client;
    enum coordinator_kind kind;
    const char *key; /* the group or the transactional id */

    bool known; /* `connection` leads to it */
    struct connection connection;
    struct call *question;
    int32_t next_node;
    int64_t ask_at_ms;
    int failures; /* in a row */
    struct error trouble;
};

void coordinator_free(struct coordinator *coordinator);

/* As request_make(), at the coordinator. After an ERROR_RETRY it is looked up again. */
bool coordinator_request(struct coordinator *coordinator, struct client_request *request,
                         struct error *error);

/* For those who send their own calls over `connection`, and call this every tick. It never
 * waits. False, with the cause in `trouble`, while the coordinator is not known. With `doubt`
 * it asks again now and then, and fails the calls under way if another broker has taken over. */
bool coordinator_advance(struct coordinator *coordinator, bool doubt);

/* After an ERROR_RETRY from it. */
void coordinator_forget(struct coordinator *coordinator, const struct error *why);
