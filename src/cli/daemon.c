#include "cli/daemon.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "cli/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

/* After a failure the disk may hang, and a supervisor is waiting to start another. */
#define FAILED_STOP_MS (10 * SECOND_MS)

static const int caught_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon_settings daemon_settings = {.ready_fd = -1};

#define FIELD(kind, member) OPTION_##kind(struct daemon_settings, member)

struct option_group daemon_options = OPTION_GROUP(
    daemon_settings, {"dir", 0, "DIR", "where it keeps its data", FIELD(TEXT, directory)},
    {"listen", 0, "HOST:PORT", "where it listens; port 0 takes a free one", FIELD(TEXT, listen)},
    {"metrics", 0, "HOST:PORT", "serve Prometheus's /metrics there", FIELD(TEXT, metrics)},
    {"cluster-key", 0, "FILE", "the key that the cluster's daemons know each other by",
     FIELD(TEXT, tls.cluster_key)},
    {"insecure", 0, NULL, "let anyone beyond loopback connect", FIELD(FLAG, insecure)},
    {"config", 0, "FILE", "read options and settings from FILE", FIELD(TEXT, config)},
    {"set", 0, "KEY=VALUE", "a setting, by Kafka's name for it", FIELD(LIST, sets)},
    {"recover", 0, NULL, "rebuild the coordinator's store from the brokers", FIELD(FLAG, recover)},
    {"ready-fd", 0, "N", "write HOST:PORT to N once it serves", FIELD(INT32, ready_fd)});

struct option_group daemon_certificate_options =
    OPTION_GROUP(daemon_settings,
                 {"tls-cert", 0, "FILE", "serve TLS with this certificate; SIGHUP reloads it",
                  FIELD(TEXT, tls.certificate)},
                 {"tls-key", 0, "FILE", "that certificate's key", FIELD(TEXT, tls.key)},
                 {"tls-ca", 0, "FILE", "log clients in by certificates from this authority",
                  FIELD(TEXT, tls.authority)},
                 {"metrics-names", 0, NULL, "name topics and groups to all who reach --metrics",
                  FIELD(FLAG, metrics_names)});

struct reading {
    struct daemon *daemon;
    struct option_group *own;
};

static bool take_setting(void *owner, struct setting setting, struct error *error)
{
    const struct reading *reading = owner;
    if (setting.section[0] != '\0')
        return error_set(error, ERROR_USAGE, "a daemon's file has no sections such as [%s]",
                         setting.section);
    if (strcmp(setting.key, "config") == 0 || strcmp(setting.key, "set") == 0 ||
        strcmp(setting.key, "recover") == 0)
        return error_set(error, ERROR_USAGE, "--%s is for the command line only", setting.key);
    struct option_group *groups[] = {&daemon_options, &daemon_certificate_options, reading->own};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        const struct option_spec *spec = option_find(groups[i], setting.key);
        if (spec)
            return option_fill(groups[i], spec, setting.value, error);
    }
    return settings_put_daemon(&reading->daemon->settings, slice_text(setting.key),
                               slice_text(setting.value), error);
}

static bool read_settings(struct daemon *daemon, struct option_group *own, struct error *error)
{
    if (daemon_settings.config &&
        !settings_read(daemon_settings.config, &daemon->arena, take_setting,
                       &(struct reading){daemon, own}, error))
        return false;
    ARRAY_EACH (text, daemon_settings.sets.texts) {
        struct slice name;
        struct slice value;
        if (!option_split_pair(*text, &name, &value, error) ||
            !settings_put_daemon(&daemon->settings, name, value, error))
            return error_wrap(error, "--set");
    }
    return true;
}

bool daemon_choose_directory(struct daemon *daemon, const char *subdirectory, struct error *error)
{
    const char *directory = daemon_settings.directory;
    if (directory == NULL) {
        const char *data = getenv("XDG_DATA_HOME");
        const char *home = getenv("HOME");
        bool has_data = data && data[0] == '/';
        if (!has_data && (home == NULL || home[0] != '/'))
            return error_set(error, ERROR_USAGE,
                             "HOME is not set, so say where the data lives with --dir");
        directory = (const char *)arena_printf(&daemon->arena, "%s%s/%s", has_data ? data : home,
                                               has_data ? "" : "/.local/share", subdirectory)
                        .data;
    }
    if (!file_check_root(directory, error))
        return false;
    daemon->directory = path_format("%s", directory);
    return true;
}

static void run_stop(void *owner)
{
    struct daemon *daemon = owner;
    exporter_close(&daemon->exporter);
    daemon->stop(daemon);
}

static void stop_once(struct daemon *daemon)
{
    if (!daemon->stopping)
        task_defer(&daemon->stop_task, daemon->loop, run_stop, daemon);
    daemon->stopping = true;
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    struct error error;
    if (number != SIGHUP)
        stop_once(daemon);
    else if (daemon->security.has_certificate && !tls_reload(daemon->security.server, &error))
        notice("%s; keeping the certificate that was loaded before", error.message);
}

static bool open_security(struct security *security, struct error *error)
{
    const struct tls_files *files = &daemon_settings.tls;
    if ((files->key || files->authority) && files->certificate == NULL)
        return error_set(error, ERROR_USAGE, "--tls-key and --tls-ca need --tls-cert");
    *security = (struct security){.has_certificate = files->certificate != NULL,
                                  .takes_certificates = files->authority != NULL,
                                  .insecure = daemon_settings.insecure};
    if (files->cluster_key &&
        (security->member = tls_open(
             TLS_MEMBER, &(struct tls_files){.cluster_key = files->cluster_key}, error)) == NULL)
        return false;
    return (!files->certificate && !files->cluster_key) ||
           (security->server = tls_open(TLS_SERVER, files, error)) != NULL;
}

bool daemon_open(struct daemon *daemon, struct option_group *own, int32_t default_port,
                 struct error *error)
{
    if (!read_settings(daemon, own, error) ||
        !address_parse(slice_text(daemon_settings.listen ? daemon_settings.listen : "127.0.0.1"),
                       default_port, &daemon->listen, error))
        return false;
    if (daemon_settings.ready_fd >= 0 && fcntl(daemon_settings.ready_fd, F_GETFD) < 0)
        return error_set(error, ERROR_USAGE, "--ready-fd: descriptor %d is not open",
                         daemon_settings.ready_fd);

    if (!open_security(&daemon->security, error))
        return false;

    file_allow_many();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    memory_keep_warm();

    daemon->loop = loop_create();
    daemon->signals = arena_allocate(&daemon->arena, COUNT_OF(caught_signals), sizeof(uv_signal_t));
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++) {
        uv_signal_init(loop_uv(daemon->loop), &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, caught_signals[i]);
    }
    notice_show_times();
    return true;
}

bool daemon_open_metrics(struct daemon *daemon, struct error *error)
{
    if (daemon_settings.metrics == NULL)
        return !daemon_settings.metrics_names ||
               error_set(error, ERROR_USAGE, "--metrics-names needs --metrics");
    struct address address;
    if (!address_parse(slice_text(daemon_settings.metrics), 0, &address, error))
        return error_wrap(error, "--metrics");
    if (address.port == 0)
        return error_set(error, ERROR_USAGE, "--metrics: name a port, as in 127.0.0.1:9192");
    struct config config = config_defaults();
    config_apply(&config, &daemon->settings);
    struct exporter *exporter = &daemon->exporter;
    exporter->loop = daemon->loop;
    exporter->directory = daemon->directory.text;
    exporter->names_for_owner = config.local_accounts;
    exporter->names_for_all = daemon_settings.metrics_names;
    const struct tls *tls = daemon->security.has_certificate ? daemon->security.server : NULL;
    return exporter_open(exporter, &address, tls, error) || error_wrap(error, "--metrics");
}

struct address daemon_address(const struct daemon *daemon)
{
    struct address address = daemon->listen;
    if (strcmp(address.host, "0.0.0.0") == 0 || strcmp(address.host, "::") == 0)
        gethostname(address.host, sizeof address.host - 1);
    return address;
}

/* All of sd_notify(3) that is needed, and not worth the memory that libsystemd would take. */
static void tell_service_manager(const struct address *address)
{
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un manager = {.sun_family = AF_UNIX};
    size_t size = name ? strlen(name) : 0;
    if (size == 0 || size > sizeof manager.sun_path)
        return;
    memcpy(manager.sun_path, name, size);
    if (name[0] == '@') /* an abstract name */
        manager.sun_path[0] = '\0';
    char *news = memory_printf("READY=1\nSTATUS=Serving at %s", address_format(address).text);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, news, strlen(news), 0, (struct sockaddr *)&manager,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size)) < 0)
        notice("cannot tell the service manager at %s that it serves: %s", name, strerror(errno));
    if (fd >= 0)
        close(fd);
    memory_free(news);
}

void daemon_ready(void *owner, const struct address *address)
{
    (void)owner;
    tell_service_manager(address);
    if (isatty(STDERR_FILENO))
        notice("serving at %s", address_format(address).text);
    if (daemon_settings.ready_fd < 0)
        return;
    dprintf(daemon_settings.ready_fd, "%s\n", address_format(address).text);
    if (daemon_settings.ready_fd > STDERR_FILENO)
        close(daemon_settings.ready_fd);
}

static void give_up(void *owner)
{
    notice("%s", ((struct daemon *)owner)->failure.message);
    _exit(EXIT_FAILURE);
}

void daemon_failed(void *owner, const struct error *error)
{
    struct daemon *daemon = owner;
    if (daemon->failed)
        return;
    daemon->failed = true;
    daemon->failure = *error;
    timer_start(&daemon->patience, daemon->loop, FAILED_STOP_MS, give_up, daemon);
    stop_once(daemon);
}

void daemon_suggest(struct completion *completion, struct slice placeholder)
{
    (void)placeholder;
    struct arena arena = {0};
    for (const struct config_key *key = config_keys; key->name; key++)
        if (key->daemon_name && complete_is_for(completion, "set"))
            complete_offer(completion, arena_printf(&arena, "%s=", key->daemon_name), NULL);
    arena_free(&arena);
}

void daemon_stopped(void *owner)
{
    loop_stop(((struct daemon *)owner)->loop);
}

void daemon_free(struct daemon *daemon)
{
    if (daemon->loop) {
        timer_stop(&daemon->patience);
        exporter_close(&daemon->exporter);
        for (size_t i = 0; i < COUNT_OF(caught_signals); i++) {
            uv_close((uv_handle_t *)&daemon->signals[i], NULL);
            signal(caught_signals[i], SIG_IGN);
        }
        loop_destroy(daemon->loop);
    }
    tls_free(daemon->security.server);
    tls_free(daemon->security.member);
    settings_free(&daemon->settings);
    arena_free(&daemon->arena);
}

bool daemon_run(struct daemon *daemon, struct error *error)
{
    loop_run(daemon->loop);
    daemon_free(daemon);
    *error = daemon->failure;
    return !daemon->failed;
}
