/* Applies the access rules around a handler, as guard_rules.c lays down for each
 * request. One that has no entry there is refused to all but superusers. */
#pragma once

#include "broker/request.h"

/* Whether one who has not logged in may send it. */
bool guard_is_public(const struct wire_api *api);

/* Takes what is denied out of the request. False if that is all of it, and it has been answered. */
bool guard_admit(struct request *request);

/* What guard_admit() would answer now, for a request whose rule judges it whole. */
enum kafka_error guard_examine(struct request *request);

/* Puts the denials into the response, and takes out what may not be seen. */
void guard_finish(struct request *request);

/* For guard_rules.c. */
struct guard_check {
    enum {
        GUARD_END,
        GUARD_PUBLIC, /* needs no login */
        GUARD_ANYONE, /* needs no rule, or the handler applies them itself */
        GUARD_DAEMON, /* not even for superusers */
        GUARD_WHOLE,  /* the request names one resource; the cluster needs no name */
        GUARD_EACH,   /* each item of an array does, and is refused by itself */
        GUARD_EVERY,  /* the same, but one refusal is that of all */
        GUARD_SHOWN,  /* each item of an array in the response does, and is left out */
    } how;
    enum kafka_acl_operation operation;
    enum kafka_acl_resource resource;
    size_t array_offset;
    size_t item_size;
    size_t name_offset; /* in the item, or in the request */

    /* In place of the three above: judges an item, or the request, and may change it. */
    enum kafka_error (*judge)(struct request *request, void *item);
};

struct guard_rule {
    const struct wire_api *api;
    struct guard_check checks[3];
    void (*finish)(struct request *request); /* optional */
};

/* NULL if there is none. */
const struct guard_rule *guard_rule_for(const struct wire_api *api);

/* KAFKA_NONE, or the denial that goes with that kind of resource. */
enum kafka_error guard_judge(const struct request *request, enum kafka_acl_operation operation,
                             enum kafka_acl_resource resource, struct slice name);

/* Keeps those items of an array in a message that pass a check. */
void guard_sift(struct request *request, const struct guard_check *check, void *array);
