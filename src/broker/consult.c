#include "broker/consult.h"

#include "base/clock.h"
#include "broker/forward.h"
#include "broker/peer.h"

#define CREATE_WAIT_MS (3 * SECOND_MS)
#define KEYS_MAX 100000
#define BATCHED_FIND_VERSION 4

struct part {
    struct ticket ticket;
    struct request *request;
};

struct consultation {
    ARRAY(struct part *) parts; /* in the arena */
    int32_t waiting;
    request_handler *finish;
};

static struct consultation *consultation_of(struct request *request)
{
    if (request->consultation == NULL)
        request->consultation = ARENA_NEW(&request->arena, struct consultation);
    return request->consultation;
}

static void count_down(struct request *request)
{
    if (--request->consultation->waiting == 0)
        request->consultation->finish(request);
}

static void on_done(struct ticket *ticket)
{
    count_down(((struct part *)ticket)->request);
}

struct ticket *consult_add(struct request *request, const struct host_kind *kind, struct slice key)
{
    struct consultation *consultation = consultation_of(request);
    struct part *part = ARENA_NEW(&request->arena, struct part);
    part->request = request;
    part->ticket = (struct ticket){
        .call = {.api = request->handler->api,
                 .version = request->header.version,
                 .key = key,
                 .request = request->body,
                 .response = request->response,
                 .arena = &request->arena,
                 .client_id = request->header.client_id,
                 .client_host = request->peer->address.host,
                 .pipelines = request->peer->pipelines_heartbeats},
        .kind = kind,
        .partition = -1,
        .done = on_done,
    };
    WIRE_PUSH_VALUE(&request->arena, consultation->parts, part);
    return &part->ticket;
}

bool consult_limit(struct request *request, int32_t key_count)
{
    if (key_count <= KEYS_MAX)
        return true;
    request_complain(request, "%s names %d groups or transactions; the limit is %d",
                     request->handler->api->name, key_count, KEYS_MAX);
    request_drop(request, true);
    return false;
}

void consult_add_all(struct request *request, const struct host_kind *kind)
{
    const struct cluster_topic *topic = hosts_topic(request->broker, kind);
    for (int32_t i = 0; topic && i < topic->partitions.count; i++) {
        if (topic->partitions.items[i].leader != request->broker->identity.broker_id)
            continue;
        struct ticket *ticket = consult_add(request, kind, SLICE_NULL);
        ticket->partition = i;
        ticket->reads_only = true;
    }
}

static void withdraw(struct request *request)
{
    ARRAY_EACH (part, request->consultation->parts) {
        (*part)->ticket.call.hung_up = request->peer->channel == NULL;
        hosts_withdraw(&(*part)->ticket);
    }
}

void consult_start(struct request *request, request_handler *finish)
{
    struct consultation *consultation = consultation_of(request);
    consultation->finish = finish;
    consultation->waiting = consultation->parts.count + 1;
    request->hurry = withdraw;
    request->deadline_ms = 0;
    ARRAY_EACH (part, consultation->parts)
        hosts_submit(request->broker, &(*part)->ticket);
    count_down(request);
}

void consult_by_first_field(struct request *request, const struct host_kind *kind)
{
    assert(request->handler->api->request()->fields[0].kind == WIRE_string);
    consult_add(request, kind, *(const struct slice *)request->body);
    consult_start(request, request_respond);
}

void consult_make_topic(struct request *request, const struct host_kind *kind,
                        void (*then)(struct request *request, void *unused))
{
    if (hosts_topic(request->broker, kind)) {
        then(request, NULL);
        return;
    }
    struct create_topics_request *creation = WIRE_NEW(&request->arena, create_topics_request);
    *WIRE_PUSH(&request->arena, create_topics_request_topic, creation->topics) =
        (struct create_topics_request_topic){
            .name = slice_text(kind->topic), .num_partitions = -1, .replication_factor = -1};
    forward_call(request, &create_topics_api, create_topics_api.max_version, creation,
                 CREATE_WAIT_MS, then);
}

static const struct host_kind *kind_sought(const struct request *request)
{
    int8_t type = ((const struct find_coordinator_request *)request->body)->key_type;
    return type == KAFKA_COORDINATOR_GROUP         ? &host_groups
           : type == KAFKA_COORDINATOR_TRANSACTION ? &host_txns
                                                   : NULL;
}

static struct find_coordinator_response_coordinator find(struct request *request, struct slice key)
{
    struct find_coordinator_response_coordinator answer = {
        .key = key, .node_id = -1, .port = -1, .error_code = KAFKA_INVALID_REQUEST};
    const struct host_kind *kind = kind_sought(request);
    if (kind == NULL)
        return answer;
    int32_t id = hosts_leader_of(request->broker, kind, key);
    const struct cluster_broker *leader = cluster_broker(&request->broker->cluster, id);
    answer.error_code = leader ? KAFKA_NONE : KAFKA_COORDINATOR_NOT_AVAILABLE;
    if (leader) {
        answer.node_id = id;
        answer.host = arena_copy(&request->arena, slice_text(leader->address.host));
        answer.port = leader->address.port;
    }
    return answer;
}

static void answer_find(struct request *request, void *unused)
{
    (void)unused;
    const struct find_coordinator_request *body = request->body;
    struct find_coordinator_response *response = request->response;
    ARRAY_EACH (key, body->keys)
        WIRE_PUSH_VALUE(&request->arena, response->coordinators, find(request, *key));
    if (request->header.version < BATCHED_FIND_VERSION) {
        struct find_coordinator_response_coordinator found = find(request, body->key);
        response->error_code = found.error_code;
        response->node_id = found.node_id;
        response->host = found.host;
        response->port = found.port;
    }
    request_respond(request);
}

void consult_find_coordinator(struct request *request)
{
    if (exile_turns_away(request))
        return;
    if (kind_sought(request))
        consult_make_topic(request, kind_sought(request), answer_find);
    else
        answer_find(request, NULL);
}
