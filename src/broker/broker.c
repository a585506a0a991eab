/* Starting and stopping a broker. */
#include "base/clock.h"
#include "base/disk.h"
#include "broker/copier.h"
#include "broker/courier.h"
#include "broker/host.h"
#include "broker/link.h"
#include "broker/partition.h"
#include "broker/peer.h"
#include "coord/service.h"

#define IDLE_TICKS_BEFORE_TRIM BROKER_TICKS(2500)

#define STOP_POLL_MS 2
#define DRAIN_MS SECOND_MS
#define HAND_OVER_MS (3 * SECOND_MS)
#define LINGER_MS 200

void broker_fail(struct broker *broker, const struct error *error)
{
    broker->options.failed(broker->options.owner, error);
}

static void on_part_failed(void *owner, const struct error *error)
{
    broker_fail(owner, error);
}

static void on_store_failed(void *owner, const struct error *cause)
{
    struct error error = *cause;
    error_format(
        &error, cause->kind,
        "%s; stopping, since what the disk holds is in doubt. Check it, and start the "
        "broker again; if it is failing, see 'Replacing a disk or a broker' in mq-operations(7)",
        cause->message);
    broker_fail(owner, &error);
}

static void on_log_changed(void *owner, struct log *log)
{
    (void)owner;
    if (log->owner)
        partition_log_changed(log->owner);
}

/* A change is remembered before it takes effect, so a deletion that has begun is known here. */
static bool is_log_wanted(void *owner, struct log_id id)
{
    const struct broker *broker = owner;
    return broker->cluster.version == 0 || partitions_include(broker, id);
}

static void tick(void *owner)
{
    struct broker *broker = owner;
    timer_start(&broker->tick, broker->loop, BROKER_TICK_MS, tick, broker);
    int64_t now_ms = clock_steady_ms();
    peers_tick(broker, now_ms);
    partitions_tick(broker);
    hosts_tick(broker);
    couriers_tick(broker);
    exile_tick(broker);
    broker->idle_ticks = broker->was_busy ? 0 : MIN(broker->idle_ticks + 1, INT16_MAX);
    broker->was_busy = false;
    if (broker->idle_ticks == IDLE_TICKS_BEFORE_TRIM)
        memory_trim();
}

void broker_registered(struct broker *broker)
{
    struct identity *identity = &broker->identity;
    int64_t epoch = cluster_broker(&broker->cluster, identity->broker_id)->epoch;
    if (epoch != broker->epoch) {
        broker->epoch = epoch;
        broker->producer_ids_given = 0;
        copiers_restart(broker);
    }
    if (broker->stage != STAGE_JOINING)
        return;
    broker->stage = STAGE_SERVING;
    partitions_open_all(broker);
    peers_resume(broker);
    broker->options.ready(broker->options.owner, &broker->address);
}

static bool listen_for_clients(struct broker *broker, struct error *error)
{
    const struct broker_options *options = &broker->options;
    const struct security *security = &options->security;
    bool alone = options->coordinators.addresses.count == 0;
    /* Its clients may be let in only by logging in, and its daemons only by the cluster's key. */
    bool guarded = alone ? security->has_certificate : security->member != NULL;
    const char *advice = alone ? "give it a certificate with --tls-cert and add users with "
                                 "mq-auth, as mq-security(7) shows"
                               : "give every daemon the same --cluster-key from mq-auth keygen, as "
                                 "mq-security(7) shows";
    struct listener_options listening = {
        options->listen, guarded || security->insecure ? NULL : advice, peer_accept, broker};
    broker->listener = listener_open(broker->loop, &listening, error);
    if (broker->listener == NULL && error->kind == ERROR_USAGE && alone &&
        link_remembers_users(options->directory)) {
        listening.loopback_only = NULL;
        broker->listener = listener_open(broker->loop, &listening, error);
    }
    if (broker->listener == NULL)
        return false;
    broker->address = options->advertise.host[0] ? options->advertise : options->listen;
    if (broker->address.port == 0)
        broker->address.port = listener_port(broker->listener);
    return true;
}

static bool open_directory(struct broker *broker, struct error *error)
{
    const struct broker_options *options = &broker->options;
    const char *directory = options->directory;
    if (!file_check_root(directory, error) || !file_make_directories(directory, error) ||
        (broker->lock = file_lock_directory(directory, error)) < 0)
        return false;
    /* The embedded coordinator starts only after the logs have been recovered. */
    if (options->coordinators.addresses.count == 0 &&
        !stored_refuse_newer(path_format("%s/coord/state", directory).text, error))
        return false;
    broker->link = link_open(broker, error);
    if (!broker->link ||
        !identity_open(&broker->identity, directory, options->id, &broker->cluster, error))
        return false;
    struct store_options storing = {
        .directory = directory,
        .open_files_max = options->open_files_max,
        .producer_expiry_ms = broker->config.producer_id_expiration_ms,
        .flush_times = &broker->meters.flushes,
        .changed = on_log_changed,
        .wanted = is_log_wanted,
        .failed = on_store_failed,
        .owner = broker,
    };
    broker->store = store_open(broker->loop, &storing, error);
    if (broker->store == NULL)
        return false;
    if (uuid_is_none(broker->identity.cluster_id) && store_next(broker->store, &(size_t){0}))
        return error_set(error, ERROR_DATA,
                         "%s holds records, but its files 'identity' and 'cluster' are gone; "
                         "restore them, or read the records with mq-consume --dir",
                         directory);
    partitions_doubt_unflushed(broker);
    /* The next start finds a sound journal, and no sign of the logs that went with this one. */
    broker->identity.lost_journal |= store_lost_journal(broker->store);
    return !store_lost_journal(broker->store) || identity_save(&broker->identity, directory, error);
}

static bool start_own_coordinator(struct broker *broker, struct error *error)
{
    const struct broker_options *options = &broker->options;
    if (broker->cluster.brokers.count > 1)
        return error_set(error, ERROR_FAILED,
                         "%s is one broker of a cluster of %d; name the coordinator with --coord",
                         options->directory, broker->cluster.brokers.count);
    struct service_options serving = {
        .store = service_open_directory(path_format("%s/coord", options->directory).text, error),
        .settings = &broker->cluster_settings,
        .recover = options->recover,
        .failed = on_part_failed,
        .owner = broker,
    };
    broker->service = serving.store ? service_start(broker->loop, &serving, error) : NULL;
    return broker->service != NULL;
}

/* The cluster's settings come from its coordinator alone, so that all brokers agree on them. */
static bool sort_settings(struct broker *broker, struct error *error)
{
    const struct broker_options *options = &broker->options;
    broker->config = config_defaults();
    config_apply(&broker->config, options->settings);
    for (const struct config_key *key = config_keys; key->name; key++) {
        struct slice value = settings_get(options->settings, key);
        if (value.data == NULL || key->scope == SCOPE_BROKER)
            continue;
        if (options->coordinators.addresses.count > 0)
            return error_set(error, ERROR_USAGE,
                             "%s is a setting of the whole cluster; give it to mq-coordd",
                             key->daemon_name);
        if (!settings_put(&broker->cluster_settings, key, value, error))
            return false;
    }
    return true;
}

struct broker *broker_start(struct loop *loop, const struct broker_options *options)
{
    struct broker *broker = MEMORY_NEW(struct broker);
    broker->loop = loop;
    broker->options = *options;
    broker->lock = -1;
    broker->process_id = uuid_random();
    cluster_init(&broker->cluster);
    struct error error;
    if (!sort_settings(broker, &error) || !listen_for_clients(broker, &error) ||
        !open_directory(broker, &error) ||
        (options->coordinators.addresses.count == 0 && !start_own_coordinator(broker, &error))) {
        broker_fail(broker, &error);
        return broker;
    }
    link_connect(broker->link);
    timer_start(&broker->tick, loop, BROKER_TICK_MS, tick, broker);
    return broker;
}

static void on_part_closed(void *owner)
{
    struct broker *broker = owner;
    if (--broker->parts_closing > 0)
        return;
    copiers_free(broker);
    if (broker->store)
        store_free(broker->store);
    if (broker->lock >= 0)
        disk_close(broker->lock);
    meters_free(&broker->meters);
    cluster_free(&broker->cluster);
    settings_free(&broker->cluster_settings);
    broker->stopped(broker->stopped_owner);
    memory_free(broker);
}

static void save(struct broker *broker)
{
    broker->stage = STAGE_SAVING;
    broker->parts_closing = 1 + !!broker->store + !!broker->service + !!broker->link;
    if (broker->link)
        link_free(broker->link, on_part_closed, broker);
    if (broker->store)
        store_close(broker->store, on_part_closed, broker);
    if (broker->service)
        service_stop(broker->service, on_part_closed, broker);
    on_part_closed(broker);
}

static void step_stopping(void *owner);

static void enter_stage(struct broker *broker, enum broker_stage stage, int64_t longest_ms)
{
    broker->stage = stage;
    broker->stage_until_ms = clock_steady_ms() + longest_ms;
    step_stopping(broker);
}

static void start_closing(struct broker *broker)
{
    broker->stage = STAGE_CLOSING;
    timer_stop(&broker->tick);
    listener_close(broker->listener);
    if (broker->link)
        link_disconnect(broker->link);
    partitions_close_all(broker);
    hosts_route_waiting(broker);
    couriers_tick(broker);
    peers_close_all(broker);
    step_stopping(broker);
}

static void step_stopping(void *owner)
{
    struct broker *broker = owner;
    bool overdue = clock_steady_ms() >= broker->stage_until_ms;
    if (broker->stage == STAGE_DRAINING && (overdue || !partitions_have_waiters(broker))) {
        if (broker->service == NULL && link_hand_over(broker->link))
            enter_stage(broker, STAGE_HANDING_OVER, HAND_OVER_MS);
        else
            start_closing(broker);
    } else if (broker->stage == STAGE_HANDING_OVER &&
               (overdue || cluster_broker_state(&broker->cluster, broker->identity.broker_id) !=
                               BROKER_LIVE)) {
        enter_stage(broker, STAGE_LINGERING, LINGER_MS);
    } else if (broker->stage == STAGE_LINGERING && (overdue || broker->peers.count == 0)) {
        start_closing(broker);
    } else if (broker->stage == STAGE_CLOSING && broker->peers.count == 0 &&
               broker->hosts.count == 0 && broker->errands_open == 0) {
        save(broker);
    } else {
        timer_start(&broker->stop_timer, broker->loop, STOP_POLL_MS, step_stopping, broker);
    }
}

void broker_stop(struct broker *broker, loop_callback *done, void *owner)
{
    broker->stopped = done;
    broker->stopped_owner = owner;
    if (broker->stage == STAGE_JOINING)
        start_closing(broker);
    else
        enter_stage(broker, STAGE_DRAINING, DRAIN_MS);
}
