#include "client/client.h"

#include "base/clock.h"

#include <stdio.h>

/* How long a question may stay open before another broker is asked too. */
#define HEDGE_MS 150

/* The least time from an answer to the next question in the background. */
#define REST_MS 50

/* In one answer, and with all the addresses that they have had while a tool runs. */
#define BROKERS_MAX 2000
#define NODES_MAX 10000

static void drop_questions(struct catalog *catalog)
{
    ARRAY_EACH (question, catalog->questions)
        call_free(question->call);
    ARRAY_FREE(catalog->questions);
}

void catalog_free(struct catalog *catalog)
{
    drop_questions(catalog);
    TABLE_EACH (topic, &catalog->topics, struct catalog_topic) {
        ARRAY_EACH (partition, topic->partitions) {
            ARRAY_FREE(partition->replicas);
            ARRAY_FREE(partition->in_sync);
        }
        ARRAY_FREE(topic->partitions);
        memory_free(topic->name);
        memory_free(topic);
    }
    table_free(&catalog->topics);
}

void catalog_forget(struct client *client)
{
    catalog_free(&client->catalog);
    client->catalog = (struct catalog){.informant = client->catalog.informant};
}

struct catalog_topic *catalog_get(const struct client *client, struct slice name)
{
    return table_get(&client->catalog.topics, name);
}

struct uuid catalog_id_of(const struct client *client, const char *name)
{
    const struct catalog_topic *topic = catalog_get(client, slice_text(name));
    return topic ? topic->id : (struct uuid){0};
}

const struct catalog_partition *catalog_partition_of(const struct client *client,
                                                     const struct span *span)
{
    return &catalog_get(client, slice_text(span->topic))->partitions.items[span->partition];
}

struct catalog_topic *catalog_add(struct client *client, struct slice name)
{
    struct catalog_topic *topic = catalog_get(client, name);
    if (topic == NULL) {
        topic = MEMORY_NEW(struct catalog_topic);
        topic->name = slice_to_string(name);
        topic->error_code = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
        table_put(&client->catalog.topics, slice_make(topic->name, name.size), topic);
    }
    return topic;
}

static void learn_partitions(struct catalog_topic *topic,
                             const struct metadata_response_topic *told)
{
    while (topic->partitions.count < told->partitions.count)
        *ARRAY_PUSH(topic->partitions) =
            (struct catalog_partition){.leader_id = -1, .leader_epoch = -1};
    ARRAY_EACH (news, told->partitions) {
        if (news->index < 0 || news->index >= topic->partitions.count)
            continue;
        struct catalog_partition *partition = &topic->partitions.items[news->index];
        if (news->leader_epoch >= 0 && news->leader_epoch < partition->leader_epoch)
            continue;
        partition->leader_id = news->leader_id;
        partition->leader_epoch = news->leader_epoch;
        ARRAY_ASSIGN(partition->replicas, news->replica_nodes);
        ARRAY_ASSIGN(partition->in_sync, news->isr_nodes);
    }
}

static void learn_topic(struct catalog_topic *topic, const struct metadata_response_topic *told)
{
    topic->error_code = told->error_code;
    if (told->error_code != KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
        topic->missing_since_ms = 0;
    else if (topic->missing_since_ms == 0)
        topic->missing_since_ms = clock_steady_ms();
    if (told->error_code != KAFKA_NONE)
        return;
    if (!uuid_is_none(topic->id) && !uuid_is_none(told->topic_id) &&
        !uuid_equal(topic->id, told->topic_id)) {
        topic->replaced = true;
        return;
    }
    topic->id = told->topic_id;
    topic->internal = told->is_internal;
    learn_partitions(topic, told);
}

static void check_answer(const struct client *client, struct catalog_question question)
{
    struct call *call = question.call;
    const struct metadata_response *response = call->response;
    if (!call->failed && (response->brokers.count > BROKERS_MAX || client->nodes.count > NODES_MAX))
        call->failed = !error_set(&call->error, ERROR_FAILED, "broker %s names too many brokers",
                                  address_format(&question.node->control.address).text);
}

static void learn(struct client *client, const struct metadata_response *response, bool wants_all)
{
    ARRAY_EACH (node, client->nodes)
        (*node)->listed = false;
    /* A broker that is not listed keeps its id: the one who answered may be behind. */
    ARRAY_EACH (broker, response->brokers) {
        struct client_node *former = client_node(client, broker->node_id);
        if (former)
            former->id = -1;
        struct address address = address_make(broker->host, broker->port);
        struct client_node *node = client_node_at(client, &address);
        node->id = broker->node_id;
        node->listed = true;
    }
    client->catalog.controller_id = response->controller_id;
    snprintf(client->catalog.cluster_id, sizeof client->catalog.cluster_id, "%.*s",
             SLICE_PRINT(response->cluster_id));
    ARRAY_EACH (told, response->topics) {
        if (!catalog_get(client, told->name) &&
            !(wants_all && kafka_topic_name_check(told->name, &(struct error){0})))
            continue;
        struct catalog_topic *topic = catalog_add(client, told->name);
        int32_t before = topic->partitions.count;
        learn_topic(topic, told);
        client->catalog.partition_total += topic->partitions.count - before;
    }
}

static void take_answer(struct client *client, struct catalog_question question)
{
    struct catalog *catalog = &client->catalog;
    int64_t now_ms = clock_steady_ms();
    check_answer(client, question);
    if (question.call->failed) {
        catalog->trouble = question.call->error;
        catalog->refusals += catalog->trouble.kind != ERROR_RETRY;
        catalog->failures++;
        catalog->ask_at_ms = now_ms + client_backoff_ms(catalog->failures / client->nodes.count);
    } else {
        const struct metadata_request *request = question.call->request;
        learn(client, question.call->response, request->topics.count == WIRE_NULL_ARRAY);
        catalog->informant = question.node;
        catalog->answer_count++;
        catalog->answered_ms = now_ms;
        catalog->failures = catalog->refusals = 0;
        catalog->ask_at_ms = now_ms + REST_MS;
    }
    call_free(question.call);
}

void catalog_collect(struct client *client)
{
    struct catalog *catalog = &client->catalog;
    for (int32_t i = 0; i < catalog->questions.count;) {
        struct catalog_question question = catalog->questions.items[i];
        if (!question.call->finished) {
            i++;
            continue;
        }
        ARRAY_REMOVE(catalog->questions, i, 1);
        take_answer(client, question);
    }
}

static void ask(struct client *client, struct client_node *node)
{
    struct catalog *catalog = &client->catalog;
    struct call *call = call_create(&metadata_api);
    struct metadata_request *request = call->request;
    request->allow_auto_topic_creation = catalog->scope == CATALOG_CREATE;
    if (catalog->scope == CATALOG_ALL) {
        request->topics.count = WIRE_NULL_ARRAY;
    } else {
        TABLE_EACH (topic, &catalog->topics, struct catalog_topic)
            WIRE_PUSH(&call->arena, metadata_request_topic, request->topics)->name =
                slice_text(topic->name);
    }
    *ARRAY_PUSH(catalog->questions) = (struct catalog_question){call, node};
    catalog->ask_at_ms = clock_steady_ms() + HEDGE_MS;
    connection_send(&node->control, call);
}

/* In turn, so that a broker that is cut off from the others cannot keep us misinformed. */
static struct client_node *next_free_node(struct client *client, bool even_if_slow)
{
    for (int32_t i = 0; i < client->nodes.count; i++) {
        int32_t index = (client->catalog.next_node + i) % client->nodes.count;
        struct client_node *node = client->nodes.items[index];
        if (!connection_busy(&node->control) && (even_if_slow || !connection_slow(&node->data))) {
            client->catalog.next_node = index + 1;
            return node;
        }
    }
    return NULL;
}

void catalog_refresh(struct client *client)
{
    if (clock_steady_ms() < client->catalog.ask_at_ms) {
        client_wake_by(client, client->catalog.ask_at_ms);
        return;
    }
    struct client_node *node = next_free_node(client, false);
    if (node || (node = next_free_node(client, true)))
        ask(client, node);
}

void catalog_keep_fresh(struct client *client, int64_t max_age_ms)
{
    if (clock_steady_ms() - client->catalog.answered_ms > max_age_ms)
        catalog_refresh(client);
}

static bool await_answer(struct client *client, struct error *error)
{
    struct catalog *catalog = &client->catalog;
    struct stopwatch stopwatch = {0};
    for (int64_t before = catalog->answer_count; catalog->answer_count == before;) {
        stopwatch_lap(&stopwatch);
        if (catalog->failures > 0)
            *error = catalog->trouble;
        else
            error_format(error, ERROR_RETRY, "broker %s: no answer",
                         address_format(&client->nodes.items[0]->control.address).text);
        if (catalog->refusals >= client->nodes.count && error->kind != ERROR_RETRY)
            return false;
        if (!client_bear(client, stopwatch.total_ms, error))
            return false;
        catalog_refresh(client);
        client_wait(client, CLIENT_TICK_MS);
    }
    return true;
}

bool catalog_load(struct client *client, enum catalog_scope scope, struct error *error)
{
    struct catalog *catalog = &client->catalog;
    drop_questions(catalog);
    catalog->scope = scope;
    catalog->ask_at_ms = 0;
    if (catalog->informant && !connection_busy(&catalog->informant->control))
        ask(client, catalog->informant);
    bool loaded = await_answer(client, error);
    catalog->scope = CATALOG_NAMED;
    return loaded;
}

static bool check_topic(const struct catalog_topic *topic, bool create, struct error *error)
{
    if (topic->error_code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION && create)
        return error_set(error, ERROR_RETRY,
                         "there is no topic %s and the cluster has not created it; "
                         "try 'mq-topic create %s'",
                         topic->name, topic->name);
    if (topic->error_code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
        return error_set(error, ERROR_FAILED,
                         "there is no topic %s; 'mq-topic list' shows them all", topic->name);
    bool empty = topic->error_code == KAFKA_NONE && topic->partitions.count == 0;
    return call_check_code(empty ? KAFKA_LEADER_NOT_AVAILABLE : topic->error_code, SLICE_NULL,
                           error) ||
           error_wrap(error, "topic %s", topic->name);
}

struct catalog_topic *catalog_find(struct client *client, const char *name, bool create,
                                   struct error *error)
{
    if (!kafka_topic_name_check(slice_text(name), error))
        return NULL;
    struct catalog_topic *topic = catalog_add(client, slice_text(name));
    if (check_topic(topic, create, error))
        return topic;
    struct retry retry = {0};
    do {
        if (!catalog_load(client, create ? CATALOG_CREATE : CATALOG_NAMED, error))
            return NULL;
        if (check_topic(topic, create, error))
            return topic;
    } while (client_retry(client, &retry, error));
    return NULL;
}
