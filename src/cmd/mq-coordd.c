/* mq-coordd: decides who leads what, and tells the brokers. */
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/sign_in.h"
#include "cluster/census.h"
#include "coord/etcd_store.h"
#include "coord/service.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

static struct own_settings {
    struct etcd_access etcd;
    const char *password_file;
    const char *prefix;
    const char *import;
} settings;

#define FIELD(member) OPTION_TEXT(struct own_settings, member)

static struct option_group own_options = OPTION_GROUP(
    settings,
    {"etcd", 0, "URL,...", "keep the store in etcd, so that others can stand by", FIELD(etcd.urls)},
    {"etcd-prefix", 0, "TEXT", "what its keys there begin with (/mq)", FIELD(prefix)},
    {"etcd-ca", 0, "FILE", "the authority that signed etcd's certificates", FIELD(etcd.authority)},
    {"etcd-cert", 0, "FILE", "the certificate to show to etcd", FIELD(etcd.certificate)},
    {"etcd-key", 0, "FILE", "that certificate's key", FIELD(etcd.key)},
    {"etcd-user", 0, "NAME", "log in to etcd as this user", FIELD(etcd.user)},
    {"etcd-password-file", 0, "FILE", "that user's password", FIELD(password_file)},
    {"import", 0, "DIR", "first move the store in DIR into etcd", FIELD(import)});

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

static void gather(struct metrics *page, loop_callback *done, void *owner)
{
    service_report(service, page);
    if (service_cluster(service))
        census_report(service_cluster(service), page);
    done(owner);
}

static void accept_broker(void *owner, struct channel *channel)
{
    (void)owner;
    service_accept(service, channel);
}

static struct state_store *open_etcd(const struct daemon *daemon, struct error *error)
{
    struct buffer password = {0};
    if (settings.password_file &&
        !sign_in_read_password(settings.password_file, NULL, NULL, &password, error)) {
        login_forget_password(&password);
        return NULL;
    }
    settings.etcd.password = buffer_slice(&password);
    struct address name = daemon_address(daemon);
    struct state_store *store =
        etcd_store_open(&settings.etcd, settings.prefix ? settings.prefix : "/mq",
                        address_format(&name).text, error);
    login_forget_password(&password);
    if (store == NULL) {
        error_prefix(error, "--etcd");
    } else if (settings.import && !service_import_directory(settings.import, store, error)) {
        error_prefix(error, "cannot import");
        store->close(store);
        return NULL;
    }
    return store;
}

static struct state_store *open_store(struct daemon *daemon, struct error *error)
{
    if (settings.etcd.urls)
        return open_etcd(daemon, error);
    return daemon_choose_directory(daemon, "mq/coord", error)
               ? service_open_directory(daemon->directory.text, error)
               : NULL;
}

static bool check_options(struct error *error)
{
    if (settings.etcd.urls && daemon_settings.directory)
        return error_set(
            error, ERROR_USAGE,
            "the store is in --dir or in --etcd; --import moves it from one to the other");
    if (!settings.etcd.user != !settings.password_file)
        return error_set(error, ERROR_USAGE, "--etcd-user and --etcd-password-file go together");
    bool needs_etcd = settings.etcd.user || settings.prefix || settings.import ||
                      settings.etcd.authority || settings.etcd.certificate || settings.etcd.key;
    return settings.etcd.urls || !needs_etcd ||
           error_set(error, ERROR_USAGE, "say where etcd is, with --etcd");
}

static int unmap_code(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    uintptr_t page = (uintptr_t)getpagesize();
    for (int i = 0; i < object->dlpi_phnum && object->dlpi_name[0] == '/'; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t from = (start + page - 1) / page * page;
        uintptr_t to = (start + segment->p_filesz) / page * page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && from < to)
            madvise((void *)from, to - from, MADV_DONTNEED); /* NOLINT(performance-no-int-to-ptr) */
    }
    return 0;
}

/* libcurl brings some thirty libraries for protocols that we never speak, and merely setting
 * them up makes 5 MiB of their code resident. What is used again is paged in again. */
static void shed_start_up_pages(void)
{
    dl_iterate_phdr(unmap_code, NULL);
}

static bool start(struct daemon *daemon, struct error *error)
{
    for (const struct config_key *key = config_keys; key->name; key++)
        if (key->scope == SCOPE_BROKER && settings_get(&daemon->settings, key).data)
            return error_set(error, ERROR_USAGE,
                             "%s is a setting of one broker; give it to mq-brokerd", key->name);
    bool guarded = daemon->security.member || daemon->security.insecure;
    struct listener_options listening = {
        daemon->listen,
        guarded ? NULL : "give every daemon the same --cluster-key from mq-auth keygen",
        accept_broker, NULL};
    listener = listener_open(daemon->loop, &listening, error);
    if (listener == NULL || !daemon_open_metrics(daemon, error))
        return false;
    daemon->listen.port = listener_port(listener);
    struct service_options serving = {
        .store = open_store(daemon, error),
        .settings = &daemon->settings,
        .recover = daemon_settings.recover,
        .security = daemon->security,
        .failed = daemon_failed,
        .owner = daemon,
    };
    service = serving.store ? service_start(daemon->loop, &serving, error) : NULL;
    if (service == NULL)
        return false;
    shed_start_up_pages();
    daemon_ready(daemon, &daemon->listen);
    return true;
}

static bool run(struct operands operands, struct error *error)
{
    (void)operands;
    struct daemon daemon = {.stop = stop, .exporter.gather = gather};
    if (!daemon_open(&daemon, &own_options, LINK_DEFAULT_PORT, error) || !check_options(error)) {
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
    .examples = "mq-coordd --dir /srv/mq/coord\n"
                "mq-coordd --etcd https://a:2379,https://b:2379,https://c:2379 --etcd-ca ca.pem\n",
    .groups = {&daemon_options, &own_options},
    .run = run,
    .suggest = daemon_suggest,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
