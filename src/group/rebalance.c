/* Rebalances, and the heartbeats between them.
 *
 *   Empty -> Joining -> Syncing -> Stable       a member comes or goes: back to Joining
 *
 * Joining ends as soon as every member has joined, and Syncing when the leader has
 * sent the assignments, which are stored before anybody hears of them. Only from Empty,
 * and with group.initial.rebalance.delay.ms, does Joining wait for members that nobody knows of. */
#include "group/internal.h"

/* Just under the three seconds that clients leave between heartbeats. */
#define HEARTBEAT_HOLD_MS 2900

static void rebalance_begin(struct group *group);
static void end_joining_if_all_are_there(struct group *group);

static struct shard_call *take_call(struct group_member *member)
{
    struct shard_call *call = member->call;
    member->group->joined -= call->api == &join_group_api;
    member->call = NULL;
    rebalance_keep_alive(member);
    return call;
}

static void keep_call(struct group_member *member, struct shard_call *call)
{
    rebalance_turn_away(member, KAFKA_REBALANCE_IN_PROGRESS);
    member->call = call;
    member->group->joined += call->api == &join_group_api;
    rebalance_keep_alive(member);
}

void rebalance_turn_away(struct group_member *member, enum kafka_error code)
{
    if (member->call)
        shard_refuse(take_call(member), code);
}

static void expel(struct group_member *member)
{
    struct group *group = member->group;
    bool was_promised = member->link.list == NULL;
    rebalance_turn_away(member, KAFKA_UNKNOWN_MEMBER_ID);
    member_free(member);
    if (was_promised) {
        group_review(group);
        return;
    }
    rebalance_begin(group);
    end_joining_if_all_are_there(group);
}

static void on_session_over(struct alarm *alarm)
{
    expel(CONTAINER_OF(alarm, struct group_member, session));
}

void rebalance_keep_alive(struct group_member *member)
{
    struct shard *shard = group_shard(member->group);
    member->answered_ms = shard->now_ms;
    if (member->call) /* it cannot send heartbeats while it waits */
        alarm_cancel(&shard->alarms, &member->session);
    else
        alarm_set(&shard->alarms, &member->session, shard->now_ms + member->said.session_timeout_ms,
                  on_session_over);
}

static void on_deadline(struct alarm *alarm);

static void set_deadline(struct group *group)
{
    struct shard *shard = group_shard(group);
    int32_t timeout_ms = 1;
    LIST_EACH (member, &group->members, struct group_member, link)
        timeout_ms = MAX(timeout_ms, member->said.rebalance_timeout_ms);
    alarm_set(&shard->alarms, &group->deadline, shard->now_ms + timeout_ms, on_deadline);
}

static void rebalance_begin(struct group *group)
{
    if (group->state == GROUP_JOINING)
        return;
    group->state = GROUP_JOINING;
    LIST_EACH (member, &group->members, struct group_member, link)
        rebalance_turn_away(member, KAFKA_REBALANCE_IN_PROGRESS);
    shard_release(group_shard(group), &group->listeners);
    set_deadline(group);
}

/* Each member votes for its first choice among the protocols that all offer. */
static struct slice elect_protocol(const struct group *group)
{
    const struct join_group_request *candidates = &group->leader->said;
    int32_t votes[GROUP_PROTOCOLS_MAX] = {0};
    LIST_EACH (member, &group->members, struct group_member, link)
        for (int32_t i = 0; i < candidates->protocols.count; i++)
            if (member_metadata(&member->said, candidates->protocols.items[i].name).data == NULL)
                votes[i] = -1;
    LIST_EACH (member, &group->members, struct group_member, link) {
        bool voted = false;
        ARRAY_EACH (choice, member->said.protocols) {
            for (int32_t i = 0; !voted && i < candidates->protocols.count; i++) {
                voted =
                    votes[i] >= 0 && slice_equal(choice->name, candidates->protocols.items[i].name);
                votes[i] += voted;
            }
        }
    }
    int32_t best = 0;
    for (int32_t i = 1; i < candidates->protocols.count; i++)
        best = votes[i] > votes[best] ? i : best;
    return candidates->protocols.items[best].name;
}

void rebalance_answer_join(const struct group_member *member, struct shard_call *call)
{
    const struct group *group = member->group;
    struct join_group_response *response = call->response;
    response->generation_id = group->generation;
    response->protocol_type = buffer_slice(&group->protocol_type);
    response->protocol_name = buffer_slice(&group->protocol);
    response->leader = group->leader->id;
    response->member_id = member->id;
    if (member == group->leader)
        LIST_EACH (each, &group->members, struct group_member, link)
            *WIRE_PUSH(call->arena, join_group_response_member, response->members) =
                (struct join_group_response_member){
                    each->id, each->said.instance_id,
                    member_metadata(&each->said, response->protocol_name)};
    wire_detach(join_group_response_type(), response, call->arena);
    shard_answer(call);
}

static void end_joining(struct group *group)
{
    group->generation = group->generation % INT32_MAX + 1;
    group->gathering_ends_ms = 0;
    if (group->members.count == 0) {
        group->state = GROUP_EMPTY;
        alarm_cancel(&group_shard(group)->alarms, &group->deadline);
        membership_write(group);
        group_review(group);
        return;
    }
    LIST_EACH (member, &group->members, struct group_member, link)
        if (member->call && (group->leader == NULL || group->leader->call == NULL))
            group->leader = member;
    group->state = GROUP_SYNCING;
    buffer_assign(&group->protocol, elect_protocol(group));
    set_deadline(group);
    LIST_EACH (member, &group->members, struct group_member, link) {
        member->is_new = false;
        member_assign(member, SLICE_NULL);
        if (member->call)
            rebalance_answer_join(member, take_call(member));
    }
}

static void end_joining_if_all_are_there(struct group *group)
{
    if (group->joined == group->members.count && (group->joined == 0 || !group->gathering_ends_ms))
        end_joining(group);
}

/* Whoever has not made the call that the others wait for is out, but a static member
 * keeps its place in a rebalance for as long as its session lasts. */
static void on_deadline(struct alarm *alarm)
{
    struct group *group = CONTAINER_OF(alarm, struct group, deadline);
    bool joining = group->state == GROUP_JOINING;
    LIST_EACH (member, &group->members, struct group_member, link)
        if (member->call == NULL && !(joining && member->said.instance_id.data))
            member_free(member);
    rebalance_begin(group);
    if (group->joined > 0 || group->members.count == 0)
        end_joining(group);
    else
        alarm_set(&group_shard(group)->alarms, alarm,
                  MAX(alarm->at_ms, group_shard(group)->now_ms + SECOND_MS), on_deadline);
}

void rebalance_join(struct group_member *member, struct shard_call *call)
{
    struct group *group = member->group;
    struct shard *shard = group_shard(group);
    int64_t delay_ms = shard->cluster->config.group_initial_delay_ms;
    if (group->state == GROUP_EMPTY && delay_ms > 0)
        group->gathering_ends_ms = shard->now_ms + MAX(member->said.rebalance_timeout_ms, 1);
    rebalance_begin(group);
    keep_call(member, call);
    if (group->gathering_ends_ms)
        alarm_set(&shard->alarms, &group->deadline,
                  MIN(shard->now_ms + delay_ms, group->gathering_ends_ms), on_deadline);
    end_joining_if_all_are_there(group);
}

static void answer_sync(const struct group_member *member, struct shard_call *call)
{
    struct sync_group_response *response = call->response;
    response->protocol_type = buffer_slice(&member->group->protocol_type);
    response->protocol_name = buffer_slice(&member->group->protocol);
    response->assignment = buffer_slice(&member->assignment);
    wire_detach(sync_group_response_type(), response, call->arena);
    shard_answer(call);
}

static void end_syncing(struct group *group, const struct sync_group_request *request)
{
    ARRAY_EACH (given, request->assignments) {
        struct group_member *member = table_get(&group->by_id, given->member_id);
        if (member)
            member_assign(member, given->assignment);
    }
    group->state = GROUP_STABLE;
    alarm_cancel(&group_shard(group)->alarms, &group->deadline);
    membership_write(group);
    LIST_EACH (member, &group->members, struct group_member, link)
        if (member->call)
            answer_sync(member, take_call(member));
}

static enum kafka_error check_sync(const struct group *group,
                                   const struct sync_group_request *request)
{
    if (group->state == GROUP_JOINING)
        return KAFKA_REBALANCE_IN_PROGRESS;
    if ((request->protocol_type.data &&
         !slice_equal(request->protocol_type, buffer_slice(&group->protocol_type))) ||
        (request->protocol_name.data &&
         !slice_equal(request->protocol_name, buffer_slice(&group->protocol))))
        return KAFKA_INCONSISTENT_GROUP_PROTOCOL;
    size_t size = 0;
    ARRAY_EACH (given, request->assignments)
        size += given->assignment.size;
    /* Small ones always pass, so that the groups that there are can go on rebalancing. */
    bool fits = size <= group->members.count * KIB || groups_have_room(group->groups, size);
    return size > GROUP_DATA_MAX_BYTES || !fits ? KAFKA_POLICY_VIOLATION : KAFKA_NONE;
}

void rebalance_sync(struct groups *groups, struct shard_call *call)
{
    const struct sync_group_request *request = call->request;
    struct group *group = groups_find(groups, call->key);
    struct group_member *member;
    enum kafka_error code = member_find_current(group, request->member_id, request->instance_id,
                                                request->generation_id, &member);
    if (code != KAFKA_NONE || (code = check_sync(group, request)) != KAFKA_NONE) {
        shard_refuse(call, code);
        return;
    }
    keep_call(member, call);
    if (group->state == GROUP_STABLE)
        answer_sync(member, take_call(member));
    else if (member == group->leader)
        end_syncing(group, request);
}

/* A member hears of a rebalance only in the answer to a heartbeat. Holding that answer
 * until there is news spares the group the wait for everyone's next one. The hold
 * leaves the client's own clock for its session well short of running out. */
static int64_t hold_ms(const struct group_member *member, const struct shard_call *call)
{
    int64_t session_ms = member->said.session_timeout_ms;
    int64_t interval_ms = call->shard->now_ms - member->answered_ms;
    if (!call->pipelines || member->impatient)
        return 0;
    return MIN(MIN(HEARTBEAT_HOLD_MS, session_ms / 3), (session_ms - interval_ms) / 2);
}

void rebalance_heartbeat(struct groups *groups, struct shard_call *call)
{
    const struct heartbeat_request *request = call->request;
    struct group *group = groups_find(groups, call->key);
    struct group_member *member;
    enum kafka_error code = member_find_current(group, request->member_id, request->instance_id,
                                                request->generation_id, &member);
    if (code != KAFKA_NONE) {
        shard_refuse(call, code);
        return;
    }
    int64_t longest_ms = hold_ms(member, call);
    if (!call->was_held)
        rebalance_keep_alive(member);
    member->impatient |= call->hung_up;
    if (group->state == GROUP_JOINING)
        groups_refuse(call, KAFKA_REBALANCE_IN_PROGRESS);
    else if (shard_hold(call, &group->listeners, longest_ms))
        return;
    shard_answer_as_of(call, 0);
}

static enum kafka_error leave(struct group *group, struct slice id, struct slice instance_id)
{
    struct group_member *member;
    enum kafka_error code = member_find(group, id, instance_id, &member);
    /* An operator can name a static member by its instance alone. */
    if (code != KAFKA_NONE && (member == NULL || id.size > 0))
        return code;
    expel(member);
    return KAFKA_NONE;
}

void rebalance_leave(struct groups *groups, struct shard_call *call)
{
    const struct leave_group_request *request = call->request;
    struct leave_group_response *response = call->response;
    struct group *group = groups_find(groups, call->key);
    if (request->member_id.data)
        response->error_code = (int16_t)leave(group, request->member_id, SLICE_NULL);
    ARRAY_EACH (named, request->members)
        *WIRE_PUSH(call->arena, leave_group_response_member, response->members) =
            (struct leave_group_response_member){
                named->member_id, named->instance_id,
                (int16_t)leave(group, named->member_id, named->instance_id)};
    shard_answer(call);
}

/* A newcomer that hangs up has no partitions to be waited for. */
void rebalance_withdraw(struct groups *groups, struct shard_call *call)
{
    struct group *group = groups_find(groups, call->key);
    LIST_EACH (member, &group->members, struct group_member, link) {
        if (member->call != call)
            continue;
        rebalance_turn_away(member, KAFKA_REBALANCE_IN_PROGRESS);
        if (member->is_new)
            expel(member);
        return;
    }
}
