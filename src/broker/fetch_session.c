#include "broker/fetch_session.h"

#include "base/random.h"

#define TOPIC_IDS_VERSION 13
#define EPOCH_NO_SESSION (-1)
#define EPOCH_NEW_SESSION 0

struct key {
    size_t size;
    uint8_t bytes[sizeof(int32_t) + KAFKA_TOPIC_NAME_MAX + 1];
};

/* A name that is too long is cut, and is still no topic's. */
static struct key make_key(const struct fetch_session *session, struct slice name,
                           const struct uuid *id, int32_t index)
{
    struct slice topic = session->by_id ? SLICE_OF(*id) : name;
    struct key key;
    key.size = MIN(sizeof index + topic.size, sizeof key.bytes);
    memcpy(key.bytes, &index, sizeof index);
    memcpy(key.bytes + sizeof index, topic.data, key.size - sizeof index);
    return key;
}

struct slice fetch_entry_topic(const struct fetch_entry *entry)
{
    return slice_after(slice_make(entry->key, entry->key_size), sizeof(int32_t));
}

static void make_ready(struct fetch_entry *entry)
{
    for (int side = 0; side < THROTTLE_SIDES; side++)
        if (entry->queue_link.list == &entry->session->held[side])
            list_remove(&entry->queue_link);
    if (entry->queue_link.list)
        entry->touched = true;
    else
        list_append(&entry->session->ready, &entry->queue_link);
}

static void on_partition_changed(struct partition_watch *watch, enum partition_event event)
{
    struct fetch_entry *entry = (struct fetch_entry *)watch;
    struct fetch_session *session = entry->session;
    if (event == EVENT_ROLE) {
        entry->partition = NULL;
        entry->asked_anew = true;
    }
    if (event == EVENT_APPENDED && !session->of_follower)
        return;
    make_ready(entry);
    /* A follower learns the high watermark with its next records; it needs it no sooner. */
    if (session->wake && (event != EVENT_COMMITTED || !session->of_follower))
        session->wake(session->wake_owner);
}

static void free_entry(struct fetch_entry *entry)
{
    list_remove(&entry->watch.link);
    list_remove(&entry->all_link);
    list_remove(&entry->queue_link);
    memory_free(entry);
}

static void put_entry(struct fetch_session *session, const struct key *key,
                      const struct fetch_request_partition *asked)
{
    struct fetch_entry *entry = table_get(&session->by_key, slice_make(key->bytes, key->size));
    if (entry == NULL) {
        entry = memory_zeroed(1, sizeof *entry + key->size);
        entry->watch.changed = on_partition_changed;
        entry->session = session;
        entry->told_committed_offset = -1;
        entry->key_size = key->size;
        memcpy(entry->key, key->bytes, key->size);
        list_append(&session->all, &entry->all_link);
        if (session->id != 0)
            table_put(&session->by_key, slice_make(entry->key, entry->key_size), entry);
    }
    entry->asked = *asked;
    entry->asked_anew = true;
    make_ready(entry);
}

static enum kafka_error take_partitions(struct fetch_session *session,
                                        const struct fetch_request *request)
{
    ARRAY_EACH (topic, request->forgotten_topics) {
        ARRAY_EACH (index, topic->partitions) {
            struct key key = make_key(session, topic->topic, &topic->topic_id, *index);
            struct fetch_entry *entry =
                table_remove(&session->by_key, slice_make(key.bytes, key.size));
            if (entry)
                free_entry(entry);
        }
    }
    ARRAY_EACH (topic, request->topics) {
        ARRAY_EACH (asked, topic->partitions) {
            if (session->all.count > CLUSTER_PARTITIONS_MAX)
                return KAFKA_INVALID_REQUEST;
            struct key key = make_key(session, topic->topic, &topic->topic_id, asked->partition);
            put_entry(session, &key, asked);
        }
    }
    return KAFKA_NONE;
}

void fetch_session_free(struct fetch_session *session)
{
    if (session == NULL)
        return;
    LIST_EACH (entry, &session->all, struct fetch_entry, all_link)
        free_entry(entry);
    table_free(&session->by_key);
    memory_free(session);
}

enum kafka_error fetch_session_begin(struct fetch_session **current,
                                     const struct fetch_request *request, int16_t version,
                                     struct fetch_session **used)
{
    bool by_id = version >= TOPIC_IDS_VERSION;
    bool of_follower = request->replica_state.replica_id >= 0;
    struct fetch_session *session = *current;
    *used = NULL;
    if (request->session_epoch == EPOCH_NO_SESSION || request->session_epoch == EPOCH_NEW_SESSION) {
        fetch_session_free(session);
        session = MEMORY_NEW(struct fetch_session);
        *session = (struct fetch_session){.by_id = by_id, .of_follower = of_follower};
        if (request->session_epoch == EPOCH_NEW_SESSION) {
            random_fill(&session->id, sizeof session->id);
            session->id = (session->id & INT32_MAX) | 1;
        }
        *current = session->id != 0 ? session : NULL;
    } else if (session == NULL || session->id != request->session_id ||
               session->of_follower != of_follower) {
        return KAFKA_FETCH_SESSION_ID_NOT_FOUND;
    } else if (session->next_epoch != request->session_epoch) {
        return KAFKA_INVALID_FETCH_SESSION_EPOCH;
    } else if (session->by_id != by_id) {
        return KAFKA_FETCH_SESSION_TOPIC_ID_ERROR;
    }
    session->next_epoch = session->next_epoch % INT32_MAX + 1;
    *used = session;
    return take_partitions(session, request);
}
