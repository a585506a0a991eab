/* A mirror's topics on the target: making them, their settings, and the mark that they carry. */
#include "cli/mirror/mirror_state.h"
#include "client/admin.h"
#include "client/lookup.h"
#include "client/topic_list.h"
#include "cluster/config.h"

#include <inttypes.h>

#define CURRENT_KEY "mirror.current.ms"

/* That time is written anew once this part of the source's patience has passed. */
#define RENEWAL_FRACTION 10

/* One topic, and what each cluster says of it. */
struct pair {
    struct mirror *mirror;
    const struct catalog_topic *source;
    const char *name;
    struct slice mark;
    struct admin_settings theirs;
    struct admin_settings ours;
    struct admin_settings changes;
    int64_t patience_ms, current_ms; /* as in struct mirror_topic */
};

static const struct admin_setting *find_setting(const struct admin_settings *settings,
                                                struct slice name)
{
    ARRAY_EACH (setting, settings->list)
        if (slice_equal(setting->name, name))
            return setting;
    return NULL;
}

static struct slice value_of(const struct admin_settings *settings, const char *name)
{
    const struct admin_setting *setting = find_setting(settings, slice_text(name));
    return setting ? setting->value : SLICE_NULL;
}

static int64_t number_of(const struct admin_settings *settings, const char *name)
{
    int64_t number;
    return slice_to_int64(value_of(settings, name), &number) ? MAX(number, 0) : 0;
}

static bool is_enabled(const struct admin_settings *settings)
{
    return slice_is(value_of(settings, MIRROR_ENABLE_KEY), "true");
}

static void change(struct admin_settings *changes, const char *name, struct slice value)
{
    *ARRAY_PUSH(changes->list) = (struct admin_setting){.name = slice_text(name), .value = value};
}

static bool mentions_any(struct slice name, const char *words)
{
    for (struct slice rest = slice_text(words), word; slice_split(&rest, ' ', &word);)
        if (slice_find(name, word))
            return true;
    return false;
}

/* How safe the records are here is for this cluster to say. */
static bool is_never_copied(struct slice name)
{
    return mentions_any(name, "flush. insync election throttled mirror.");
}

/* These decide which records stay, so they are copied even where they are the source's defaults. */
static bool keeps_records(struct slice name)
{
    return mentions_any(name, "cleanup.policy retention. compaction.lag");
}

static void consider_setting(struct pair *pair, struct admin_setting theirs)
{
    if (is_never_copied(theirs.name) ||
        (theirs.source == KAFKA_SOURCE_DEFAULT && !keeps_records(theirs.name)))
        return;
    /* Kafka takes a policy of nothing at all, which keeps every record. */
    if (value_of(&pair->theirs, "cleanup.policy").size == 0) {
        if (slice_is(theirs.name, "cleanup.policy"))
            theirs.value = slice_text("delete");
        else if (slice_is(theirs.name, "retention.ms") || slice_is(theirs.name, "retention.bytes"))
            theirs.value = slice_text("-1");
    }
    const struct admin_setting *ours = find_setting(&pair->ours, theirs.name);
    struct settings checked = {0};
    struct error ignored;
    const struct config_key *key = config_find(theirs.name, false, &ignored);
    if (ours && key && theirs.value.data && settings_put(&checked, key, theirs.value, &ignored)) {
        struct slice value = settings_get(&checked, key);
        if (!slice_equal(value, ours->value) ||
            (theirs.source == KAFKA_SOURCE_TOPIC && ours->source != KAFKA_SOURCE_TOPIC))
            change(&pair->changes, key->name, arena_copy(&pair->mirror->arena, value));
    } else if (theirs.source == KAFKA_SOURCE_TOPIC) {
        mirror_warn(pair->mirror, "topic %s: mq has no %.*s=%.*s, so that is not copied",
                    pair->name, SLICE_PRINT(theirs.name), SLICE_PRINT(theirs.value));
    }
    settings_free(&checked);
}

/* What the copy says of its source. Kafka has had topic ids since 2.8. */
static struct slice mark_of(struct mirror *mirror, const struct catalog_topic *source)
{
    return arena_printf(&mirror->arena, "%s/%s", mirror->source->catalog.cluster_id,
                        uuid_is_none(source->id) ? source->name : uuid_format(source->id).text);
}

/* Marked from its first moment, so that no producer can get in before the mirror. None is made for
 * a source whose settings cannot be read. */
static bool create(struct mirror *mirror, const struct catalog_topic *source, struct error *error)
{
    struct admin_settings theirs = {0};
    bool readable =
        admin_read_settings(mirror->source, source->name, &mirror->arena, &theirs, error);
    ARRAY_FREE(theirs.list);
    if (!readable)
        return mirror_blame_source(error);
    struct create_topics_request_config marks[] = {
        {slice_text(MIRROR_SOURCE_KEY), mark_of(mirror, source)},
        {slice_text(MIRROR_ENABLE_KEY), slice_text("true")}};
    struct create_topics_request_topic topic = {.name = slice_text(source->name),
                                                .num_partitions = source->partitions.count,
                                                .replication_factor = -1,
                                                .configs = {marks, COUNT_OF(marks), 0}};
    return admin_create_topic(mirror->target, &topic, true, error) || mirror_blame_target(error);
}

static bool refuse_records(const char *topic, struct error *error)
{
    return error_set(error, ERROR_FAILED,
                     "topic %s holds other records on the target; delete it there first", topic);
}

bool mirror_disown(struct mirror *mirror, const char *topic, struct error *error)
{
    struct admin_settings changes = {0};
    change(&changes, MIRROR_SOURCE_KEY, SLICE_NULL);
    change(&changes, CURRENT_KEY, SLICE_NULL);
    change(&changes, MIRROR_ENABLE_KEY, SLICE_NULL);
    bool changed = admin_change_settings(mirror->target, topic, &changes, error);
    ARRAY_FREE(changes.list);
    return changed ? refuse_records(topic, error) : mirror_blame_target(error);
}

enum verdict { TAKEN, PROMOTED, REFUSED, FAILED };

/* A topic that someone has made ready, with replicas of their choice, must never have been used. */
static enum verdict claim(struct pair *pair, const struct catalog_topic *target,
                          struct error *error)
{
    struct spans spans = {0};
    for (int32_t i = 0; i < target->partitions.count; i++)
        *ARRAY_PUSH(spans.list) = (struct span){.topic = pair->name, .partition = i};
    int64_t *ends = arena_allocate(&pair->mirror->arena, (size_t)spans.list.count, sizeof *ends);
    enum verdict verdict =
        lookup_offsets(pair->mirror->target, &spans, KAFKA_TIME_LATEST, ends, error) ? TAKEN
                                                                                     : FAILED;
    for (int32_t i = 0; verdict == TAKEN && i < spans.list.count; i++)
        verdict = ends[i] == 0 || refuse_records(pair->name, error) ? TAKEN : REFUSED;
    ARRAY_FREE(spans.list);
    change(&pair->changes, MIRROR_SOURCE_KEY, pair->mark);
    change(&pair->changes, MIRROR_ENABLE_KEY, slice_text("true"));
    return verdict;
}

static enum verdict judge(struct pair *pair, const struct catalog_topic *target,
                          struct error *error)
{
    struct slice mark = value_of(&pair->ours, MIRROR_SOURCE_KEY);
    if (mark.size > 0 && !slice_equal(mark, pair->mark)) {
        error_format(error, ERROR_FAILED,
                     "topic %s on the target is a copy of %.*s, and the source's is %.*s; delete "
                     "it there first",
                     pair->name, SLICE_PRINT(mark), SLICE_PRINT(pair->mark));
    } else if (mark.size > 0 && !is_enabled(&pair->ours)) {
        error_format(error, ERROR_FAILED, "topic %s has been promoted, and is no longer a mirror",
                     pair->name);
        return PROMOTED;
    } else if (target->partitions.count > pair->source->partitions.count) {
        error_format(error, ERROR_FAILED,
                     "topic %s has %d partitions on the target, and %d on the source", pair->name,
                     target->partitions.count, pair->source->partitions.count);
    } else {
        return mark.size > 0 ? TAKEN : claim(pair, target, error);
    }
    return REFUSED;
}

static bool grow(struct pair *pair, const struct catalog_topic *target, struct error *error)
{
    struct client *client = pair->mirror->target;
    int32_t count = pair->source->partitions.count;
    return target->partitions.count >= count ||
           (admin_grow_topic(client, pair->name, count, false, error) &&
            catalog_load(client, CATALOG_NAMED, error) &&
            (target->partitions.count >= count ||
             error_set(error, ERROR_RETRY, "topic %s has not grown yet", pair->name)));
}

static void change_current(struct mirror *mirror, struct admin_settings *changes)
{
    change(changes, CURRENT_KEY, arena_printf(&mirror->arena, "%" PRId64, mirror->began_wall_ms));
}

static void consider_compaction(struct pair *pair)
{
    struct slice policy = value_of(&pair->theirs, "cleanup.policy");
    bool compacts = policy.data && slice_find(policy, slice_text("compact"));
    pair->patience_ms = compacts ? number_of(&pair->theirs, "delete.retention.ms") : -1;
    pair->current_ms = number_of(&pair->ours, CURRENT_KEY);
    if (compacts && pair->current_ms == 0) {
        pair->current_ms = pair->mirror->began_wall_ms;
        change_current(pair->mirror, &pair->changes);
    }
}

static bool is_due_for_renewal(const struct mirror *mirror, const struct mirror_topic *topic)
{
    bool began_empty = true;
    for (int32_t i = 0; i < topic->lane_count; i++)
        began_empty &= topic->lanes[i].began_empty;
    return topic->patience_ms >= 0 &&
           mirror->began_wall_ms - topic->current_ms > topic->patience_ms / RENEWAL_FRACTION &&
           (began_empty || mirror_has_caught_up(topic));
}

bool mirror_note_current(struct mirror *mirror, struct error *error)
{
    struct admin_settings changes = {0};
    change_current(mirror, &changes);
    bool noted = true;
    TABLE_EACH (topic, &mirror->topics, struct mirror_topic)
        if (noted && is_due_for_renewal(mirror, topic))
            noted = admin_change_settings(mirror->target, topic->name, &changes, error);
    ARRAY_FREE(changes.list);
    return noted || mirror_blame_target(error);
}

static void enter(struct pair *pair, int32_t partition_count)
{
    struct mirror *mirror = pair->mirror;
    struct mirror_topic *topic = ARENA_NEW(&mirror->arena, struct mirror_topic);
    *topic = (struct mirror_topic){
        .name = pair->name,
        .lanes = arena_allocate(&mirror->arena, (size_t)partition_count, sizeof *topic->lanes),
        .lane_count = partition_count,
        .just_claimed = value_of(&pair->ours, MIRROR_SOURCE_KEY).size == 0,
        .patience_ms = pair->patience_ms,
        .current_ms = pair->current_ms};
    table_put(&mirror->topics, slice_text(topic->name), topic);
    for (int32_t i = 0; i < partition_count; i++)
        *ARRAY_PUSH(mirror->spans.list) = (struct span){.topic = topic->name, .partition = i};
}

/* Errors are the target's. */
static enum verdict prepare_target(struct pair *pair, struct error *error)
{
    struct client *client = pair->mirror->target;
    const struct catalog_topic *target = catalog_find(client, pair->name, false, error);
    if (target == NULL ||
        !admin_read_settings(client, pair->name, &pair->mirror->arena, &pair->ours, error))
        return FAILED;
    enum verdict verdict = judge(pair, target, error);
    if (verdict != TAKEN)
        return verdict;
    ARRAY_EACH (setting, pair->theirs.list)
        consider_setting(pair, *setting);
    consider_compaction(pair);
    if ((pair->changes.list.count > 0 &&
         !admin_change_settings(client, pair->name, &pair->changes, error)) ||
        !grow(pair, target, error))
        return FAILED;
    enter(pair, target->partitions.count);
    return TAKEN;
}

static bool prepare_topic(struct mirror *mirror, const struct catalog_topic *source,
                          struct error *error)
{
    struct pair pair = {
        .mirror = mirror, .source = source, .name = source->name, .mark = mark_of(mirror, source)};
    enum verdict verdict = FAILED;
    if (!admin_read_settings(mirror->source, pair.name, &mirror->arena, &pair.theirs, error))
        mirror_blame_source(error);
    else if ((verdict = prepare_target(&pair, error)) == FAILED)
        mirror_blame_target(error);
    ARRAY_FREE(pair.theirs.list);
    ARRAY_FREE(pair.ours.list);
    ARRAY_FREE(pair.changes.list);

    /* Among all topics, one that cannot be copied does not keep the others from it. */
    bool named = mirror->options.name_count > 0;
    if (verdict == REFUSED && !named) {
        mirror_warn(mirror, "%s", error->message);
        mirror->left_out_count++;
        return true;
    }
    return verdict == TAKEN || (verdict == PROMOTED && (!named || mirror->has_begun));
}

static bool prepare_all(struct mirror *mirror, const struct topic_list *found, struct error *error)
{
    ARRAY_EACH (topic, found->topics) {
        if (topic_list_is_internal(*topic))
            return error_set(error, ERROR_USAGE,
                             "%s is the cluster's own; positions are copied with their topics",
                             (*topic)->name);
        catalog_add(mirror->target, slice_text((*topic)->name));
    }
    if (!catalog_load(mirror->target, CATALOG_NAMED, error))
        return mirror_blame_target(error);
    /* A refusal comes before anything is created, and one more question covers all that are. */
    struct topic_list missing = {0};
    bool sound = true;
    ARRAY_EACH (topic, found->topics) {
        const struct catalog_topic *copy = catalog_get(mirror->target, slice_text((*topic)->name));
        if ((*topic)->partitions.count == 0)
            continue;
        if (copy->error_code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
            *ARRAY_PUSH(missing.topics) = *topic;
        else
            sound = sound && prepare_topic(mirror, *topic, error);
    }
    ARRAY_EACH (topic, missing.topics)
        sound = sound && create(mirror, *topic, error);
    ARRAY_EACH (topic, missing.topics)
        sound = sound && prepare_topic(mirror, *topic, error);
    ARRAY_FREE(missing.topics);
    mirror->has_begun |= sound;
    return sound;
}

bool mirror_prepare_topics(struct mirror *mirror, struct error *error)
{
    struct topic_list found = {0};
    bool prepared = topic_list_find(mirror->source, mirror->options.names,
                                    mirror->options.name_count, false, &found, error)
                        ? prepare_all(mirror, &found, error)
                        : mirror_blame_source(error);
    ARRAY_FREE(found.topics);
    return prepared;
}
