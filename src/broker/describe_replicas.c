/* The requests that list replicas: their use of the disk, and their moves. */
#include "base/disk.h"
#include "broker/partition.h"
#include "broker/request.h"

/* Calls `visit` for the named partitions of a topic, or with NULL for all. */
typedef void partition_visitor(struct request *request, const struct cluster_topic *topic,
                               int32_t index);

static void visit_topic(struct request *request, const struct cluster_topic *topic,
                        const int32_t *indexes, int32_t count, partition_visitor *visit)
{
    for (int32_t i = 0; i < count; i++)
        if (cluster_partition(topic, indexes ? indexes[i] : i))
            visit(request, topic, indexes ? indexes[i] : i);
}

static void visit_all(struct request *request, partition_visitor *visit)
{
    LIST_EACH (topic, &request->broker->cluster.topics, struct cluster_topic, link)
        visit_topic(request, topic, NULL, topic->partitions.count, visit);
}

static void add_log(struct request *request, const struct cluster_topic *topic, int32_t index)
{
    const struct partition *partition = topic->partitions.items[index].local;
    if (partition == NULL)
        return;
    struct describe_log_dirs_response_result *result =
        ((struct describe_log_dirs_response *)request->response)->results.items;
    if (result->topics.count == 0 || !slice_is(ARRAY_LAST(result->topics).name, topic->name))
        WIRE_PUSH(&request->arena, describe_log_dirs_response_topic, result->topics)->name =
            arena_copy(&request->arena, slice_text(topic->name));
    *WIRE_PUSH(&request->arena, describe_log_dirs_response_partition,
               ARRAY_LAST(result->topics).partitions) =
        (struct describe_log_dirs_response_partition){.index = index,
                                                      .partition_size = partition->log->size_bytes};
}

void describe_log_dirs_handle(struct request *request)
{
    const struct describe_log_dirs_request *body = request->body;
    struct describe_log_dirs_response *response = request->response;
    const char *directory = request->broker->options.directory;
    struct describe_log_dirs_response_result *result =
        WIRE_PUSH(&request->arena, describe_log_dirs_response_result, response->results);
    result->log_dir = slice_text(directory);
    disk_space(directory, &result->total_bytes, &result->usable_bytes); /* or they stay unknown */
    if (body->topics.count == WIRE_NULL_ARRAY)
        visit_all(request, add_log);
    ARRAY_EACH (asked, body->topics)
        visit_topic(request, cluster_topic(&request->broker->cluster, asked->topic),
                    asked->partitions.items, asked->partitions.count, add_log);
    request_respond(request);
}

static void add_move(struct request *request, const struct cluster_topic *topic, int32_t index)
{
    const struct cluster_partition *state = &topic->partitions.items[index];
    if (state->target.count == 0)
        return;
    struct arena *arena = &request->arena;
    struct list_reassignments_response *response = request->response;
    if (response->topics.count == 0 || !slice_is(ARRAY_LAST(response->topics).name, topic->name))
        WIRE_PUSH(arena, list_reassignments_response_topic, response->topics)->name =
            arena_copy(arena, slice_text(topic->name));
    struct list_reassignments_response_partition *answer = WIRE_PUSH(
        arena, list_reassignments_response_partition, ARRAY_LAST(response->topics).partitions);
    struct broker_set removing = broker_set_minus(&state->replicas, &state->target);
    struct broker_set replicas = broker_set_union(&state->target, &removing);
    answer->index = index;
    BROKER_SET_LEND(answer->replicas, replicas);
    BROKER_SET_LEND(answer->adding_replicas, state->adding);
    BROKER_SET_LEND(answer->removing_replicas, removing);
    wire_detach(list_reassignments_response_partition_type(), answer, arena);
}

void describe_reassignments_handle(struct request *request)
{
    const struct list_reassignments_request *body = request->body;
    if (body->topics.count == WIRE_NULL_ARRAY)
        visit_all(request, add_move);
    ARRAY_EACH (asked, body->topics)
        visit_topic(request, cluster_topic(&request->broker->cluster, asked->name),
                    asked->partition_indexes.items, asked->partition_indexes.count, add_move);
    request_respond(request);
}
