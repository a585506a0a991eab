/* Describing, listing and deleting groups. */
#include "group/internal.h"

#define GROUP_TYPE "classic"

static const char *const state_names[] = {
    [GROUP_EMPTY] = "Empty",
    [GROUP_JOINING] = "PreparingRebalance",
    [GROUP_SYNCING] = "CompletingRebalance",
    [GROUP_STABLE] = "Stable",
};

static void describe(const struct group *group, struct describe_groups_response_group *answer,
                     struct arena *arena)
{
    bool stable = group->state == GROUP_STABLE;
    answer->state = slice_text(state_names[group->state]);
    answer->protocol_type = buffer_slice(&group->protocol_type);
    answer->protocol_name = stable ? buffer_slice(&group->protocol) : SLICE_NULL;
    LIST_EACH (member, &group->members, struct group_member, link)
        *WIRE_PUSH(arena, describe_groups_response_member,
                   answer->members) = (struct describe_groups_response_member){
            .member_id = member->id,
            .instance_id = member->said.instance_id,
            .client_id = member->client_id,
            /* As Java prints an address. Tools cut the first character off. */
            .client_host = arena_printf(arena, "/%.*s", SLICE_PRINT(member->client_host)),
            .metadata = stable ? member_metadata(&member->said, answer->protocol_name) : SLICE_NULL,
            .assignment = stable ? buffer_slice(&member->assignment) : SLICE_NULL,
        };
    wire_detach(describe_groups_response_group_type(), answer, arena);
}

void admin_describe_group(struct groups *groups, struct shard_call *call)
{
    struct describe_groups_response_group *answer = call->response;
    const struct group *group = groups_find(groups, call->key);
    if (group)
        describe(group, answer, call->arena);
    else
        answer->state = slice_text("Dead");
    shard_answer(call);
}

void admin_list_groups(struct groups *groups, struct shard_call *call)
{
    const struct list_groups_request *request = call->request;
    struct list_groups_response *response = call->response;
    bool wanted = shard_filter_passes(request->types.items, request->types.count, GROUP_TYPE);
    bool wanted_states[COUNT_OF(state_names)];
    for (size_t i = 0; i < COUNT_OF(state_names); i++)
        wanted_states[i] = wanted && shard_filter_passes(request->states.items,
                                                         request->states.count, state_names[i]);
    TABLE_EACH (group, &groups->by_name, struct group)
        if (wanted_states[group->state])
            *WIRE_PUSH(call->arena, list_groups_response_group, response->groups) =
                (struct list_groups_response_group){
                    .group_id = arena_copy(call->arena, group->name),
                    .protocol_type = arena_copy(call->arena, buffer_slice(&group->protocol_type)),
                    .state = slice_text(state_names[group->state]),
                    .type = slice_text(GROUP_TYPE),
                };
    shard_answer(call);
}

void groups_visit(const struct shard *shard, const struct groups_visitor *visitor)
{
    TABLE_EACH (group, &((const struct groups *)shard)->by_name, struct group) {
        visitor->group(visitor->owner, group->name, group->members.count);
        TABLE_EACH (position, &group->positions, struct group_position)
            if (position->committed && position->value.offset >= 0)
                visitor->position(visitor->owner, position->topic_id, position->partition,
                                  position->value.offset);
    }
}

void admin_delete_group(struct groups *groups, struct shard_call *call)
{
    struct group *group = groups_find(groups, call->key);
    if (group == NULL || group->state != GROUP_EMPTY) {
        shard_refuse(call, group ? KAFKA_NON_EMPTY_GROUP : KAFKA_GROUP_ID_NOT_FOUND);
        return;
    }
    group_delete(group);
    shard_answer(call);
}
