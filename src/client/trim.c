#include "client/trim.h"

#include "client/admin.h"
#include "client/consumer.h"
#include "client/lookup.h"
#include "client/selection.h"

static bool check_topic(struct client *client, const char *topic, struct error *error)
{
    if (catalog_get(client, slice_text(topic))->internal)
        return error_set(error, ERROR_FAILED, "%s is the cluster's own, and cannot be trimmed",
                         topic);
    struct slice policy;
    bool allowed = admin_read_setting(client, topic, "cleanup.policy", &policy, error);
    if (policy.data && !slice_find(policy, slice_text("delete")))
        allowed = error_set(error, ERROR_FAILED,
                            "topic %s is compacted, so its oldest records may be current; "
                            "set cleanup.policy=compact,delete to trim it all the same",
                            topic);
    slice_free(policy);
    return allowed;
}

bool trim_check_topics(struct client *client, const struct spans *spans, struct error *error)
{
    ARRAY_EACH (span, spans->list)
        if (span->partition == 0 && !check_topic(client, span->topic, error))
            return false;
    return true;
}

static bool find_by_measure(struct client *client, struct spans *spans,
                            const struct trim_rule *rule, int64_t *cuts, struct error *error)
{
    bool by_age = rule->older_than_ms >= 0;
    for (int32_t i = 0; i < spans->list.count; i++)
        cuts[i] = by_age ? rule->older_than_ms : rule->keep_bytes;
    if (!lookup_measure(client, spans, by_age ? MEASURE_AGE : MEASURE_KEEP, cuts, error))
        return false;
    for (int32_t i = 0; i < spans->list.count; i++) {
        if (cuts[i] < 0)
            return error_set(error, ERROR_FAILED, "%s",
                             by_age ? "these brokers do not tell when records arrived, as only "
                                      "mq's do; --before -3d goes by the records' own timestamps"
                                    : "these brokers do not tell where a size ends, as only mq's "
                                      "do; set the topic's retention.bytes instead");
        spans->list.items[i].to = MAX(cuts[i], spans->list.items[i].from);
    }
    return true;
}

bool trim_find(struct client *client, struct spans *spans, const struct trim_rule *rule,
               int64_t *ends, struct error *error)
{
    const struct position beginning = {POSITION_BEGINNING, 0};
    bool measured = rule->older_than_ms >= 0 || rule->keep_bytes >= 0;
    struct source *source = consumer_open(client, &(struct source_options){0});
    bool found =
        selection_resolve(source, beginning, measured ? beginning : rule->before, spans, error);
    source->close(source);
    return found && (!measured || find_by_measure(client, spans, rule, ends, error)) &&
           lookup_offsets(client, spans, KAFKA_TIME_LATEST, ends, error);
}

int64_t trim_first_unread(const struct bookmarks *group, const struct span *span, int64_t end)
{
    const struct bookmark *bookmark = bookmarks_find(group, span->topic, span->partition);
    return bookmark && bookmark->offset <= end ? MAX(bookmark->offset, span->from) : span->from;
}

bool trim_measure(struct client *client, const struct spans *spans, int64_t *sizes_bytes,
                  struct error *error)
{
    int64_t *before = memory_zeroed((size_t)spans->list.count, sizeof *before);
    for (int32_t i = 0; i < spans->list.count; i++) {
        before[i] = spans->list.items[i].from;
        sizes_bytes[i] = spans->list.items[i].to;
    }
    bool measured = lookup_measure(client, spans, MEASURE_BYTES, before, error) &&
                    lookup_measure(client, spans, MEASURE_BYTES, sizes_bytes, error);
    for (int32_t i = 0; i < spans->list.count; i++)
        if (sizes_bytes[i] >= 0 && before[i] >= 0)
            sizes_bytes[i] = MAX(sizes_bytes[i] - before[i], 0);
    memory_free(before);
    return measured;
}

bool trim_delete(struct client *client, const struct spans *spans, struct error *error)
{
    struct spans cuts = {0};
    ARRAY_EACH (span, spans->list)
        if (span->to > span->from)
            *ARRAY_PUSH(cuts.list) = *span;
    bool deleted = lookup_delete_before(client, &cuts, error);
    ARRAY_FREE(cuts.list);
    return deleted || error_wrap(error, "cannot delete all of the records");
}
