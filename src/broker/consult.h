/* Putting a client's request to the shards that it concerns. A handler adds a ticket for
 * each key that the request names, and then calls consult_start(). */
#pragma once

#include "broker/host.h"
#include "broker/request.h"

/* The ticket's call has the whole request and response, until the caller says otherwise. */
struct ticket *consult_add(struct request *request, const struct host_kind *kind, struct slice key);

/* For a request that names many keys. False, and the connection is closed, if they are too many. */
bool consult_limit(struct request *request, int32_t key_count);

/* Adds a ticket for each of the kind's shards that this broker leads. */
void consult_add_all(struct request *request, const struct host_kind *kind);

/* Calls `finish` when all tickets are back. */
void consult_start(struct request *request, request_handler *finish);

/* All of it, for a request whose first field is its one key, and which may write. */
void consult_by_first_field(struct request *request, const struct host_kind *kind);

/* Calls `then` once the kind's topic exists, or could not be made in time. */
void consult_make_topic(struct request *request, const struct host_kind *kind,
                        void (*then)(struct request *request, void *unused));
