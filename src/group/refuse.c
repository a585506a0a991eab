/* Where each response carries an error that concerns the whole call. */
#include "group/internal.h"

static void refuse_join(struct shard_call *call, int16_t code)
{
    const struct join_group_request *request = call->request;
    *(struct join_group_response *)call->response = (struct join_group_response){
        .error_code = code,
        .generation_id = -1,
        .member_id = code == KAFKA_UNKNOWN_MEMBER_ID ? SLICE_NULL : request->member_id};
}

/* The first version has room for an error only beside each partition. */
static void refuse_fetch(struct shard_call *call, int16_t code)
{
    const struct groups_fetch *fetch = call->request;
    struct offset_fetch_response_group *response = call->response;
    response->error_code = code;
    response->topics.count = 0;
    if (call->version > 1)
        return;
    ARRAY_EACH (topic, fetch->group->topics) {
        struct offset_fetch_response_topic *answers =
            WIRE_PUSH(call->arena, offset_fetch_response_topic, response->topics);
        answers->name = topic->name;
        ARRAY_EACH (index, topic->partitions)
            *WIRE_PUSH(call->arena, offset_fetch_response_partition, answers->partitions) =
                (struct offset_fetch_response_partition){
                    .index = *index, .offset = -1, .metadata = slice_text(""), .error_code = code};
    }
}

void groups_refuse(struct shard_call *call, enum kafka_error error)
{
    const struct wire_api *api = call->api;
    void *response = call->response;
    int16_t code = (int16_t)error;
    if (api == &join_group_api)
        refuse_join(call, code);
    else if (api == &sync_group_api)
        *(struct sync_group_response *)response = (struct sync_group_response){.error_code = code};
    else if (api == &heartbeat_api)
        ((struct heartbeat_response *)response)->error_code = code;
    else if (api == &leave_group_api)
        *(struct leave_group_response *)response =
            (struct leave_group_response){.error_code = code};
    else if (api == &offset_commit_api)
        SHARD_OUTCOMES(call->arena, ((struct offset_commit_response *)response)->topics,
                       ((const struct offset_commit_request *)call->request)->topics,
                       partition->index, code);
    else if (api == &txn_offset_commit_api)
        SHARD_OUTCOMES(call->arena, ((struct txn_offset_commit_response *)response)->topics,
                       ((const struct txn_offset_commit_request *)call->request)->topics,
                       partition->index, code);
    else if (api == &offset_fetch_api)
        refuse_fetch(call, code);
    else if (api == &offset_delete_api)
        *(struct offset_delete_response *)response =
            (struct offset_delete_response){.error_code = code};
    else if (api == &describe_groups_api)
        *(struct describe_groups_response_group *)response =
            (struct describe_groups_response_group){
                .error_code = code, .group_id = call->key, .authorized_operations = INT32_MIN};
    else if (api == &list_groups_api)
        *(struct list_groups_response *)response =
            (struct list_groups_response){.error_code = code};
    else
        ((struct delete_groups_response_result *)response)->error_code = code;
}
