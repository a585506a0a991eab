#include "broker/guard.h"

#include "broker/peer.h"
#include "wire/field.h"
#include "wire/refusal.h"

#define EACH_CHECK(check, rule)                                                                    \
    for (const struct guard_check *(check) = (rule)->checks;                                       \
         (check) < (rule)->checks + COUNT_OF((rule)->checks) && (check)->how != GUARD_END;         \
         (check)++)

bool guard_is_public(const struct wire_api *api)
{
    const struct guard_rule *rule = guard_rule_for(api);
    return rule && rule->checks[0].how == GUARD_PUBLIC;
}

enum kafka_error guard_judge(const struct request *request, enum kafka_acl_operation operation,
                             enum kafka_acl_resource resource, struct slice name)
{
    static const enum kafka_error denials[] = {
        [ACL_TOPIC] = KAFKA_TOPIC_AUTHORIZATION_FAILED,
        [ACL_GROUP] = KAFKA_GROUP_AUTHORIZATION_FAILED,
        [ACL_CLUSTER] = KAFKA_CLUSTER_AUTHORIZATION_FAILED,
        [ACL_TRANSACTIONAL_ID] = KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    };
    if (resource == ACL_CLUSTER || name.data == NULL)
        name = slice_text(resource == ACL_CLUSTER ? ACL_CLUSTER_NAME : "");
    return principal_may(request, operation, resource, name) ? KAFKA_NONE : denials[resource];
}

static enum kafka_error judge(struct request *request, const struct guard_check *check, void *item)
{
    if (check->judge)
        return check->judge(request, item);
    struct slice name = SLICE_NULL;
    if (check->resource != ACL_CLUSTER)
        memcpy(&name, (uint8_t *)item + check->name_offset, sizeof name);
    return guard_judge(request, check->operation, check->resource, name);
}

/* Answers one item as if the request held nothing else. */
static void refuse_item(struct request *request, const struct guard_check *check, void *item,
                        enum kafka_error code)
{
    const struct wire_api *api = request->handler->api;
    if (request->denied == NULL)
        request->denied = wire_allocate(api->response(), 1, &request->arena);
    uint8_t *lone = arena_allocate(&request->arena, 1, api->request()->size);
    *(wire_array *)(void *)(lone + check->array_offset) = (wire_array){item, 1, 0};
    refusal_fill(api, lone, request->denied, code, kafka_error_text(code), &request->arena);
}

void guard_sift(struct request *request, const struct guard_check *check, void *items)
{
    wire_array *array = items;
    int32_t kept = 0;
    for (int32_t i = 0; i < array->count; i++) {
        uint8_t *item = array->items + (size_t)i * check->item_size;
        enum kafka_error code = judge(request, check, item);
        if (code == KAFKA_NONE)
            memmove(array->items + (size_t)kept++ * check->item_size, item, check->item_size);
        else if (check->how == GUARD_EACH)
            refuse_item(request, check, item, code);
    }
    array->count = MIN(array->count, kept);
}

static enum kafka_error apply(struct request *request, const struct guard_check *check)
{
    wire_array *array = (void *)((uint8_t *)request->body + check->array_offset);
    enum kafka_error code = KAFKA_NONE;
    if (check->how == GUARD_WHOLE)
        code = judge(request, check, request->body);
    else if (check->how == GUARD_EACH)
        guard_sift(request, check, array);
    for (int32_t i = 0; check->how == GUARD_EVERY && code == KAFKA_NONE && i < array->count; i++)
        code = judge(request, check, array->items + (size_t)i * check->item_size);
    return code;
}

enum kafka_error guard_examine(struct request *request)
{
    const struct principal *principal = &request->peer->principal;
    const struct guard_rule *rule = guard_rule_for(request->handler->api);
    if (rule && rule->checks[0].how == GUARD_DAEMON)
        return principal->daemon ? KAFKA_NONE : KAFKA_CLUSTER_AUTHORIZATION_FAILED;
    if (principal->kind == PRINCIPAL_SUPER || (rule && rule->checks[0].how == GUARD_PUBLIC))
        return KAFKA_NONE;
    if (rule == NULL || principal->kind != PRINCIPAL_USER)
        return KAFKA_CLUSTER_AUTHORIZATION_FAILED;
    enum kafka_error code = KAFKA_NONE;
    EACH_CHECK (check, rule)
        code = code == KAFKA_NONE ? apply(request, check) : code;
    request->guarded = code == KAFKA_NONE;
    return code;
}

bool guard_admit(struct request *request)
{
    enum kafka_error code = guard_examine(request);
    if (code == KAFKA_NONE)
        return true;
    const struct wire_api *api = request->handler->api;
    wire_init(api->response(), request->response);
    refusal_fill(api, request->body, request->response, code, kafka_error_text(code),
                 &request->arena);
    request_respond(request);
    return false;
}

void guard_finish(struct request *request)
{
    if (request->guarded) {
        const struct guard_rule *rule = guard_rule_for(request->handler->api);
        EACH_CHECK (check, rule)
            if (check->how == GUARD_SHOWN)
                guard_sift(request, check, (uint8_t *)request->response + check->array_offset);
        if (rule->finish)
            rule->finish(request);
    }
    if (request->denied)
        refusal_merge(request->handler->api, request->response, request->denied, &request->arena);
}
