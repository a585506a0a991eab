/* Committed positions, and those that wait in open transactions. Of a partition's
 * commits the one that stands last in the log counts, whichever transaction ends
 * first, since that is the one that compaction keeps. */
#include "group/internal.h"

#define POSITION_VERSION 4

/* One transaction's commits. */
struct open_commit {
    int64_t producer_id;
    struct list pending;
};

struct pending {
    struct list_link position_link;
    struct list_link commit_link;
    struct group_position *position;
    struct open_commit *commit;
    struct position_value value;
};

static struct slice key_of(const struct group_position *position)
{
    return slice_make(&position->partition, sizeof position->partition + position->topic.size);
}

struct group_position *positions_find(const struct group *group, struct slice topic,
                                      int32_t partition)
{
    struct shard_partition_key key;
    return group ? table_get(&group->positions, shard_partition_key(&key, topic, partition)) : NULL;
}

static struct group_position *find_or_add(struct group *group, struct slice topic,
                                          int32_t partition)
{
    struct group_position *position = positions_find(group, topic, partition);
    if (position)
        return position;
    position = memory_zeroed(1, sizeof *position + topic.size);
    group->groups->size_bytes += sizeof *position + topic.size;
    position->group = group;
    position->partition = partition;
    position->topic = slice_make(memcpy(position->name, topic.data, topic.size), topic.size);
    table_put(&group->positions, key_of(position), position);
    return position;
}

static void assign(const struct group_position *position, struct position_value *value,
                   const struct position_value *source)
{
    struct slice metadata = source->metadata;
    position->group->groups->size_bytes += metadata.size - value->metadata.size;
    slice_free(value->metadata);
    *value = *source;
    value->metadata.data = metadata.size > 0 ? memory_copy(metadata.data, metadata.size) : NULL;
}

static void free_pending(struct pending *pending)
{
    struct group *group = pending->position->group;
    struct open_commit *commit = pending->commit;
    list_remove(&pending->position_link);
    list_remove(&pending->commit_link);
    group->groups->size_bytes -= sizeof *pending + pending->value.metadata.size;
    slice_free(pending->value.metadata);
    memory_free(pending);
    if (commit->pending.count == 0)
        memory_free(table_remove(&group->groups->open_commits, SLICE_OF(commit->producer_id)));
    shard_release(group_shard(group), &group->fetches);
}

/* Drops the pending commits that stand before `end`, or with NULL all. */
static void supersede(struct group_position *position, const struct pending *end)
{
    LIST_EACH (pending, &position->pending, struct pending, position_link) {
        if (pending == end)
            return;
        free_pending(pending);
    }
}

static void add_pending(struct group_position *position, const struct position_value *value,
                        int64_t producer_id)
{
    struct table *open_commits = &position->group->groups->open_commits;
    LIST_EACH (earlier, &position->pending, struct pending, position_link)
        if (earlier->commit->producer_id == producer_id)
            free_pending(earlier);
    struct open_commit *commit = table_get(open_commits, SLICE_OF(producer_id));
    if (commit == NULL) {
        commit = MEMORY_NEW(struct open_commit);
        commit->producer_id = producer_id;
        table_put(open_commits, SLICE_OF(commit->producer_id), commit);
    }
    struct pending *pending = MEMORY_NEW(struct pending);
    position->group->groups->size_bytes += sizeof *pending;
    pending->position = position;
    pending->commit = commit;
    assign(position, &pending->value, value);
    list_append(&position->pending, &pending->position_link);
    list_append(&commit->pending, &pending->commit_link);
}

static void apply(struct group_position *position, const struct position_value *value,
                  int64_t producer_id)
{
    position->topic_id = value->topic_id;
    if (producer_id >= 0) {
        add_pending(position, value, producer_id);
        return;
    }
    supersede(position, NULL);
    assign(position, &position->value, value);
    position->committed = true;
}

static void destroy(struct group_position *position)
{
    supersede(position, NULL);
    position->group->groups->size_bytes -=
        sizeof *position + position->topic.size + position->value.metadata.size;
    slice_free(position->value.metadata);
    memory_free(position);
}

static void remove_position(struct group_position *position)
{
    struct group *group = position->group;
    table_remove(&group->positions, key_of(position));
    destroy(position);
    group_review(group);
}

void positions_end_transaction(struct shard *shard, int64_t producer_id, bool committed)
{
    const struct table *open_commits = &((struct groups *)shard)->open_commits;
    for (struct open_commit *commit; (commit = table_get(open_commits, SLICE_OF(producer_id)));) {
        struct pending *pending = LIST_ITEM(commit->pending.first, struct pending, commit_link);
        struct group_position *position = pending->position;
        if (committed) {
            supersede(position, pending);
            assign(position, &position->value, &pending->value);
            position->committed = true;
        }
        free_pending(pending);
        if (!position->committed && position->pending.count == 0)
            remove_position(position);
    }
}

static void write_record(const struct group_position *position, const struct position_value *value)
{
    struct position_key key = {position->group->name, position->topic, position->partition};
    shard_write(group_shard(position->group),
                (struct shard_part){position_key_type(), {KEY_POSITION, false}, &key},
                (struct shard_part){position_value_type(), {POSITION_VERSION, true}, value});
}

void positions_commit(struct group *group, struct slice topic, int32_t partition,
                      const struct position_value *value, int64_t producer_id)
{
    struct group_position *position = find_or_add(group, topic, partition);
    write_record(position, value);
    apply(position, value, producer_id);
}

void positions_delete(struct group_position *position)
{
    write_record(position, NULL);
    remove_position(position);
}

void positions_sweep(struct group *group, bool all)
{
    struct shard *shard = group_shard(group);
    ARRAY(struct group_position *) doomed = {0};
    TABLE_EACH (position, &group->positions, struct group_position)
        if (all || cluster_topic_by_id(shard->cluster, position->topic_id) == NULL)
            *ARRAY_PUSH(doomed) = position;
    ARRAY_EACH (position, doomed) {
        shard_allow_break(shard);
        positions_delete(*position);
    }
    ARRAY_FREE(doomed);
}

void positions_free(struct group *group)
{
    TABLE_EACH (position, &group->positions, struct group_position)
        destroy(position);
    table_free(&group->positions);
}

bool positions_replay(struct groups *groups, const struct batch *batch, const struct record *record,
                      struct arena *arena)
{
    struct position_key key;
    struct position_value value;
    if (!shard_decode(record->key, position_key_type(), INT16_MAX, &key, arena) ||
        key.topic.size == 0 || key.topic.size > KAFKA_TOPIC_NAME_MAX ||
        (record->value.data &&
         !shard_decode(record->value, position_value_type(), VALUE_FLEXIBLE_SINCE, &value, arena)))
        return false;
    struct group_position *position =
        find_or_add(groups_add(groups, key.group), key.topic, key.partition);
    if (record->value.data)
        apply(position, &value, batch->attributes & BATCH_TRANSACTIONAL ? batch->producer_id : -1);
    else
        remove_position(position);
    return true;
}
