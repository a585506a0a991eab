/* The requests that a broker serves. This table is also what it advertises. */
#include "broker/request.h"

static const struct handler handlers[] = {
    {&produce_api, produce_handle, produce_prepare},
    {&fetch_api, fetch_handle, NULL},
    {&list_offsets_api, offsets_list, NULL},
    {&metadata_api, metadata_handle, NULL},
    {&api_versions_api, handlers_api_versions, NULL},
    {&create_topics_api, forward_handle, NULL},
    {&delete_topics_api, forward_handle, NULL},
    {&delete_records_api, trim_delete_records, NULL},
    {&init_producer_id_api, produce_init_producer_id, NULL},
    {&offset_for_leader_epoch_api, offsets_for_leader_epoch, NULL},
    {&describe_configs_api, describe_configs_handle, NULL},
    {&alter_configs_api, forward_handle, NULL},
    {&describe_log_dirs_api, describe_log_dirs_handle, NULL},
    {&create_partitions_api, forward_handle, NULL},
    {&elect_leaders_api, forward_handle, NULL},
    {&incremental_alter_configs_api, forward_handle, NULL},
    {&alter_reassignments_api, forward_handle, NULL},
    {&list_reassignments_api, describe_reassignments_handle, NULL},
    {&describe_cluster_api, metadata_describe_cluster, NULL},
};

const struct handler *handlers_find(int16_t key)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (handlers[i].api->key == key)
            return &handlers[i];
    return NULL;
}

void handlers_api_versions(struct request *request)
{
    struct api_versions_response *response = request->response;
    bool understood = request->body != NULL;
    if (!understood) { /* the client reads this as version 0, and asks again */
        response->error_code = KAFKA_UNSUPPORTED_VERSION;
        request->header.version = 0;
    }
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        const struct wire_api *api = handlers[i].api;
        /* Older librdkafka compresses only if it sees Produce 0, which it never sends.
         * Kafka 4 lists it for the same reason. */
        int16_t min_version = (int16_t)(api == &produce_api ? 0 : api->min_version);
        if (understood || api == &api_versions_api)
            *WIRE_PUSH(&request->arena, api_versions_response_api_key, response->api_keys) =
                (struct api_versions_response_api_key){api->key, min_version, api->max_version};
    }
    request_respond(request);
}
