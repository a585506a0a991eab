/* JoinGroup: who may join, under which id, and whether that takes a rebalance. */
#include "group/internal.h"

#define ID_FIRST_VERSION 4
#define SKIP_ASSIGNMENT_VERSION 9
#define ID_PREFIX_MAX_BYTES 200

static size_t size_of(const struct shard_call *call)
{
    const struct join_group_request *request = call->request;
    size_t size = call->client_id.size + request->instance_id.size;
    ARRAY_EACH (protocol, request->protocols)
        size += protocol->name.size + protocol->metadata.size;
    return size;
}

static enum kafka_error check_request(const struct config *config, const struct shard_call *call)
{
    const struct join_group_request *request = call->request;
    if (request->session_timeout_ms < config->group_min_session_timeout_ms ||
        request->session_timeout_ms > config->group_max_session_timeout_ms)
        return KAFKA_INVALID_SESSION_TIMEOUT;
    if (request->protocol_type.size == 0 || request->protocols.count == 0 ||
        request->protocols.count > GROUP_PROTOCOLS_MAX)
        return KAFKA_INCONSISTENT_GROUP_PROTOCOL;
    return KAFKA_NONE;
}

static bool all_others_offer(const struct group *group, const struct group_member *self,
                             struct slice protocol)
{
    LIST_EACH (member, &group->members, struct group_member, link)
        if (member != self && member_metadata(&member->said, protocol).data == NULL)
            return false;
    return true;
}

static bool same_protocols(const struct join_group_request *a, const struct join_group_request *b,
                           bool with_metadata)
{
    bool same = a->protocols.count == b->protocols.count;
    for (int32_t i = 0; same && i < a->protocols.count; i++)
        same = slice_equal(a->protocols.items[i].name, b->protocols.items[i].name) &&
               (!with_metadata ||
                slice_equal(a->protocols.items[i].metadata, b->protocols.items[i].metadata));
    return same;
}

/* `self` is the member that the request would replace, or NULL. */
static enum kafka_error check_fit(const struct group *group, const struct group_member *self,
                                  const struct shard_call *call)
{
    const struct join_group_request *request = call->request;
    size_t others_bytes = group->size_bytes - (self ? self->arena.size_bytes : 0);
    if (others_bytes + size_of(call) > GROUP_DATA_MAX_BYTES ||
        (!self &&
         (int64_t)group->by_id.count >= group_shard(group)->cluster->config.group_max_size))
        return KAFKA_GROUP_MAX_SIZE_REACHED;
    if ((!self || size_of(call) > MAX(self->arena.size_bytes, KIB)) &&
        !groups_have_room(group->groups, size_of(call)))
        return KAFKA_POLICY_VIOLATION;
    if (group->members.count == 0)
        return KAFKA_NONE;
    if (!slice_equal(request->protocol_type, buffer_slice(&group->protocol_type)))
        return KAFKA_INCONSISTENT_GROUP_PROTOCOL;
    if (self && same_protocols(&self->said, request, false))
        return KAFKA_NONE;
    ARRAY_EACH (protocol, request->protocols)
        if (all_others_offer(group, self, protocol->name))
            return KAFKA_NONE;
    return KAFKA_INCONSISTENT_GROUP_PROTOCOL;
}

static struct slice new_id(const struct shard_call *call)
{
    const struct join_group_request *request = call->request;
    struct slice prefix = request->instance_id.data ? request->instance_id : call->client_id;
    prefix = prefix.size > ID_PREFIX_MAX_BYTES ? slice_text("member") : prefix;
    return arena_printf(call->arena, "%.*s-%s", SLICE_PRINT(prefix),
                        uuid_format(uuid_random()).text);
}

static void enter(struct group_member *member, const struct shard_call *call)
{
    const struct join_group_request *request = call->request;
    member->is_new |= member->link.list == NULL;
    buffer_assign(&member->group->protocol_type, request->protocol_type);
    member_enter(member, request, call->client_id, slice_text(call->client_host));
}

/* A client that knows its id before it joins can retry, or leave, without leaving a ghost. */
static void promise_id(struct group *group, struct shard_call *call)
{
    struct slice id = new_id(call);
    struct group_member *member = member_create(group, id);
    member->said.session_timeout_ms =
        ((const struct join_group_request *)call->request)->session_timeout_ms;
    rebalance_keep_alive(member);
    groups_refuse(call, KAFKA_MEMBER_ID_REQUIRED);
    ((struct join_group_response *)call->response)->member_id = id;
    shard_answer_as_of(call, 0);
}

static bool wants_the_same(const struct group_member *member, const struct shard_call *call)
{
    const struct group *group = member->group;
    struct consumer_subscription before;
    struct consumer_subscription now;
    if (member_metadata(call->request, buffer_slice(&group->protocol)).data == NULL)
        return false;
    if (!member_subscription(group, &member->said, &before, call->arena) ||
        !member_subscription(group, call->request, &now, call->arena))
        return true;
    bool same = before.topics.count == now.topics.count;
    for (int32_t i = 0; same && i < now.topics.count; i++)
        same = slice_equal(before.topics.items[i], now.topics.items[i]);
    return same;
}

/* A static member has restarted. It takes its own place, and fences its predecessor. */
static void replace(struct group_member *member, struct shard_call *call)
{
    struct group *group = member->group;
    struct join_group_response *response = call->response;
    bool undisturbed = group->state == GROUP_STABLE && wants_the_same(member, call);
    struct slice old_id = arena_copy(call->arena, member->id);
    rebalance_turn_away(member, KAFKA_FENCED_INSTANCE_ID);
    member_rename(member, new_id(call));
    enter(member, call);
    if (!undisturbed) {
        rebalance_join(member, call);
        return;
    }
    membership_write(group);
    rebalance_keep_alive(member);
    rebalance_answer_join(member, call);
    if (group->leader != member)
        return;
    /* It must not assign anew. An older client is kept from that by not being told that it leads.
     */
    response->skip_assignment = call->version >= SKIP_ASSIGNMENT_VERSION;
    if (!response->skip_assignment) {
        response->leader = old_id;
        response->members.count = 0;
    }
}

/* A member that asks again with nothing new has only missed the answer. But a leader
 * rejoins when it sees that the topics have changed. */
static bool is_repeat(const struct group_member *member, const struct join_group_request *request)
{
    const struct group *group = member->group;
    return member->link.list && same_protocols(&member->said, request, true) &&
           (group->state == GROUP_SYNCING ||
            (group->state == GROUP_STABLE && group->leader != member));
}

static void admit(struct group *group, struct group_member *member, struct shard_call *call)
{
    const struct join_group_request *request = call->request;
    if (member == NULL && !request->instance_id.data && call->version >= ID_FIRST_VERSION) {
        promise_id(group, call);
    } else if (member && request->member_id.size == 0) {
        replace(member, call);
    } else if (member && is_repeat(member, request)) {
        rebalance_keep_alive(member);
        rebalance_answer_join(member, call);
    } else {
        member = member ? member : member_create(group, new_id(call));
        enter(member, call);
        rebalance_join(member, call);
    }
}

void join_handle(struct groups *groups, struct shard_call *call)
{
    const struct join_group_request *request = call->request;
    struct group *group = groups_open(groups, call);
    if (group == NULL)
        return;
    struct group_member *member;
    enum kafka_error found = member_find(group, request->member_id, request->instance_id, &member);
    enum kafka_error code = check_request(&groups->shard.cluster->config, call);
    if (code == KAFKA_NONE && request->member_id.size > 0)
        code = found;
    if (code == KAFKA_NONE)
        code = check_fit(group, member, call);
    if (code == KAFKA_NONE)
        admit(group, member, call);
    else
        shard_refuse(call, code);
}
