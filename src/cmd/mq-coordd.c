/* mq-coordd: decides who leads what, and tells the brokers. */
#include "cli/command.h"
#include "cli/daemon.h"
#include "coord/service.h"

static struct service *service;
static struct listener *listener;

static void stop(struct daemon *daemon)
{
    listener_close(listener);
    if (service)
        service_stop(service, daemon_stopped, daemon);
    else
        daemon_stopped(daemon);
}

static void accept_broker(void *owner, struct channel *channel)
{
    (void)owner;
    service_accept(service, channel);
}

static bool start(struct daemon *daemon, struct error *error)
{
    for (const struct config_key *key = config_keys; key->name; key++)
        if (key->scope == SCOPE_BROKER && settings_get(&daemon->settings, key).data)
            return error_set(error, ERROR_USAGE,
                             "%s is a setting of one broker; give it to mq-brokerd", key->name);
    struct listener_options listening = {daemon->listen, !daemon_settings.insecure, accept_broker,
                                         NULL};
    listener = listener_open(daemon->loop, &listening, error);
    if (listener == NULL)
        return false;
    struct service_options serving = {
        .store = service_open_directory(daemon->directory.text, error),
        .settings = &daemon->settings,
        .recover = daemon_settings.recover,
        .failed = daemon_failed,
        .owner = daemon,
    };
    service = serving.store ? service_start(daemon->loop, &serving, error) : NULL;
    if (service == NULL)
        return false;
    daemon->listen.port = listener_port(listener);
    daemon_ready(daemon, &daemon->listen);
    return true;
}

static bool run(struct operands operands, struct error *error)
{
    (void)operands;
    struct daemon daemon = {.stop = stop};
    if (!daemon_open(&daemon, &daemon_options, "mq/coord", LINK_DEFAULT_PORT, error)) {
        daemon_free(&daemon);
        return false;
    }
    if (!start(&daemon, error))
        daemon_failed(&daemon, error);
    return daemon_run(&daemon, error);
}

static const struct command program = {
    .name = "mq-coordd",
    .summary =
        "Coordinate a cluster of brokers, until SIGTERM.\n"
        "By default it listens on 127.0.0.1:9091 and keeps its store in ~/.local/share/mq/coord.",
    .examples = "mq-coordd --dir /srv/mq/coord\n",
    .groups = {&daemon_options},
    .run = run,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
