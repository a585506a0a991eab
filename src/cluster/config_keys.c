/* The table of settings. mq-settings(7) explains each. */
#include "cluster/cluster.h"

#include "record/batch.h"

#define AT(member) offsetof(struct config, member)
#define NO_LIMIT "9223372036854775807"

#define LEADER_RATE "leader.replication.throttled.rate"
#define LEADER_REPLICAS "leader.replication.throttled.replicas"
#define FOLLOWER_RATE "follower.replication.throttled.rate"
#define FOLLOWER_REPLICAS "follower.replication.throttled.replicas"

/* It has no effect here, but Kafka's tool clears it along with the others. */
#define DIRECTORY_RATE "replica.alter.log.dirs.io.max.bytes.per.second"

const struct throttle_names config_throttles[THROTTLE_SIDES] = {
    [THROTTLE_LEADER] = {LEADER_RATE, LEADER_REPLICAS},
    [THROTTLE_FOLLOWER] = {FOLLOWER_RATE, FOLLOWER_REPLICAS},
};

bool config_is_throttle(struct slice name)
{
    for (int side = 0; side < THROTTLE_SIDES; side++)
        if (slice_is(name, config_throttles[side].rate) ||
            slice_is(name, config_throttles[side].replicas))
            return true;
    return slice_is(name, DIRECTORY_RATE);
}

/* clang-format off */
#define TOPIC(name, daemon_name, ...) {name, daemon_name, SCOPE_TOPIC, __VA_ARGS__}
#define CLUSTER(name, ...) {name, name, SCOPE_CLUSTER, __VA_ARGS__}
#define BROKER(name, ...) {name, name, SCOPE_BROKER, __VA_ARGS__}

#define LONG(member, initial, min) CONFIG_LONG, AT(member), initial, min, INT64_MAX, NULL
#define INT(member, initial, min, max) CONFIG_INT, AT(member), initial, min, max, NULL
#define RATIO(member, initial) CONFIG_RATIO, AT(member), initial, 0, 0, NULL
#define BOOLEAN(member, initial) CONFIG_BOOLEAN, AT(member), initial, 0, 0, "false|true"
#define CHOICE(member, initial, choices) CONFIG_CHOICE, AT(member), initial, 0, 0, choices
#define LIST(member, initial, choices) CONFIG_LIST, AT(member), initial, 0, 0, choices
#define TEXT(max) CONFIG_CHOICE, AT(ignored), "", 0, max, NULL
#define REPLICAS CONFIG_LIST, AT(ignored), "", 0, 0, NULL
#define NEVER CONFIG_BOOLEAN, AT(ignored), "false", 0, 0, "false"

const struct config_key config_keys[] = {
    TOPIC("cleanup.policy", "log.cleanup.policy", LIST(cleanup_policy, "delete", "delete|compact")),
    TOPIC("delete.retention.ms", "log.cleaner.delete.retention.ms",
          LONG(delete_retention_ms, "86400000", 0)),
    TOPIC("flush.messages", "log.flush.interval.messages", LONG(flush_messages, "1", 1)),
    TOPIC("flush.ms", "log.flush.interval.ms", LONG(flush_ms, NO_LIMIT, 0)),
    TOPIC(FOLLOWER_REPLICAS, FOLLOWER_REPLICAS, REPLICAS),
    TOPIC(LEADER_REPLICAS, LEADER_REPLICAS, REPLICAS),
    TOPIC("max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms",
          LONG(max_compaction_lag_ms, NO_LIMIT, 1)),
    TOPIC("max.message.bytes", "message.max.bytes",
          INT(max_message_bytes, "16777216", 0, BATCH_MAX_BYTES)),
    TOPIC("message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms",
          LONG(timestamp_after_max_ms, NO_LIMIT, 0)),
    TOPIC("message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms",
          LONG(timestamp_before_max_ms, NO_LIMIT, 0)),
    TOPIC("message.timestamp.type", "log.message.timestamp.type",
          CHOICE(timestamp_type, "CreateTime", "CreateTime|LogAppendTime")),
    TOPIC("min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio",
          RATIO(min_cleanable_dirty_ratio, "0.5")),
    TOPIC("min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms",
          LONG(min_compaction_lag_ms, "0", 0)),
    TOPIC("min.insync.replicas", "min.insync.replicas",
          INT(min_insync_replicas, NULL, 1, INT32_MAX)),
    TOPIC("mirror.current.ms", NULL, LONG(ignored, "0", 0)),
    TOPIC("mirror.enable", NULL, BOOLEAN(mirror_enable, "false")),
    TOPIC("mirror.source", NULL, TEXT(400)),
    TOPIC("retention.bytes", "log.retention.bytes", LONG(retention_bytes, "-1", -1)),
    TOPIC("retention.ms", "log.retention.ms", LONG(retention_ms, "604800000", -1)),
    TOPIC("segment.bytes", "log.segment.bytes", INT(segment_bytes, "268435456", 14, INT32_MAX)),
    TOPIC("segment.ms", "log.roll.ms", LONG(segment_ms, "604800000", 1)),

    /* Kafka's, which have no effect here and do no harm by that. */
    TOPIC("compression.type", "compression.type",
          CHOICE(ignored, "producer", "producer|uncompressed|gzip|snappy|lz4|zstd")),
    TOPIC("file.delete.delay.ms", "log.segment.delete.delay.ms", LONG(ignored, "60000", 0)),
    TOPIC("index.interval.bytes", "log.index.interval.bytes", INT(ignored, "4096", 0, INT32_MAX)),
    TOPIC("message.downconversion.enable", "log.message.downconversion.enable",
          BOOLEAN(ignored, "false")),
    TOPIC("preallocate", "log.preallocate", BOOLEAN(ignored, "false")),
    TOPIC("remote.storage.enable", "remote.log.storage.system.enable", NEVER),
    TOPIC("segment.index.bytes", "log.index.size.max.bytes",
          INT(ignored, "10485760", 4, INT32_MAX)),
    TOPIC("segment.jitter.ms", "log.roll.jitter.ms", LONG(ignored, "0", 0)),
    TOPIC("unclean.leader.election.enable", "unclean.leader.election.enable", NEVER),

    CLUSTER("auto.create.topics.enable", BOOLEAN(auto_create_topics, "true")),
    CLUSTER("auto.leader.rebalance.enable", BOOLEAN(auto_leader_rebalance, "true")),
    CLUSTER("broker.session.timeout.ms", INT(broker_session_timeout_ms, "3000", 1000, INT32_MAX)),
    CLUSTER("default.replication.factor", INT(default_replication_factor, "3", 1, REPLICAS_MAX)),
    CLUSTER("delete.topic.enable", BOOLEAN(delete_topic, "true")),
    CLUSTER("group.initial.rebalance.delay.ms", INT(group_initial_delay_ms, "0", 0, INT32_MAX)),
    CLUSTER("group.max.session.timeout.ms",
            INT(group_max_session_timeout_ms, "1800000", 1, INT32_MAX)),
    CLUSTER("group.max.size", INT(group_max_size, "10000", 1, 10000)),
    CLUSTER("group.min.session.timeout.ms",
            INT(group_min_session_timeout_ms, "1000", 1, INT32_MAX)),
    CLUSTER("leader.imbalance.check.interval.seconds",
            INT(leader_imbalance_check_interval_seconds, "5", 1, INT32_MAX)),
    CLUSTER("num.partitions", INT(num_partitions, "1", 1, TOPIC_PARTITIONS_MAX)),
    CLUSTER("offset.metadata.max.bytes", INT(offset_metadata_max_bytes, "4096", 0, INT16_MAX)),
    CLUSTER("offsets.topic.num.partitions", INT(offsets_partitions, "4", 1, 1000)),
    CLUSTER("replica.lag.time.max.ms", LONG(replica_lag_time_max_ms, "10000", 1000)),
    CLUSTER("transaction.max.timeout.ms", INT(transaction_max_timeout_ms, "900000", 1, INT32_MAX)),
    CLUSTER("transaction.state.log.num.partitions", INT(transaction_partitions, "4", 1, 1000)),
    CLUSTER("transaction.version", INT(transaction_version, "2", 1, 2)),
    CLUSTER("transactional.id.expiration.ms",
            LONG(transactional_id_expiration_ms, "604800000", 1)),

    BROKER("connections.max.bytes", LONG(connections_max_bytes, "536870912", 16 * MIB)),
    BROKER("connections.max.idle.ms", LONG(connections_max_idle_ms, "600000", 1)),
    BROKER("local.accounts.enable", BOOLEAN(local_accounts, "true")),
    BROKER(FOLLOWER_RATE, LONG(follower_rate, NO_LIMIT, 0)),
    BROKER(LEADER_RATE, LONG(leader_rate, NO_LIMIT, 0)),
    BROKER(DIRECTORY_RATE, LONG(ignored, NO_LIMIT, 0)),
    /* Tools and test suites change these two while running. They tune what is not here. */
    BROKER("background.threads", INT(ignored, "10", 1, INT32_MAX)),
    BROKER("sasl.kerberos.min.time.before.relogin", LONG(ignored, "60000", 0)),
    BROKER("producer.id.expiration.ms", INT(producer_id_expiration_ms, "86400000", 1, INT32_MAX)),
    BROKER("socket.request.max.bytes", INT(socket_request_max_bytes, "104857600", 1024, GIB)),
    {0},
};
/* clang-format on */
