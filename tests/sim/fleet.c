#include "sim/fleet.h"

#include "base/disk.h"
#include "base/file.h"
#include "base/notice.h"
#include "coord/service.h"
#include "sim/fleet_store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* As the daemons: with a failed disk, stopping in order may never end. */
#define FAILED_STOP_MS (10 * SECOND_MS)

struct fleet fleet;

static struct given {
    struct settings of_cluster;
    struct settings of_brokers;
    struct address_list coordinators;
    bool traced;
} given;

void fleet_trace(const char *text, ...)
{
    if (!given.traced)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(line, sizeof line, text, arguments);
    va_end(arguments);
    notice("%s", line);
}

const char *fleet_format_set(const struct broker_set *set)
{
    const char *text = "-";
    for (int32_t i = 0; i < set->count; i++)
        text = (const char *)arena_printf(&fleet.arena, "%s%s%d", i ? text : "", i ? "," : "",
                                          set->ids[i])
                   .data;
    return text;
}

bool node_is_up(const struct node *node)
{
    return node->process && process_alive(node->process);
}

static void leave(void *process)
{
    process_exit(process);
}

/* A daemon frees the last of its memory after it has said that it has stopped. */
static void on_stopped(void *owner)
{
    struct node *node = owner;
    fleet_trace("has stopped");
    node->broker = NULL;
    node->service = NULL;
    world_after(0, leave, node->process);
}

static void stop_daemon(void *owner)
{
    struct node *node = owner;
    listener_close(node->listener);
    if (node->broker)
        broker_stop(node->broker, on_stopped, node);
    else if (node->service)
        service_stop(node->service, on_stopped, node);
    else
        on_stopped(node);
}

void node_stop(struct node *node)
{
    if (node->stopping || !node_is_up(node))
        return;
    fleet_trace("stops %s", node->name);
    node->stopping = true;
    task_defer(&node->stop, process_loop(node->process), stop_daemon, node);
}

static void give_up(void *process)
{
    process_kill(process);
}

static void on_failed(void *owner, const struct error *error)
{
    struct node *node = owner;
    notice("%s", error->message);
    if (!node->failed)
        node->failure = *error;
    node->failed = true;
    node_stop(node);
    world_after(FAILED_STOP_MS * 1000, give_up, node->process);
}

static void on_ready(void *owner, const struct address *address)
{
    (void)address;
    ((struct node *)owner)->ready = true;
}

static void start_broker(void *owner)
{
    struct node *node = owner;
    node->broker = broker_start(loop_create(), &node->options);
}

static void accept_broker(void *owner, struct channel *channel)
{
    service_accept(((struct node *)owner)->service, channel);
}

static void start_coordinator(void *owner)
{
    struct node *node = owner;
    struct error error;
    struct service_options serving = {
        .store = fleet_store_open(node, &error),
        .settings = &given.of_cluster,
        .recover = node->options.recover,
        .failed = on_failed,
        .owner = node,
    };
    node->service = serving.store ? service_start(loop_create(), &serving, &error) : NULL;
    if (node->service == NULL) {
        on_failed(node, &error);
        return;
    }
    struct listener_options listening = {
        .address = node->options.listen, .accepted = accept_broker, .owner = node};
    CHECK_OK(node->listener = listener_open(loop_create(), &listening, &error));
    node->ready = true;
}

void node_start(struct node *node)
{
    CHECK(!node_is_up(node));
    fleet_trace("starts %s", node->name);
    size_t kept = offsetof(struct node, process);
    memset((char *)node + kept, 0, sizeof *node - kept);
    node->process = process_start(node->machine);
    world_call(node->process, node->id > 0 ? start_broker : start_coordinator, node);
}

void node_kill(struct node *node)
{
    fleet_trace("kills %s", node->name);
    if (node->process)
        process_kill(node->process);
}

void node_pause(struct node *node, bool paused)
{
    if (!node_is_up(node) || node->paused == paused)
        return;
    fleet_trace("%s %s", paused ? "pauses" : "resumes", node->name);
    node->paused = paused;
    process_pause(node->process, paused);
}

void node_lose_power(struct node *node)
{
    fleet_trace("cuts the power of %s", node->name);
    machine_lose_power(node->machine);
}

void node_isolate(struct node *node, bool isolated)
{
    fleet_trace("%s %s", isolated ? "isolates" : "reconnects", node->name);
    network_isolate(node->machine, isolated);
}

void node_block(struct node *from, struct node *to, bool blocked)
{
    fleet_trace("%s %s to %s", blocked ? "blocks" : "unblocks", from->name, to->name);
    network_block(from->machine, to->machine, blocked);
}

void node_wipe(struct node *node)
{
    node_kill(node);
    fleet_trace("wipes %s", node->name);
    storage_wipe(node->machine);
}

/* Each file that fits is as likely to end up in `chosen`. */
static void choose_file(const char *path, const char *suffix, struct path *chosen, int64_t *seen)
{
    struct file_names list;
    if (file_list(path, &list, &(struct error){0})) {
        ARRAY_EACH (name, list.names)
            choose_file(path_format("%s/%s", path, *name).text, suffix, chosen, seen);
    } else if (strlen(path) >= strlen(suffix) &&
               strcmp(path + strlen(path) - strlen(suffix), suffix) == 0 &&
               disk_size_of(path) > 0 && dice_one_in(world_dice(), ++*seen)) {
        *chosen = path_format("%s", path);
    }
    file_names_free(&list);
}

bool node_damage(struct node *node, const char *directory, const char *suffix)
{
    struct path path;
    int64_t seen = 0;
    struct process *caller = world_enter(NULL); /* no process can see another machine's disk */
    choose_file(path_format("%s%s%s", node->directory, *directory ? "/" : "", directory).text,
                suffix, &path, &seen);
    int64_t last = seen > 0 ? disk_size_of(path.text) - 1 : -1;
    world_enter(caller);
    if (seen == 0)
        return false;
    /* Some files end in long runs of space that is only set aside. */
    int64_t position =
        last < 64 * KIB ? dice_between(world_dice(), 0, last) : dice_skewed(world_dice(), last);
    int bit = (int)dice_below(world_dice(), 8);
    fleet_trace("flips bit %d of byte %" PRId64 " in %s", bit, position, path.text);
    storage_flip_bit(path.text, position, bit);
    return true;
}

static const struct cluster_partition *partition_in(const struct cluster *cluster,
                                                    const char *topic, int32_t index)
{
    return cluster_partition(cluster_topic(cluster, slice_text(topic)), index);
}

static const struct cluster_partition *known_to(const struct node *node, const char *topic,
                                                int32_t index)
{
    return node_is_up(node) && node->broker ? partition_in(&node->broker->cluster, topic, index)
                                            : NULL;
}

struct partition *node_replica(const struct node *node, const char *topic, int32_t index)
{
    const struct cluster_partition *state = known_to(node, topic, index);
    return state ? state->local : NULL;
}

int32_t fleet_rumoured_leader(const char *topic, int32_t index)
{
    const struct cluster_partition *state =
        known_to(&fleet.brokers[dice_below(world_dice(), fleet.plan.brokers)], topic, index);
    return state ? state->leader : NO_BROKER;
}

const struct cluster *fleet_cluster(void)
{
    const struct node *first = fleet.brokers;
    return fleet.plan.coordinators == 0 && node_is_up(first) && first->broker
               ? &first->broker->cluster
               : &fleet_store.witness;
}

const struct cluster_partition *fleet_partition(const char *topic, int32_t index)
{
    return partition_in(fleet_cluster(), topic, index);
}

bool fleet_is_whole(void)
{
    const struct cluster *cluster = fleet_cluster();
    EACH_BROKER (node)
        if (!node_is_up(node) || !node->ready || node->stopping ||
            node->broker->cluster.version != cluster->version ||
            node->broker->partitions_opening > 0 ||
            cluster_broker_state(cluster, node->id) != BROKER_LIVE)
            return false;
    LIST_EACH (topic, &cluster->topics, struct cluster_topic, link)
        ARRAY_EACH (partition, topic->partitions)
            if (partition->leader == NO_BROKER || partition->target.count > 0 ||
                partition->in_sync.count < partition->replicas.count)
                return false;
    return true;
}

void fleet_reconnect(void)
{
    fleet_trace("lifts every block");
    network_isolate(fleet.clients, false);
    EACH_BROKER (node)
        network_isolate(node->machine, false);
}

struct node *fleet_broker(int32_t id)
{
    CHECK(id >= 1 && id <= fleet.plan.brokers);
    return &fleet.brokers[id - 1];
}

static void build_machine(struct node *node, char kind, int number, int32_t port)
{
    snprintf(node->name, sizeof node->name, "%c%d", kind, number);
    snprintf(node->directory, sizeof node->directory, "/%c%d/data", kind, number);
    node->machine = machine_add(node->name);
    node->options.listen = address_make(slice_text(node->name), port);
}

struct node *fleet_add_broker(void)
{
    CHECK(fleet.plan.brokers < FLEET_BROKERS_MAX);
    struct node *node = &fleet.brokers[fleet.plan.brokers++];
    node->id = fleet.plan.brokers;
    node->options = (struct broker_options){
        .directory = node->directory,
        .id = node->id,
        .security.insecure = true,
        .coordinators = given.coordinators,
        .settings = &given.of_brokers,
        .open_files_max = 64,
        .connections_max = 1000,
        .ready = on_ready,
        .failed = on_failed,
        .owner = node,
    };
    build_machine(node, 'b', node->id, FLEET_BROKER_PORT);
    return node;
}

bool fleet_next_setting(struct slice *rest, struct slice *name, struct slice *value)
{
    return rest->size > 0 && slice_split(rest, ' ', value) && slice_split(value, '=', name);
}

static void give_settings(const char *text)
{
    struct error error;
    for (struct slice rest = slice_text(text), name, value;
         fleet_next_setting(&rest, &name, &value);) {
        const struct config_key *key = config_find(name, true, &error);
        CHECK_OK(key);
        bool of_brokers = key->scope == SCOPE_BROKER || fleet.plan.coordinators == 0;
        CHECK_OK(
            settings_put(of_brokers ? &given.of_brokers : &given.of_cluster, key, value, &error));
    }
}

void fleet_begin(uint64_t seed, struct fleet_plan plan)
{
    world_begin(seed);
    given = (struct given){.traced = getenv("TRACE") != NULL};
    fleet = (struct fleet){.plan.coordinators = plan.coordinators};
    fleet_store = (struct fleet_store){0};
    fleet.clients = machine_add("test");
    fleet.process = process_start(fleet.clients);
    fleet.loop = process_loop(fleet.process);
    world_enter(fleet.process);
    cluster_init(&fleet_store.witness);
    give_settings(plan.settings);

    for (int i = 0; i < plan.coordinators; i++) {
        build_machine(&fleet.coordinators[i], 'c', i + 1, LINK_DEFAULT_PORT);
        *ARRAY_PUSH(given.coordinators.addresses) = fleet.coordinators[i].options.listen;
        node_start(&fleet.coordinators[i]);
    }
    for (int i = 0; i < plan.brokers; i++)
        node_start(fleet_add_broker());
    AWAIT(fleet_is_whole());
}

static void stop_and_wait(struct node *node)
{
    node_pause(node, false);
    node_stop(node);
    AWAIT(!node_is_up(node));
}

void fleet_end(void)
{
    fleet.changing = NULL;
    EACH_BROKER (node)
        stop_and_wait(node);
    for (int i = 0; i < fleet.plan.coordinators; i++)
        stop_and_wait(&fleet.coordinators[i]);
    world_end();
}
