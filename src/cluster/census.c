#include "cluster/census.h"

struct census census_take(const struct cluster *cluster)
{
    struct census census = {0};
    LIST_EACH (topic, &cluster->topics, struct cluster_topic, link) {
        ARRAY_EACH (partition, topic->partitions) {
            struct broker_set absent = broker_set_minus(&partition->replicas, &partition->in_sync);
            if (partition->leader == NO_BROKER)
                census.offline++;
            else if (partition->in_sync.count < cluster_min_in_sync(topic, partition))
                census.unwritable++;
            census.under_replicated += broker_set_minus(&absent, &partition->adding).count > 0;
            census.moving += partition->target.count > 0;
        }
    }
    return census;
}

void census_report(const struct cluster *cluster, struct metrics *page)
{
    int32_t live = 0;
    ARRAY_EACH (broker, cluster->brokers)
        live += broker->state == BROKER_LIVE;
    struct census census = census_take(cluster);
    metrics_gauge(page, "mq_cluster_brokers_up", "Brokers that serve.", live);
    metrics_gauge(page, "mq_cluster_brokers_down", "Brokers that are stopping, stopped or lost.",
                  cluster->brokers.count - live);
    metrics_gauge(page, "mq_cluster_topics", "Topics.", (int64_t)cluster->topics.count);
    metrics_gauge(page, "mq_cluster_partitions", "Partitions.", cluster->partition_count);
    metrics_gauge(page, "mq_cluster_partitions_offline", "Partitions with no leader.",
                  census.offline);
    metrics_gauge(page, "mq_cluster_partitions_unwritable",
                  "Partitions with a leader, but too few replicas in sync to take writes.",
                  census.unwritable);
    metrics_gauge(page, "mq_cluster_partitions_under_replicated",
                  "Partitions with a replica out of sync, other than one that a move is adding.",
                  census.under_replicated);
    metrics_gauge(page, "mq_cluster_partitions_moving", "Partitions being moved.", census.moving);
}
