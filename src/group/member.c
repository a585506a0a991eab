/* A group's members, and the record that keeps them across a failover. */
#include "group/internal.h"

#define MEMBERSHIP_VERSION 3

/* With its id, and the first block of its arena. */
#define MEMBER_BYTES (sizeof(struct group_member) + KIB)

void member_rename(struct group_member *member, struct slice id)
{
    struct table *by_id = &member->group->by_id;
    if (member->id.data)
        table_remove(by_id, member->id);
    slice_free(member->id);
    member->id = slice_copy(id);
    table_put(by_id, member->id, member);
}

struct group_member *member_create(struct group *group, struct slice id)
{
    struct group_member *member = MEMORY_NEW(struct group_member);
    member->group = group;
    group->groups->size_bytes += MEMBER_BYTES;
    member_rename(member, id);
    return member;
}

static void forget_what_it_said(struct group_member *member)
{
    if (member->said.instance_id.data)
        table_remove(&member->group->by_instance, member->said.instance_id);
    member->group->size_bytes -= member->arena.size_bytes;
    member->group->groups->size_bytes -= member->arena.size_bytes;
    arena_free(&member->arena);
}

void member_enter(struct group_member *member, const struct join_group_request *said,
                  struct slice client_id, struct slice client_host)
{
    struct group *group = member->group;
    struct arena arena = {0};
    struct join_group_request copy = {
        .session_timeout_ms = said->session_timeout_ms,
        .rebalance_timeout_ms =
            said->rebalance_timeout_ms < 0 ? said->session_timeout_ms : said->rebalance_timeout_ms,
        .instance_id = member->link.list ? member->said.instance_id : said->instance_id,
        .protocols = said->protocols,
    };
    wire_detach(join_group_request_type(), &copy, &arena);
    member->client_id = arena_copy(&arena, client_id);
    member->client_host = arena_copy(&arena, client_host);
    forget_what_it_said(member);
    member->said = copy;
    member->arena = arena;
    group->size_bytes += arena.size_bytes;
    group->groups->size_bytes += arena.size_bytes;
    if (copy.instance_id.data)
        table_put(&group->by_instance, copy.instance_id, member);
    if (member->link.list == NULL)
        list_append(&group->members, &member->link);
}

void member_assign(struct group_member *member, struct slice assignment)
{
    member->group->groups->size_bytes += assignment.size - member->assignment.size;
    buffer_free(&member->assignment);
    buffer_append(&member->assignment, assignment);
}

static void destroy(struct group_member *member)
{
    struct group *group = member->group;
    if (group->leader == member)
        group->leader = NULL;
    alarm_cancel(&group_shard(group)->alarms, &member->session);
    forget_what_it_said(member);
    list_remove(&member->link);
    member_assign(member, SLICE_NULL);
    group->groups->size_bytes -= MEMBER_BYTES;
    slice_free(member->id);
    memory_free(member);
}

void member_free(struct group_member *member)
{
    table_remove(&member->group->by_id, member->id);
    destroy(member);
}

void members_free(struct group *group)
{
    TABLE_EACH (member, &group->by_id, struct group_member)
        destroy(member);
    table_free(&group->by_id);
    table_free(&group->by_instance);
}

enum kafka_error member_find(const struct group *group, struct slice id, struct slice instance_id,
                             struct group_member **member)
{
    *member = group == NULL      ? NULL
              : instance_id.data ? table_get(&group->by_instance, instance_id)
                                 : table_get(&group->by_id, id);
    if (*member == NULL)
        return KAFKA_UNKNOWN_MEMBER_ID;
    return slice_equal((*member)->id, id) ? KAFKA_NONE : KAFKA_FENCED_INSTANCE_ID;
}

enum kafka_error member_find_current(const struct group *group, struct slice id,
                                     struct slice instance_id, int32_t generation,
                                     struct group_member **member)
{
    enum kafka_error code = member_find(group, id, instance_id, member);
    if (code != KAFKA_NONE)
        return code;
    if ((*member)->link.list == NULL)
        return KAFKA_UNKNOWN_MEMBER_ID;
    return generation == group->generation ? KAFKA_NONE : KAFKA_ILLEGAL_GENERATION;
}

struct slice member_metadata(const struct join_group_request *said, struct slice protocol)
{
    ARRAY_EACH (offered, said->protocols)
        if (slice_equal(offered->name, protocol))
            return offered->metadata.data ? offered->metadata : slice_text("");
    return SLICE_NULL;
}

bool member_subscription(const struct group *group, const struct join_group_request *said,
                         struct consumer_subscription *subscription, struct arena *arena)
{
    /* The first version has the topics, and the later ones only add to it. */
    struct cursor cursor = cursor_over(member_metadata(said, buffer_slice(&group->protocol)));
    struct error ignored;
    cursor_int16(&cursor);
    return slice_is(buffer_slice(&group->protocol_type), "consumer") &&
           wire_decode(consumer_subscription_type(), subscription, (struct wire_format){0}, &cursor,
                       arena, &ignored);
}

static void write_record(struct group *group, const struct membership_value *value)
{
    struct membership_key key = {group->name};
    shard_write(group_shard(group),
                (struct shard_part){membership_key_type(), {KEY_MEMBERSHIP, false}, &key},
                (struct shard_part){membership_value_type(), {MEMBERSHIP_VERSION, false}, value});
    group->stored = value != NULL;
}

void membership_write(struct group *group)
{
    struct arena arena = {0};
    struct membership_value value = {
        .protocol_type = buffer_slice(&group->protocol_type),
        .generation = group->generation,
        .protocol = group->leader ? buffer_slice(&group->protocol) : SLICE_NULL,
        .leader = group->leader ? group->leader->id : SLICE_NULL,
        .time_ms = group_shard(group)->wall_ms,
    };
    LIST_EACH (member, &group->members, struct group_member, link)
        *WIRE_PUSH(&arena, membership_member, value.members) = (struct membership_member){
            .id = member->id,
            .instance_id = member->said.instance_id,
            .client_id = member->client_id,
            .client_host = member->client_host,
            .rebalance_timeout_ms = member->said.rebalance_timeout_ms,
            .session_timeout_ms = member->said.session_timeout_ms,
            .subscription = member_metadata(&member->said, value.protocol),
            .assignment = buffer_slice(&member->assignment),
        };
    write_record(group, &value);
    arena_free(&arena);
}

void membership_erase(struct group *group)
{
    write_record(group, NULL);
}

static void restore_member(struct group *group, const struct membership_value *value,
                           const struct membership_member *stored)
{
    struct join_group_request_protocol protocol = {value->protocol, stored->subscription};
    struct join_group_request said = {
        .session_timeout_ms = stored->session_timeout_ms,
        .rebalance_timeout_ms = stored->rebalance_timeout_ms,
        .instance_id = stored->instance_id,
        .protocols = {&protocol, 1, 0},
    };
    struct group_member *member = member_create(group, stored->id);
    member_enter(member, &said, stored->client_id, stored->client_host);
    member_assign(member, stored->assignment);
    if (slice_equal(stored->id, value->leader))
        group->leader = member;
}

bool membership_replay(struct groups *groups, const struct record *record, struct arena *arena)
{
    struct membership_key key;
    struct membership_value value = {0};
    if (!shard_decode(record->key, membership_key_type(), INT16_MAX, &key, arena) ||
        (record->value.data && !shard_decode(record->value, membership_value_type(),
                                             VALUE_FLEXIBLE_SINCE, &value, arena)))
        return false;
    struct group *group = groups_add(groups, key.group);
    members_free(group);
    group->stored = record->value.data != NULL;
    group->state = value.members.count > 0 ? GROUP_STABLE : GROUP_EMPTY;
    group->generation = value.generation;
    buffer_assign(&group->protocol_type, value.protocol_type);
    buffer_assign(&group->protocol, value.protocol);
    ARRAY_EACH (stored, value.members) {
        if (table_get(&group->by_id, stored->id) ||
            (stored->instance_id.data && table_get(&group->by_instance, stored->instance_id)))
            return false;
        restore_member(group, &value, stored);
    }
    return true;
}
