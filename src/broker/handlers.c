/* The requests that a broker serves. This table is also what it advertises. */
#include "broker/courier.h"
#include "broker/peer.h"

#define ZERO_FEATURE_VERSION 4

static const struct handler handlers[] = {
    {&produce_api, produce_handle, produce_prepare},
    {&fetch_api, fetch_handle, NULL},
    {&list_offsets_api, offsets_list, NULL},
    {&metadata_api, metadata_handle, NULL},
    {&offset_commit_api, group_requests_commit, NULL},
    {&offset_fetch_api, group_requests_fetch, NULL},
    {&find_coordinator_api, consult_find_coordinator, NULL},
    {&join_group_api, group_requests_handle, NULL},
    {&heartbeat_api, group_requests_heartbeat, NULL},
    {&leave_group_api, group_requests_handle, NULL},
    {&sync_group_api, group_requests_handle, NULL},
    {&describe_groups_api, group_requests_describe, NULL},
    {&list_groups_api, group_requests_list, NULL},
    {&sasl_handshake_api, login_handshake, NULL},
    {&api_versions_api, handlers_api_versions, NULL},
    {&create_topics_api, forward_handle, NULL},
    {&delete_topics_api, forward_handle, NULL},
    {&delete_records_api, trim_delete_records, NULL},
    {&init_producer_id_api, txn_requests_init, NULL},
    {&offset_for_leader_epoch_api, offsets_for_leader_epoch, NULL},
    {&add_partitions_to_txn_api, txn_requests_handle, NULL},
    {&add_offsets_to_txn_api, txn_requests_add_offsets, NULL},
    {&end_txn_api, txn_requests_handle, NULL},
    {&write_txn_markers_api, txn_rescue_write_markers, NULL},
    {&txn_offset_commit_api, txn_requests_commit_offsets, NULL},
    {&describe_acls_api, permissions_describe_rules, NULL},
    {&create_acls_api, forward_handle, NULL},
    {&delete_acls_api, forward_handle, NULL},
    {&describe_configs_api, describe_configs_handle, NULL},
    {&alter_configs_api, forward_handle, NULL},
    {&describe_log_dirs_api, describe_log_dirs_handle, NULL},
    {&sasl_authenticate_api, login_authenticate, NULL},
    {&create_partitions_api, forward_handle, NULL},
    {&delete_groups_api, group_requests_delete, NULL},
    {&elect_leaders_api, forward_handle, NULL},
    {&incremental_alter_configs_api, forward_handle, NULL},
    {&alter_reassignments_api, forward_handle, NULL},
    {&list_reassignments_api, describe_reassignments_handle, NULL},
    {&offset_delete_api, group_requests_handle, NULL},
    /* There are none, but Kafka's tool asks before it shows a user. */
    {&describe_quotas_api, request_respond, NULL},
    {&describe_users_api, permissions_describe_users, NULL},
    {&alter_users_api, permissions_forward_users, NULL},
    {&describe_cluster_api, metadata_describe_cluster, NULL},
    {&describe_producers_api, txn_rescue_describe_producers, NULL},
    {&describe_transactions_api, txn_requests_describe, NULL},
    {&list_transactions_api, txn_requests_list, NULL},
    {&mirror_api, mirror_handle, mirror_prepare},
    {&unregister_broker_api, forward_handle, NULL},
};

const struct handler *handlers_find(int16_t key)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (handlers[i].api->key == key)
            return &handlers[i];
    return courier_handler(key);
}

/* Some clients, such as kafkajs, stop consuming until a heartbeat is answered. These do not. */
static bool pipelines_heartbeats(const struct api_versions_request *body)
{
    static const char *const marks[] = {"apache-kafka-java", "rdkafka", "confluent-kafka"};
    for (size_t i = 0; body->client_software_name.data && i < COUNT_OF(marks); i++)
        if (slice_find(body->client_software_name, slice_text(marks[i])))
            return true;
    return false;
}

static void tell_features(struct request *request)
{
    const struct cluster *cluster = &request->broker->cluster;
    struct api_versions_response *response = request->response;
    struct slice name = slice_text("transaction.version");
    int16_t level = (int16_t)cluster->config.transaction_version;
    response->finalized_features_epoch = cluster->version;
    *WIRE_PUSH(&request->arena, api_versions_response_finalized_feature,
               response->finalized_features) =
        (struct api_versions_response_finalized_feature){name, level, level};
    if (request->header.version >= ZERO_FEATURE_VERSION)
        *WIRE_PUSH(&request->arena, api_versions_response_supported_feature,
                   response->supported_features) =
            (struct api_versions_response_supported_feature){name, 0, 2};
}

void handlers_api_versions(struct request *request)
{
    struct api_versions_response *response = request->response;
    bool understood = request->body != NULL;
    if (!understood) { /* the client reads this as version 0, and asks again */
        response->error_code = KAFKA_UNSUPPORTED_VERSION;
        request->header.version = 0;
    } else {
        request->peer->pipelines_heartbeats |= pipelines_heartbeats(request->body);
        tell_features(request);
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
