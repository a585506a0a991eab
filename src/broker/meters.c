#include "broker/meters.h"

#include "broker/group_lag.h"
#include "broker/link.h"
#include "broker/partition.h"
#include "cluster/census.h"
#include "coord/service.h"

void meters_free(struct meters *meters)
{
    table_free(&meters->topics);
    ARRAY_FREE(meters->requests);
}

struct topic_meter *meters_hold_topic(struct meters *meters, const struct cluster_topic *topic)
{
    struct topic_meter *meter = table_get(&meters->topics, SLICE_OF(topic->id));
    if (meter == NULL) {
        meter = MEMORY_NEW(struct topic_meter);
        meter->topic = topic;
        table_put(&meters->topics, SLICE_OF(topic->id), meter);
    }
    meter->replicas++;
    return meter;
}

static void add_volume(struct volume *sum, const struct volume *part)
{
    sum->records_in += part->records_in;
    sum->bytes_in += part->bytes_in;
    sum->bytes_out += part->bytes_out;
}

void meters_release_topic(struct meters *meters, struct topic_meter *meter)
{
    if (--meter->replicas > 0)
        return;
    add_volume(&meters->retired, &meter->volume);
    table_remove(&meters->topics, SLICE_OF(meter->topic->id));
    memory_free(meter);
}

void meters_time_request(struct meters *meters, const struct wire_api *api, int64_t time_us)
{
    int32_t i = 0;
    while (i < meters->requests.count && meters->requests.items[i].api != api)
        i++;
    if (i == meters->requests.count)
        ARRAY_PUSH(meters->requests)->api = api;
    histogram_add(&meters->requests.items[i].times, time_us);
}

static void report_traffic(const struct meters *meters, struct metrics *page)
{
    struct volume all = meters->retired;
    TABLE_EACH (meter, &meters->topics, struct topic_meter)
        add_volume(&all, &meter->volume);
    metrics_counter(page, "mq_records_in_total", "Records appended as the leader.", all.records_in);
    metrics_counter(page, "mq_bytes_in_total", "Their size as stored.", all.bytes_in);
    metrics_counter(page, "mq_bytes_out_total", "Bytes of records sent to readers.", all.bytes_out);
    metrics_counter(page, "mq_replicated_bytes_total", "Bytes of records sent to followers.",
                    meters->replicated_bytes);
    metrics_counter(page, "mq_failed_appends_total", "Appends that the disk refused.",
                    meters->failed_appends);
    metrics_counter(page, "mq_client_faults_total", "Bad requests and failed logins.",
                    meters->client_faults);
    metrics_family(page, METRICS_HISTOGRAM, "mq_flush_duration_seconds",
                   "How long the disk took over each shared flush.");
    metrics_histogram(page, &meters->flushes);
    metrics_family(page, METRICS_HISTOGRAM, "mq_request_duration_seconds",
                   "From a request's arrival to its answer, with any wait that it asked for.");
    ARRAY_EACH (meter, meters->requests) {
        metrics_label(page, "request", slice_text(meter->api->name));
        metrics_histogram(page, &meter->times);
    }
}

static void report_replicas(const struct broker *broker, struct metrics *page)
{
    int64_t leaders = 0;
    int64_t damaged = 0;
    int64_t size_bytes = 0;
    LIST_EACH (partition, &broker->partitions, struct partition, link) {
        leaders += partition->leads;
        damaged += partition->log->health >= LOG_DAMAGED;
        size_bytes += partition->log->size_bytes;
    }
    metrics_gauge(page, "mq_replicas", "Replicas held.", (int64_t)broker->partitions.count);
    metrics_gauge(page, "mq_replicas_leading", "Those that lead.", leaders);
    metrics_gauge(page, "mq_replicas_damaged", "Those with records that cannot be read.", damaged);
    metrics_gauge(page, "mq_stored_bytes", "The size of the replicas held.", size_bytes);
}

static int64_t records_in(const struct topic_meter *meter)
{
    return meter->volume.records_in;
}

static int64_t bytes_in(const struct topic_meter *meter)
{
    return meter->volume.bytes_in;
}

static int64_t bytes_out(const struct topic_meter *meter)
{
    return meter->volume.bytes_out;
}

static int64_t stored_bytes(const struct topic_meter *meter)
{
    int64_t size_bytes = 0;
    ARRAY_EACH (state, meter->topic->partitions)
        if (state->local)
            size_bytes += ((const struct partition *)state->local)->log->size_bytes;
    return size_bytes;
}

static void report_topics(const struct meters *meters, struct metrics *page)
{
    static const struct {
        enum metrics_type type;
        const char *name;
        int64_t (*read)(const struct topic_meter *meter);
    } families[] = {
        {METRICS_COUNTER, "mq_topic_records_in_total", records_in},
        {METRICS_COUNTER, "mq_topic_bytes_in_total", bytes_in},
        {METRICS_COUNTER, "mq_topic_bytes_out_total", bytes_out},
        {METRICS_GAUGE, "mq_topic_stored_bytes", stored_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        metrics_family(page, families[i].type, families[i].name,
                       "One topic's part of the total. See --metrics-names for who is shown it.");
        TABLE_EACH (meter, &meters->topics, struct topic_meter) {
            if (metrics_may_name(page)) {
                metrics_label(page, "topic", slice_text(meter->topic->name));
                metrics_value(page, families[i].read(meter));
            }
        }
    }
}

void broker_report(struct broker *broker, struct metrics *page, loop_callback *done, void *owner)
{
    bool linked = link_is_up(broker->link);
    metrics_gauge(page, "mq_broker_id", "The broker's number, or -1 before it has one.",
                  broker->identity.broker_id);
    metrics_gauge(page, "mq_broker_joined", "Whether a coordinator hears and answers it.", linked);
    metrics_gauge(page, "mq_connections", "Clients and followers that are connected.",
                  (int64_t)broker->peers.count);
    if (linked) /* else what it knows may be long out of date */
        census_report(&broker->cluster, page);
    if (broker->service)
        service_report(broker->service, page);
    report_replicas(broker, page);
    report_traffic(&broker->meters, page);
    report_topics(&broker->meters, page);
    group_lag_report(broker, page, done, owner);
}
