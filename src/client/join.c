/* Joining a group, and as its leader dealing the partitions. */
#include "client/member.h"

#include "base/clock.h"
#include "client/assignor.h"

#include <errno.h>
#include <stdlib.h>

/* How long the group waits for a member that is alive but busy: as good as for ever. */
#define REBALANCE_MS (20 * DAY_MS)

/* An answer that takes this long may be waiting for a member that has died. */
#define FIRST_SWEEP_MS 10
#define SWEEP_EVERY_MS 500

/* One try to get into a generation. */
struct entry {
    struct member *member;
    struct arena arena;
    struct join_group_response joined;
    struct bookmarks *assigned;
    int64_t sweep_at_ms;
    bool again; /* it failed, and the next try may begin at once */
};

static bool check_code(struct entry *entry, int code, struct error *error)
{
    struct member *member = entry->member;
    bool forgotten = code == KAFKA_UNKNOWN_MEMBER_ID || code == KAFKA_FENCED_INSTANCE_ID;
    if (forgotten) {
        memory_free(member->id);
        member->id = NULL;
    }
    entry->again =
        forgotten || code == KAFKA_REBALANCE_IN_PROGRESS || code == KAFKA_ILLEGAL_GENERATION;
    if (code == KAFKA_INCONSISTENT_GROUP_PROTOCOL)
        return error_set(error, ERROR_FAILED, "%s",
                         member->sole ? "it has other members, and --output needs it to itself"
                                      : "its members share partitions in a way that mq does not "
                                        "know, or one of them has --output");
    return call_check_code(code, SLICE_NULL, error);
}

static bool meanwhile(void *owner, int64_t waited_ms, struct error *error)
{
    struct entry *entry = owner;
    struct member *member = entry->member;
    struct client *client = member->coordinator.client;
    errno = EINTR;
    if (client->hurried && client->hurried())
        return error_system(error, "stopped");
    if (waited_ms >= client->timeout_ms) {
        entry->again = client->outlast;
        return error_set(error, entry->again ? ERROR_FAILED : ERROR_RETRY,
                         "it is waiting for another member to finish its work");
    }
    if (clock_steady_ms() >= entry->sweep_at_ms) {
        groups_sweep(&member->aside, &member->sweep);
        entry->sweep_at_ms = clock_steady_ms() + SWEEP_EVERY_MS;
    }
    client_wake_by(client, entry->sweep_at_ms);
    return true;
}

static bool ask(struct entry *entry, struct client_request request, struct error *error)
{
    request.owner = entry;
    request.slow = true;
    request.meanwhile = meanwhile;
    entry->sweep_at_ms = clock_steady_ms() + FIRST_SWEEP_MS;
    return coordinator_request(&entry->member->coordinator, &request, error);
}

static bool read_join(void *owner, const void *answer, struct error *error)
{
    struct entry *entry = owner;
    entry->joined = *(const struct join_group_response *)answer;
    wire_detach(join_group_response_type(), &entry->joined, &entry->arena);
    return entry->joined.error_code == KAFKA_MEMBER_ID_REQUIRED ||
           check_code(entry, entry->joined.error_code, error);
}

static bool join(struct entry *entry, struct error *error)
{
    struct member *member = entry->member;
    struct consumer_subscription subscription = {.generation_id = member->generation};
    for (int32_t i = 0; i < member->topic_count; i++)
        WIRE_PUSH_VALUE(&entry->arena, subscription.topics, slice_text(member->topics[i]));
    struct slice metadata =
        assignor_encode(consumer_subscription_type(), &subscription, &entry->arena);
    struct join_group_request message = {.group_id = slice_text(member->coordinator.key),
                                         .session_timeout_ms = MEMBER_SESSION_MS,
                                         .rebalance_timeout_ms = REBALANCE_MS,
                                         .member_id = slice_text(member->id ? member->id : ""),
                                         .instance_id = slice_text(member->seat.instance_id),
                                         .protocol_type = slice_text(ASSIGNOR_PROTOCOL_TYPE)};
    for (int kind = 0; kind < ASSIGNOR_COUNT; kind++)
        if ((kind == ASSIGNOR_SOLE) == member->sole)
            *WIRE_PUSH(&entry->arena, join_group_request_protocol, message.protocols) =
                (struct join_group_request_protocol){slice_text(assignor_names[kind]), metadata};
    member->joined = true;
    struct client_request request = {
        .api = &join_group_api, .message = &message, .read = read_join};
    if (!ask(entry, request, error))
        return false;
    memory_free(member->id);
    member->id = slice_to_string(entry->joined.member_id);
    member->generation = entry->joined.generation_id;
    entry->again = entry->joined.error_code == KAFKA_MEMBER_ID_REQUIRED;
    return call_check_code(entry->joined.error_code, SLICE_NULL, error);
}

/* By their names, so that they keep their partitions from one generation to the next. */
static int compare_members(const void *left, const void *right)
{
    const struct assignor_member *a = left;
    const struct assignor_member *b = right;
    return strcmp((const char *)a->id.data, (const char *)b->id.data);
}

static int compare_topics(const void *left, const void *right)
{
    const struct assignor_topic *a = left;
    const struct assignor_topic *b = right;
    return strcmp((const char *)a->name.data, (const char *)b->name.data);
}

static bool gather(struct entry *entry, struct assignor_group *group, struct error *error)
{
    struct member *member = entry->member;
    struct client *client = member->coordinator.client;
    ARRAY_EACH (each, entry->joined.members) {
        bool first = member->sole && slice_is(each->member_id, member->id);
        struct assignor_member *added =
            ARRAY_INSERT(group->members, first ? 0 : group->members.count);
        added->id = each->member_id;
        assignor_decode(consumer_subscription_type(), each->metadata, &added->subscription,
                        &entry->arena);
        ARRAY_EACH (topic, added->subscription.topics)
            catalog_add(client, *topic);
    }
    if (!catalog_load(client, CATALOG_NAMED, error))
        return false;
    TABLE_EACH (topic, &client->catalog.topics, struct catalog_topic)
        *ARRAY_PUSH(group->topics) =
            (struct assignor_topic){slice_text(topic->name), topic->partitions.count};
    if (!member->sole && group->members.count > 1)
        qsort(group->members.items, (size_t)group->members.count, sizeof *group->members.items,
              compare_members);
    if (group->topics.count > 1)
        qsort(group->topics.items, (size_t)group->topics.count, sizeof *group->topics.items,
              compare_topics);
    return true;
}

static bool deal(struct entry *entry, enum assignor_kind kind, struct sync_group_request *message,
                 struct error *error)
{
    struct assignor_group group = {0};
    bool gathered = gather(entry, &group, error);
    assignor_run(kind, &group, &entry->arena);
    ARRAY_EACH (each, group.members)
        *WIRE_PUSH(&entry->arena, sync_group_request_assignment, message->assignments) =
            (struct sync_group_request_assignment){
                each->id,
                assignor_encode(consumer_assignment_type(), &each->assignment, &entry->arena)};
    ARRAY_FREE(group.members);
    ARRAY_FREE(group.topics);
    return gathered;
}

static bool read_sync(void *owner, const void *answer, struct error *error)
{
    struct entry *entry = owner;
    const struct sync_group_response *response = answer;
    if (!check_code(entry, response->error_code, error))
        return false;
    struct consumer_assignment assignment;
    assignor_decode(consumer_assignment_type(), response->assignment, &assignment, &entry->arena);
    ARRAY_EACH (topic, assignment.topics)
        ARRAY_EACH (partition, topic->partitions)
            if (*partition >= 0)
                bookmarks_add(entry->assigned, topic->name, *partition, -1);
    bookmarks_sort(entry->assigned);
    return true;
}

static bool synchronise(struct entry *entry, struct error *error)
{
    struct member *member = entry->member;
    const struct join_group_response *joined = &entry->joined;
    enum assignor_kind kind = ASSIGNOR_ROUND_ROBIN;
    for (int i = 0; i < ASSIGNOR_COUNT; i++)
        kind = slice_is(joined->protocol_name, assignor_names[i]) ? (enum assignor_kind)i : kind;
    member->cooperative = kind == ASSIGNOR_COOPERATIVE;
    struct sync_group_request message = {.group_id = slice_text(member->coordinator.key),
                                         .generation_id = member->generation,
                                         .member_id = slice_text(member->id),
                                         .instance_id = slice_text(member->seat.instance_id),
                                         .protocol_type = slice_text(ASSIGNOR_PROTOCOL_TYPE),
                                         .protocol_name = joined->protocol_name};
    if (slice_is(joined->leader, member->id) && !joined->skip_assignment &&
        !deal(entry, kind, &message, error))
        return false;
    member->partition_total = member->coordinator.client->catalog.partition_total;
    int64_t sent_ms = clock_steady_ms();
    struct client_request request = {
        .api = &sync_group_api, .message = &message, .read = read_sync};
    if (!ask(entry, request, error))
        return false;
    member_begin_session(member, sent_ms);
    return true;
}

bool member_join(struct member *member, struct bookmarks *assigned, struct error *error)
{
    struct client *client = member->coordinator.client;
    member_end_session(member);
    bookmarks_free(assigned);
    for (struct retry retry = {0};;) {
        struct entry entry = {.member = member, .assigned = assigned};
        bool entered = join(&entry, error) && synchronise(&entry, error);
        arena_free(&entry.arena);
        if (entered)
            return true;
        if (entry.again)
            error->kind = ERROR_RETRY;
        if (!entry.again || !client_retry(client, &retry, error))
            return error_wrap(error, "cannot join group %s", member->coordinator.key);
    }
}
