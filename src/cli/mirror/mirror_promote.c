/* Ending the mirroring of a topic, which takes only the target. */
#include "cli/mirror/mirror_state.h"
#include "client/admin.h"
#include "client/request.h"
#include "client/topic_list.h"

/* A leader that has yet to hear of it would refuse the first producer for good. */
static void await_promotion(struct client *client, const struct catalog_topic *topic)
{
    struct retry retry = {0};
    for (int32_t i = 0; i < topic->partitions.count;) {
        struct client_node *leader = client_node(client, topic->partitions.items[i].leader_id);
        struct call *call = leader ? call_create(&mirror_api) : NULL;
        if (call) {
            struct mirror_request *request = call->request;
            *WIRE_PUSH(&call->arena, mirror_request_partition, request->partitions) =
                (struct mirror_request_partition){.topic_id = topic->id, .index = i};
            connection_send(&leader->data, call);
            request_await_all(client, &call, 1, request_at_hand_ms(client));
        }
        const struct mirror_response *response = call ? call->response : NULL;
        bool unaware = response && response->error_codes.count == 1 &&
                       response->error_codes.items[0] == KAFKA_NONE;
        call_free(call);
        i += !unaware || !client_retry(client, &retry, &(struct error){.kind = ERROR_RETRY});
    }
}

static bool check_was_mirror(struct client *client, const char *topic, struct error *error)
{
    struct slice source;
    bool was =
        admin_read_setting(client, topic, MIRROR_SOURCE_KEY, &source, error) &&
        (source.size > 0 || error_set(error, ERROR_FAILED, "topic %s is not a mirror", topic));
    slice_free(source);
    return was;
}

static bool promote(struct client *client, const struct catalog_topic *topic, bool named,
                    struct error *error)
{
    struct slice value;
    if (!admin_read_setting(client, topic->name, MIRROR_ENABLE_KEY, &value, error))
        return false;
    bool enabled = slice_is(value, "true");
    slice_free(value);
    if (!enabled)
        return !named || check_was_mirror(client, topic->name, error);
    struct admin_setting removal = {.name = slice_text(MIRROR_ENABLE_KEY)};
    struct admin_settings changes = {{.items = &removal, .count = 1}};
    if (!admin_change_settings(client, topic->name, &changes, error))
        return false;
    await_promotion(client, topic);
    return true;
}

bool mirror_promote(struct client *client, char *const *names, int32_t count, struct error *error)
{
    struct topic_list found = {0};
    bool done = topic_list_find(client, names, count, false, &found, error);
    ARRAY_EACH (topic, found.topics)
        done = done && promote(client, *topic, count > 0, error);
    ARRAY_FREE(found.topics);
    return done;
}
