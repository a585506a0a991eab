/* mq-brokerd: stores partitions and serves clients. */
#include "broker/broker.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cluster/cluster.h"

#include <unistd.h>

#define DEFAULT_PORT 9092

/* Most descriptors are left for connections. */
#define OPEN_FILES_FRACTION 3
#define OPEN_FILES_MAX 16384

/* For the loop, the journal, the coordinator, and the files that workers have open. */
#define SPARE_DESCRIPTORS 48
#define FEWEST_DESCRIPTORS 96

static struct own_settings {
    int32_t id;
    const char *advertise;
    const char *rack;
    const char *coordinators;
} settings = {.id = -1};

#define FIELD(kind, member) OPTION_##kind(struct own_settings, member)

static struct option_group own_options = OPTION_GROUP(
    settings,
    {"coord", 0, "HOST:PORT,...", "join the cluster of these coordinators",
     FIELD(TEXT, coordinators)},
    {"advertise", 0, "HOST:PORT", "the address that clients should use", FIELD(TEXT, advertise)},
    {"id", 0, "N", "its number; by default the next free one", FIELD(INT32, id)},
    {"rack", 0, "NAME", "keep replicas apart from others of this name", FIELD(TEXT, rack)});

static struct broker *broker;

static void stop(struct daemon *daemon)
{
    broker_stop(broker, daemon_stopped, daemon);
}

static void gather(struct metrics *page, loop_callback *done, void *owner)
{
    broker_report(broker, page, done, owner);
}

static bool choose_advertised(struct broker_options *options, struct error *error)
{
    return settings.advertise == NULL ||
           address_parse(slice_text(settings.advertise), 0, &options->advertise, error) ||
           error_wrap(error, "--advertise");
}

static bool share_descriptors(struct broker_options *options, struct error *error)
{
    int limit = getdtablesize();
    int for_metrics = daemon_settings.metrics ? HTTP_CLIENTS_MAX + 2 : 0;
    options->open_files_max = MIN(limit / OPEN_FILES_FRACTION, OPEN_FILES_MAX);
    options->connections_max = limit - options->open_files_max - SPARE_DESCRIPTORS - for_metrics;
    return limit >= FEWEST_DESCRIPTORS + 2 * for_metrics ||
           error_set(error, ERROR_FAILED, "the limit on open files is %d; raise it to %d or more",
                     limit, FEWEST_DESCRIPTORS + 2 * for_metrics);
}

static bool check_options(struct broker_options *options, struct error *error)
{
    if (settings.rack && strlen(settings.rack) > RACK_NAME_MAX)
        return error_set(error, ERROR_USAGE, "--rack: a name has at most %d bytes", RACK_NAME_MAX);
    if (settings.coordinators && daemon_settings.recover)
        return error_set(error, ERROR_USAGE, "with --coord, give --recover to mq-coordd");
    return choose_advertised(options, error) &&
           (settings.coordinators == NULL ||
            address_parse_list(settings.coordinators, LINK_DEFAULT_PORT, &options->coordinators,
                               error) ||
            error_wrap(error, "--coord"));
}

static bool run(struct operands operands, struct error *error)
{
    (void)operands;
    struct daemon daemon = {.stop = stop, .exporter.gather = gather};
    bool valid = daemon_open(&daemon, &own_options, DEFAULT_PORT, error) &&
                 daemon_choose_directory(&daemon, "mq", error);
    struct broker_options options = {
        .directory = daemon.directory.text,
        .id = settings.id,
        .rack = settings.rack,
        .listen = daemon.listen,
        .advertise = daemon_address(&daemon),
        .security = daemon.security,
        .recover = daemon_settings.recover,
        .settings = &daemon.settings,
        .times_requests = daemon_settings.metrics != NULL,
        .ready = daemon_ready,
        .failed = daemon_failed,
        .owner = &daemon,
    };
    valid = valid && check_options(&options, error) && share_descriptors(&options, error) &&
            daemon_open_metrics(&daemon, error);
    if (valid) {
        broker = broker_start(daemon.loop, &options);
        valid = daemon_run(&daemon, error);
    } else {
        daemon_free(&daemon);
    }
    ARRAY_FREE(options.coordinators.addresses);
    return valid;
}

static const struct command program = {
    .name = "mq-brokerd",
    .summary = "Store topics and serve them over the Kafka protocol, until SIGTERM.\n"
               "By default it listens on 127.0.0.1:9092 and keeps its data in ~/.local/share/mq.",
    .examples = "mq-brokerd &\n"
                "mq-brokerd --dir /srv/mq --set log.retention.hours=48\n"
                "mq-brokerd --dir /srv/mq2 --listen 127.0.0.1:9093 --coord 127.0.0.1:9091\n",
    .groups = {&daemon_options, &own_options, &daemon_certificate_options},
    .run = run,
    .suggest = daemon_suggest,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
