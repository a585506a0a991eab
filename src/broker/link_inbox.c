/* What comes from the coordinator takes effect in order, each change only once it is stored. */
#include "base/clock.h"
#include "base/notice.h"
#include "broker/link_state.h"
#include "broker/partition.h"
#include "broker/peer.h"
#include "wire/message.h"

struct delivery {
    struct list_link link;
    struct frame *frame;
    struct arena arena;
    int32_t correlation_id;
    struct cluster_change *change; /* NULL in the answer to a call */
    int32_t broker_id;             /* in the answer to a registration; else -1 */
    int64_t number;                /* it waits until this many changes are stored */
    bool stale;                    /* its connection is gone */
};

static void free_item(struct delivery *item)
{
    list_remove(&item->link);
    arena_free(&item->arena);
    memory_free(item->frame);
    memory_free(item);
}

static void remember(struct link *link, const struct cluster_change *change)
{
    link->changes_queued++;
    keeper_write(&link->keeper, change);
}

static bool adopt_identity(struct broker *broker, int32_t id, struct uuid cluster_id,
                           struct error *error)
{
    struct identity *identity = &broker->identity;
    if (identity->broker_id == id && uuid_equal(identity->cluster_id, cluster_id) &&
        !identity->lost_journal)
        return true;
    identity->lost_journal = false;
    identity->broker_id = id;
    identity->cluster_id = cluster_id;
    return identity_save(identity, broker->options.directory, error);
}

static void apply_change(struct link *link, const struct delivery *item)
{
    struct broker *broker = link->broker;
    struct cluster_observer observer = {partitions_topic_deleting, partitions_changed, broker};
    struct error error;
    if (!cluster_apply(&broker->cluster, item->change,
                       broker->stage == STAGE_JOINING ? NULL : &observer, &error) ||
        (item->broker_id >= 0 &&
         !adopt_identity(broker, item->broker_id, broker->cluster.id, &error))) {
        broker_fail(broker, &error);
        return;
    }
    if (link->memory_broken && keeper_idle(&link->keeper)) {
        struct arena arena = {0};
        struct cluster_change snapshot = cluster_snapshot(&broker->cluster, &arena);
        remember(link, &snapshot);
        link->repair_version = snapshot.version;
        arena_free(&arena);
    }
    if (item->change->brokers.count > 0 && broker->stage != STAGE_JOINING)
        partitions_brokers_changed(broker);
    if (item->change->users.count > 0 || item->change->whole)
        peers_review(broker);
    if (item->broker_id < 0)
        return;
    broker_registered(broker);
    if (!item->stale)
        link_came_up(link);
}

static void finish_call(struct link *link, const struct delivery *item)
{
    if (item->correlation_id == link->doubt_id && link_is_up(link) && !item->stale)
        link->doubt_until_ms = 0;
    LIST_EACH (call, &link->sent, struct link_call, link) {
        if (call->correlation_id != item->correlation_id || item->stale)
            continue;
        struct error error;
        bool read = message_read_response(arena_copy(call->arena, frame_slice(item->frame)),
                                          call->api, call->version, call->correlation_id,
                                          call->response, call->arena, &error);
        if (!read)
            notice("from the coordinator: %s", error.message);
        list_remove(&call->link);
        call->done(call, read);
        return;
    }
}

static void drain(struct link *link)
{
    for (struct delivery *item; (item = LIST_ITEM(link->inbox.first, struct delivery, link)) &&
                                item->number <= link->changes_stored;) {
        list_remove(&item->link);
        if (!link->closed && item->change)
            apply_change(link, item);
        else if (!link->closed)
            finish_call(link, item);
        free_item(item);
    }
}

static bool read_change(struct link *link, struct delivery *item, struct error *error)
{
    struct slice frame = frame_slice(item->frame);
    if (!link->admitted && !link->broker->service &&
        !security_admits_daemon(&link->broker->options.security, link->channel))
        return error_set(error, ERROR_FAILED, SECURITY_NO_DAEMON);
    if (item->correlation_id == LINK_PUSH_ID) {
        struct push_response *push = ARENA_NEW(&item->arena, struct push_response);
        item->change = &push->change;
        return message_read_response(frame, &push_api, LINK_VERSION, LINK_PUSH_ID, push,
                                     &item->arena, error);
    }
    struct register_response *response = ARENA_NEW(&item->arena, struct register_response);
    if (!message_read_response(frame, &register_api, LINK_VERSION, link->register_id, response,
                               &item->arena, error))
        return false;
    if (response->error_code != KAFKA_NONE) {
        link_refused(link, response);
        return true;
    }
    link->admitted = link->registered_before = true;
    item->change = &response->state;
    item->broker_id = response->broker_id;
    return true;
}

void link_receive(void *owner, struct frame *frame)
{
    struct link *link = owner;
    link->heard_ms = clock_steady_ms();
    struct delivery *item = MEMORY_NEW(struct delivery);
    struct cursor cursor = cursor_over(frame_slice(frame));
    item->frame = frame;
    item->correlation_id = cursor_int32(&cursor);
    item->broker_id = -1;

    struct error error;
    if ((item->correlation_id == LINK_PUSH_ID || !link->admitted) &&
        !read_change(link, item, &error)) {
        free_item(item);
        link_lost(link, &error);
        return;
    }
    if (item->change && item->change->version != link->broker->cluster.version &&
        !link->memory_broken) {
        remember(link, item->change);
        item->number = link->changes_queued;
    }
    list_append(&link->inbox, &item->link);
    drain(link);
}

void link_forget_answers(struct link *link)
{
    LIST_EACH (item, &link->inbox, struct delivery, link)
        item->stale = true;
}

static void finish_freeing(struct link *link)
{
    if (link->freed == NULL || !keeper_idle(&link->keeper))
        return;
    link->keeper.store->close(link->keeper.store);
    link->freed(link->freed_owner);
    memory_free(link);
}

/* A broker with a full disk must still learn that a topic is deleted, so it goes on without. */
static void on_written(void *owner, int count, const struct error *failure)
{
    struct link *link = owner;
    if (failure && !link->memory_broken)
        notice("%s; going on without a record of the cluster's state", failure->message);
    link->changes_stored += count;
    link->memory_broken =
        failure || (link->memory_broken && (link->repair_version != link->broker->cluster.version ||
                                            link->inbox.count > 0));
    drain(link);
    finish_freeing(link);
}

static struct state_store *open_memory(const char *directory)
{
    return state_file_open(path_format("%s/cluster", directory).text, -1);
}

bool link_remembers_users(const char *directory)
{
    struct state_store *store = open_memory(directory);
    struct cluster cluster;
    cluster_init(&cluster);
    bool has_users = keeper_load(store, &cluster, &(int64_t){0}, &(struct error){0}) &&
                     cluster.access.users.count > 0;
    cluster_free(&cluster);
    store->close(store);
    return has_users;
}

struct link *link_open(struct broker *broker, struct error *error)
{
    struct link *link = MEMORY_NEW(struct link);
    link->broker = broker;
    link->keeper = (struct keeper){
        .loop = broker->loop,
        .store = open_memory(broker->options.directory),
        .cluster = &broker->cluster,
        .written = on_written,
        .owner = link,
    };
    if (keeper_load(link->keeper.store, &broker->cluster, &link->keeper.piled_bytes, error))
        return link;
    if (error->kind != ERROR_DATA) {
        link->keeper.store->close(link->keeper.store);
        memory_free(link);
        return NULL;
    }
    notice("%s; the coordinator will supply it again", error->message);
    cluster_free(&broker->cluster);
    cluster_init(&broker->cluster);
    link->keeper.piled_bytes = INT32_MAX; /* so that the next write replaces the file */
    return link;
}

void link_free(struct link *link, loop_callback *done, void *owner)
{
    link->freed = done;
    link->freed_owner = owner;
    finish_freeing(link);
}
