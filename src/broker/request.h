/* One client's request on its way through a handler.
 *
 * A connection's requests take their turns in order, and their responses leave in
 * order. A handler fills in `response` and calls request_respond(), at once or from
 * a later callback. A request outlives a connection that is closed under it. */
#pragma once

#include "broker/state.h"
#include "net/channel.h"
#include "wire/message.h"

struct request;
typedef void request_handler(struct request *request);

struct handler {
    const struct wire_api *api;
    request_handler *handle;

    /* Optional: work that changes no broker state, and so need not wait for the request's
     * turn. It checks rights for itself, and ends with request_prepared(). */
    request_handler *prepare;
};

struct request {
    struct broker *broker;
    struct peer *peer;
    const struct handler *handler;
    struct request_header header;
    struct arena arena; /* freed once the response is encoded */
    void *body;         /* points into `frame` */
    void *response;     /* starts with its defaults */
    struct frame *frame;
    void *work;         /* the handler's */
    size_t other_bytes; /* that the handler holds outside the arena */

    /* A handler that waits sets this, to end the request now. It is called at most
     * once: at the deadline, or when the connection has closed. */
    request_handler *hurry;
    int64_t deadline_ms;     /* looked at four times a second; 0 for none */
    bool yields_to_others;   /* hurry it also when another kind of request stands behind it */
    bool yields_to_its_like; /* and then also for one of its own kind */

    /* The rest is for peer.c, forward.c and consult.c. */
    struct list_link link;
    enum {
        REQUEST_ARRIVED,
        REQUEST_PREPARING,
        REQUEST_READY,
        REQUEST_RUNNING,
        REQUEST_WAITING,
        REQUEST_DONE,
    } state;
    size_t counted_bytes; /* in the connection's sum */
    int64_t arrived_us;
    struct forward *forward;
    struct consultation *consultation;
    bool guarded; /* guard.c has a say in the response */
    void *denied; /* its answers for the parts that it took out */
    bool bare;    /* a SASL token with no header, to be answered so */
    bool silent;
    bool fatal;
};

/* NULL if the broker does not serve that request. */
const struct handler *handlers_find(int16_t key);

void request_prepared(struct request *request);

/* Has `hurry` called after `timeout_ms` at the latest. */
void request_limit_wait(struct request *request, int64_t timeout_ms, request_handler *hurry);

/* Lets the next request start if it is of the same kind, and frees the frame, which nothing
 * may point into any longer. */
void request_step_aside(struct request *request);

void request_respond(struct request *request);

/* Ends it with no response. With `close`, the connection ends after those before it. */
void request_drop(struct request *request, bool close);

/* Logs a client's fault. A flood of them is cut short. */
PRINTF_LIKE(2, 3) void request_complain(const struct request *request, const char *text, ...);

/* The handlers, by file. */
request_handler handlers_api_versions;
request_handler metadata_handle, metadata_describe_cluster;
request_handler produce_prepare, produce_handle;
request_handler fetch_handle;
request_handler offsets_list, offsets_for_leader_epoch;
request_handler trim_delete_records;
request_handler describe_configs_handle;
request_handler describe_log_dirs_handle, describe_reassignments_handle;
request_handler forward_handle;
request_handler login_handshake, login_authenticate;
request_handler permissions_describe_rules, permissions_describe_users, permissions_forward_users;
request_handler consult_find_coordinator;
request_handler group_requests_handle, group_requests_heartbeat, group_requests_commit,
    group_requests_fetch, group_requests_describe, group_requests_delete, group_requests_list;
request_handler txn_requests_handle, txn_requests_init, txn_requests_add_offsets,
    txn_requests_commit_offsets, txn_requests_describe, txn_requests_list;
request_handler txn_rescue_describe_producers, txn_rescue_write_markers;
request_handler mirror_prepare, mirror_handle;
