/* What a fetch has to say of one partition. */
#pragma once

#include "broker/fetch_session.h"
#include "broker/request.h"

/* Fills in `entry->answer` but for the records, and takes in a follower's progress.
 * Returns the offset up to which records may be read, or -1 if the answer cannot wait. */
int64_t fetch_entry_examine(struct fetch_entry *entry, struct request *request);

/* Adds what was read to the answer. */
void fetch_entry_add_records(struct fetch_entry *entry, struct request *request,
                             const struct log_read *read);

/* Whether the answer says anything that the client has not been told. */
bool fetch_entry_has_news(const struct fetch_entry *entry);

/* Moves the answer into the response. */
void fetch_entry_tell(struct fetch_entry *entry, struct request *request);
