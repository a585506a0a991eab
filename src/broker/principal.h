/* Who a connection's other side is, and what it may do. */
#pragma once

#include "broker/request.h"

/* Zeroed, it has not been looked at. */
struct principal {
    enum {
        PRINCIPAL_UNSEEN,
        PRINCIPAL_STRANGER, /* may only log in */
        PRINCIPAL_USER,     /* may do what the rules allow */
        PRINCIPAL_SUPER,    /* may do anything that a client can */
    } kind;
    bool daemon;       /* may follow, and make the requests between brokers */
    bool by_password;  /* it has logged in, or begun to, so nothing else says who it is */
    bool private_link; /* nobody can listen in */
    char *name;        /* of a user */
};

/* Goes by what the connection proves, once its first frame has begun. False if it may not stay. */
bool principal_identify(struct peer *peer, struct error *error);

void principal_set(struct principal *principal, int kind, const char *name);

/* After users have changed: whether the connection is still somebody's. */
bool principal_review(struct peer *peer);

/* A null name asks whether it may do that to any resource of the kind. */
bool principal_may(const struct request *request, enum kafka_acl_operation operation,
                   enum kafka_acl_resource resource, struct slice name);

bool principal_may_on_cluster(const struct request *request, enum kafka_acl_operation operation);
bool principal_may_create_topic(const struct request *request, struct slice name);

/* All that it may do to the resource, as Kafka's field of bits. */
int32_t principal_operations(const struct request *request, enum kafka_acl_resource resource,
                             struct slice name);
