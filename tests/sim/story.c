#include "sim/story.h"

void story_begin(uint64_t seed, struct broker_set replicas, const char *topic_settings)
{
    fleet_begin(seed, (struct fleet_plan){3, 1, "auto.leader.rebalance.enable=false"});
    ask_create((struct topic_plan){.name = "t", .assigned = replicas, .settings = topic_settings});
}

const struct cluster_partition *story_state(void)
{
    const struct cluster_partition *state = fleet_partition("t", 0);
    CHECK(state != NULL);
    return state;
}

struct log *story_log(int32_t broker)
{
    const struct partition *replica = node_replica(fleet_broker(broker), "t", 0);
    CHECK(replica != NULL);
    return replica->log;
}

bool story_leads(int32_t broker)
{
    const struct partition *replica = node_replica(fleet_broker(broker), "t", 0);
    return replica && replica->leads && replica->leader.version == story_state()->version;
}

void story_kill(int32_t broker)
{
    node_kill(fleet_broker(broker));
    AWAIT(cluster_broker_state(fleet_cluster(), broker) == BROKER_DEAD);
}

void story_start(int32_t broker)
{
    node_start(fleet_broker(broker));
    AWAIT(fleet_broker(broker)->ready);
}

void story_stop(struct node *node)
{
    node_stop(node);
    AWAIT(!node_is_up(node));
}

void story_mute(int32_t broker)
{
    EACH_BROKER (other)
        if (other->id != broker)
            node_block(fleet_broker(broker), other, true);
}

const char *story_large_value(size_t size)
{
    return memset(arena_allocate(&fleet.arena, size + 1, 1), 'x', size);
}

void story_write_alone(int32_t broker, const char *values)
{
    AWAIT(story_leads(broker));
    CHECK_EQUAL(
        ask_produce(broker, (struct offer){.values = values, .leader_only = true}).error_code,
        KAFKA_NONE);
}

void story_end(const char *values)
{
    fleet_reconnect();
    EACH_BROKER (node) {
        node_pause(node, false);
        if (!node_is_up(node))
            node_start(node);
    }
    AWAIT(fleet_is_whole());
    BROKER_SET_EACH (id, story_state()->replicas) {
        AWAIT(story_log(id)->committed_offset == story_log(story_state()->leader)->end_offset);
        const char *held = ask_values(id);
        if (strcmp(held, values) != 0)
            FAIL("broker %d holds \"%s\", not \"%s\"", id, held, values);
    }
    fleet_end();
}
