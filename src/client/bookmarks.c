#include "client/bookmarks.h"

#include <stdlib.h>

/* Later versions ask about several groups at once. */
#define SINGLE_GROUP_VERSION 7

/* A coordinator may hear of a new topic later than we do. So many tries take two seconds. */
#define DENIALS_MAX 15

struct bookmark *bookmarks_add(struct bookmarks *bookmarks, struct slice topic, int32_t partition,
                               int64_t offset)
{
    const char *name = bookmarks->list.count > 0 ? ARRAY_LAST(bookmarks->list).topic : NULL;
    if (name == NULL || !slice_is(topic, name))
        name = (const char *)arena_printf(&bookmarks->arena, "%.*s", SLICE_PRINT(topic)).data;
    struct bookmark *bookmark = ARRAY_PUSH(bookmarks->list);
    *bookmark = (struct bookmark){name, partition, offset, slice_text("")};
    return bookmark;
}

void bookmarks_free(struct bookmarks *bookmarks)
{
    ARRAY_FREE(bookmarks->list);
    arena_free(&bookmarks->arena);
}

int bookmarks_compare(const void *left, const void *right)
{
    const struct bookmark *a = left;
    const struct bookmark *b = right;
    int order = strcmp(a->topic, b->topic);
    return order != 0 ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

void bookmarks_sort(struct bookmarks *bookmarks)
{
    if (bookmarks->list.count > 1)
        qsort(bookmarks->list.items, (size_t)bookmarks->list.count, sizeof(struct bookmark),
              bookmarks_compare);
}

struct bookmark *bookmarks_find(const struct bookmarks *bookmarks, const char *topic,
                                int32_t partition)
{
    struct bookmark key = {.topic = topic, .partition = partition};
    return bookmarks->list.count == 0
               ? NULL
               : bsearch(&key, bookmarks->list.items, (size_t)bookmarks->list.count, sizeof key,
                         bookmarks_compare);
}

static bool check_partition(int code, struct slice topic, int32_t partition, struct error *error)
{
    return call_check_code(code, SLICE_NULL, error) ||
           error_wrap(error, "topic %.*s, partition %d", SLICE_PRINT(topic), partition);
}

bool bookmarks_read_all(void *owner, const void *answer, struct error *error)
{
    struct bookmarks *bookmarks = owner;
    const struct offset_fetch_response *response = answer;
    bookmarks_free(bookmarks);
    if (!call_check_code(response->error_code, SLICE_NULL, error))
        return false;
    ARRAY_EACH (topic, response->topics) {
        ARRAY_EACH (each, topic->partitions) {
            if (!check_partition(each->error_code, topic->name, each->index, error))
                return false;
            if (each->offset >= 0)
                bookmarks_add(bookmarks, topic->name, each->index, each->offset)->note =
                    arena_copy(&bookmarks->arena, each->metadata);
        }
    }
    bookmarks_sort(bookmarks);
    return true;
}

struct call *bookmarks_ask_all(struct slice group)
{
    struct call *call = call_create(&offset_fetch_api);
    struct offset_fetch_request *request = call->request;
    call->max_version = SINGLE_GROUP_VERSION;
    request->group_id = group;
    request->topics.count = WIRE_NULL_ARRAY;
    return call;
}

static bool fetch(struct coordinator *group, struct offset_fetch_request *message,
                  struct bookmarks *bookmarks, struct error *error)
{
    message->group_id = slice_text(group->key);
    struct client_request request = {.api = &offset_fetch_api,
                                     .message = message,
                                     .max_version = SINGLE_GROUP_VERSION,
                                     .read = bookmarks_read_all,
                                     .owner = bookmarks};
    return coordinator_request(group, &request, error) || error_wrap(error, "group %s", group->key);
}

bool bookmarks_fetch_all(struct coordinator *group, struct bookmarks *bookmarks,
                         struct error *error)
{
    struct offset_fetch_request message = {.topics.count = WIRE_NULL_ARRAY};
    return fetch(group, &message, bookmarks, error);
}

/* An assignment is the one message that is just a list of partitions. */
static struct consumer_assignment list_partitions(const struct bookmarks *bookmarks,
                                                  struct arena *arena)
{
    struct consumer_assignment list = {0};
    ARRAY_EACH (each, bookmarks->list) {
        if (list.topics.count == 0 || strcmp(each[-1].topic, each->topic) != 0)
            WIRE_PUSH(arena, topic_partitions, list.topics)->name = slice_text(each->topic);
        WIRE_PUSH_VALUE(arena, ARRAY_LAST(list.topics).partitions, each->partition);
    }
    return list;
}

bool bookmarks_refresh(struct coordinator *group, struct bookmarks *bookmarks, struct error *error)
{
    struct bookmarks found = {0};
    struct arena arena = {0};
    struct consumer_assignment list = list_partitions(bookmarks, &arena);
    struct offset_fetch_request message = {.require_stable = true};
    WIRE_BORROW(message.topics, list.topics);
    bool fetched = bookmarks->list.count == 0 || fetch(group, &message, &found, error);
    ARRAY_EACH (each, bookmarks->list) {
        const struct bookmark *news = bookmarks_find(&found, each->topic, each->partition);
        each->offset = news ? news->offset : -1;
        each->note = arena_copy(&bookmarks->arena, news ? news->note : slice_text(""));
    }
    bookmarks_free(&found);
    arena_free(&arena);
    return fetched;
}

bool bookmarks_fail_commit(int code, int *denials, struct error *error)
{
    if (code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION && ++*denials > DENIALS_MAX)
        error->kind = ERROR_FAILED;
    return false;
}

struct commit {
    struct bookmarks_committer *committer;
    int denials;
};

static bool read_commit(void *owner, const void *answer, struct error *error)
{
    struct commit *commit = owner;
    const struct offset_commit_response *response = answer;
    ARRAY_EACH (topic, response->topics) {
        ARRAY_EACH (each, topic->partitions) {
            int code = each->error_code;
            if (check_partition(code, topic->name, each->index, error))
                continue;
            commit->committer->refused =
                code == KAFKA_ILLEGAL_GENERATION || code == KAFKA_UNKNOWN_MEMBER_ID ||
                code == KAFKA_REBALANCE_IN_PROGRESS || code == KAFKA_FENCED_INSTANCE_ID;
            return bookmarks_fail_commit(code, &commit->denials, error);
        }
    }
    return true;
}

bool bookmarks_commit(struct coordinator *group, struct bookmarks_committer *committer,
                      const struct bookmarks *bookmarks, struct error *error)
{
    struct arena arena = {0};
    struct offset_commit_request message = {
        .group_id = slice_text(group->key),
        .generation_id = committer->generation,
        .member_id = slice_text(committer->member_id ? committer->member_id : ""),
        .instance_id = slice_text(committer->instance_id),
        .retention_time_ms = -1};
    ARRAY_EACH (each, bookmarks->list) {
        if (message.topics.count == 0 || strcmp(each[-1].topic, each->topic) != 0)
            *WIRE_PUSH(&arena, offset_commit_request_topic, message.topics) =
                (struct offset_commit_request_topic){.name = slice_text(each->topic),
                                                     .read_from =
                                                         catalog_id_of(group->client, each->topic)};
        *WIRE_PUSH(&arena, offset_commit_request_partition, ARRAY_LAST(message.topics).partitions) =
            (struct offset_commit_request_partition){each->partition, each->offset, -1, each->note};
    }
    struct client_request request = {.api = &offset_commit_api,
                                     .message = &message,
                                     .read = read_commit,
                                     .owner = &(struct commit){.committer = committer}};
    committer->refused = false;
    bool done = bookmarks->list.count == 0 || coordinator_request(group, &request, error);
    committer->uncertain = request.uncertain;
    arena_free(&arena);
    return done || error_wrap(error, "cannot commit for group %s", group->key);
}

static bool read_deletion(void *owner, const void *answer, struct error *error)
{
    (void)owner;
    const struct offset_delete_response *response = answer;
    if (!call_check_code(response->error_code, SLICE_NULL, error))
        return false;
    ARRAY_EACH (topic, response->topics)
        ARRAY_EACH (each, topic->partitions)
            if (each->error_code != KAFKA_UNKNOWN_TOPIC_OR_PARTITION &&
                !check_partition(each->error_code, topic->name, each->index, error))
                return false;
    return true;
}

bool bookmarks_delete(struct coordinator *group, const struct bookmarks *bookmarks,
                      struct error *error)
{
    struct arena arena = {0};
    struct consumer_assignment list = list_partitions(bookmarks, &arena);
    struct offset_delete_request message = {.group_id = slice_text(group->key)};
    WIRE_BORROW(message.topics, list.topics);
    struct client_request request = {
        .api = &offset_delete_api, .message = &message, .read = read_deletion};
    bool done = bookmarks->list.count == 0 || coordinator_request(group, &request, error);
    arena_free(&arena);
    return done || error_wrap(error, "group %s", group->key);
}
