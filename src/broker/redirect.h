/* Telling a client that came to the wrong broker where the leader is, so that it can go there at
 * once, with no back-off and no request for metadata. */
#pragma once

#include "broker/request.h"
#include "wire/field.h"

/* If `code` is a refusal of that kind and this broker knows better, fills in `leader` and adds it
 * to `endpoints`, a response's array of struct node_endpoint. */
void redirect(struct request *request, const struct cluster_topic *topic, int32_t index, int code,
              struct current_leader *leader, wire_array *endpoints);
