/* The topics that an administrator's command is about: those it names, or else all. */
#pragma once

#include "client/client.h"
#include "client/span.h"

struct topic_list {
    ARRAY(struct catalog_topic *) topics;
};

/* Checks the names and adds them to the catalog, so that one question covers them all. */
bool topic_list_announce(struct client *client, char *const *names, int32_t count,
                         struct error *error);

/* Whether it is one of the cluster's own. */
bool topic_list_is_internal(const struct catalog_topic *topic);

/* In order of name. `internal` says whether "all" takes in the cluster's own. */
bool topic_list_find(struct client *client, char *const *names, int32_t count, bool internal,
                     struct topic_list *list, struct error *error);

/* The same, as an empty span for each partition. */
bool topic_list_spans(struct client *client, char *const *names, int32_t count, bool internal,
                      struct spans *spans, struct error *error);
