#include "cli/session.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "cli/sign_in.h"
#include "cli/units.h"
#include "net/account.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define DEFAULT_BROKERS "127.0.0.1"
#define DEFAULT_PORT 9092
#define GROUP_NAME_MAX 4096
#define SYSTEM_FILE "/etc/mq/client.conf"

static struct session {
    const char *brokers;
    int64_t timeout_ms;
    const char *config;
    const char *profile;
    struct sign_in sign_in;
} session = {.brokers = DEFAULT_BROKERS, .timeout_ms = 30 * SECOND_MS};

static char user_name[SCRAM_USER_MAX + 1];

static bool parse_brokers(const char *text, void *field, struct error *error)
{
    struct address_list list = {0};
    bool valid = address_parse_list(text, DEFAULT_PORT, &list, error);
    ARRAY_FREE(list.addresses);
    return valid && option_parse_text(text, field, error);
}

static bool parse_timeout(const char *text, void *field, struct error *error)
{
    return units_parse_duration(text, field, error) &&
           (*(int64_t *)field > 0 || error_set(error, ERROR_USAGE, "it must be more than 0"));
}

struct option_group session_settings = OPTION_GROUP(
    session,
    {"broker", 'b', "HOST:PORT,...", "the cluster; else $MQ_BROKER, else 127.0.0.1:9092",
     OPTION_FIELD(parse_brokers, const char *, struct session, brokers)},
    {"timeout", 0, "DURATION", "the longest wait without progress (30s)",
     OPTION_FIELD(parse_timeout, int64_t, struct session, timeout_ms)},
    {"tls", 0, NULL, NULL, OPTION_FLAG(struct session, sign_in.tls)},
    {"tls-ca", 0, "FILE", NULL, OPTION_TEXT(struct session, sign_in.files.authority)},
    {"tls-cert", 0, "FILE", NULL, OPTION_TEXT(struct session, sign_in.files.certificate)},
    {"tls-key", 0, "FILE", NULL, OPTION_TEXT(struct session, sign_in.files.key)},
    {"user", 0, "NAME", NULL, OPTION_TEXT(struct session, sign_in.user)},
    {"password-file", 0, "FILE", NULL, OPTION_TEXT(struct session, sign_in.password_file)},
    {"mechanism", 0, "NAME", NULL, OPTION_TEXT(struct session, sign_in.mechanism)});

struct option_group session_file_options = OPTION_GROUP(
    session,
    {"config", 0, "FILE", "settings; else ~/.config/mq/client.conf",
     OPTION_TEXT(struct session, config)},
    {"profile", 0, "NAME", "the section of it to use", OPTION_TEXT(struct session, profile)});

/* Has a bit for each setting that the profile gave, which the general ones must leave alone. */
static bool take_setting(void *owner, struct setting setting, struct error *error)
{
    uint64_t *from_profile = owner;
    bool in_profile = session.profile && strcasecmp(setting.section, session.profile) == 0;
    if (!in_profile && setting.section[0] && strcmp(setting.section, "default") != 0)
        return true;
    const struct option_spec *spec = option_find(&session_settings, setting.key);
    if (spec == NULL)
        return error_set(error, ERROR_USAGE, "there is no setting '%s'", setting.key);
    uint64_t bit = UINT64_C(1) << (spec - session_settings.specs);
    if (in_profile)
        *from_profile |= bit;
    else if (*from_profile & bit)
        return true;
    return option_fill(&session_settings, spec, setting.value, error);
}

static const char *find_file(struct path *own)
{
    const char *base = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    if (session.config)
        return session.config;
    if (base && base[0])
        *own = path_format("%.*s/mq/client.conf", PATH_ROOT_MAX, base);
    else if (home && home[0])
        *own = path_format("%.*s/.config/mq/client.conf", PATH_ROOT_MAX, home);
    if (access(own->text, F_OK) == 0)
        return own->text;
    return access(SYSTEM_FILE, F_OK) == 0 ? SYSTEM_FILE : NULL;
}

static bool read_file(struct arena *arena, struct error *error)
{
    const char *path = find_file(&(struct path){{0}});
    uint64_t from_profile = 0;
    if (path && !settings_read(path, arena, take_setting, &from_profile, error))
        return false;
    if (session.profile == NULL || from_profile != 0)
        return true;
    if (path == NULL)
        return error_set(error, ERROR_USAGE, "there is no settings file to hold profile '%s'",
                         session.profile);
    return error_set(error, ERROR_USAGE, "%s has no settings under [%s]", path, session.profile);
}

void session_visit_file(settings_visitor *visit, void *owner)
{
    struct arena arena = {0};
    const char *path = find_file(&(struct path){{0}});
    if (path)
        settings_read(path, &arena, visit, owner, &(struct error){0});
    arena_free(&arena);
}

static bool read_environment(struct error *error)
{
    const char *brokers = getenv("MQ_BROKER");
    return option_given(&session_settings, "broker") || brokers == NULL || brokers[0] == '\0' ||
           parse_brokers(brokers, &session.brokers, error) || error_wrap(error, "$MQ_BROKER");
}

static struct client *create_client(bool outlast, struct loop *loop, struct error *error)
{
    struct client_options options = {
        .loop = loop, .timeout_ms = session.timeout_ms, .outlast = outlast, .warn = notice};
    struct client *client = NULL;
    if (address_parse_list(session.brokers, DEFAULT_PORT, &options.seeds, error) &&
        (options.credentials = sign_in_open(&session.sign_in, error)))
        client = client_create(&options);
    credentials_release(options.credentials);
    ARRAY_FREE(options.seeds.addresses);
    return client;
}

struct client *session_open(bool outlast, struct error *error)
{
    struct arena arena = {0};
    struct client *client = read_file(&arena, error) && read_environment(error)
                                ? create_client(outlast, NULL, error)
                                : NULL;
    arena_free(&arena);
    if (client)
        session_speak_of(client);
    return client;
}

void session_speak_of(const struct client *client)
{
    sign_in_name(client->credentials, user_name, sizeof user_name);
}

const char *session_user(void)
{
    if (user_name[0] == '\0')
        account_name(geteuid(), user_name, sizeof user_name);
    return user_name;
}

struct client *session_open_other(const struct client *first, const char *brokers,
                                  const char *profile, struct error *error)
{
    /* Nothing that was given for the first cluster may be sent to this one. */
    if (session.sign_in.user && session.sign_in.password_file == NULL)
        unsetenv("MQ_PASSWORD");
    session = (struct session){.brokers = brokers ? brokers : DEFAULT_BROKERS,
                               .timeout_ms = first->timeout_ms,
                               .config = session.config,
                               .profile = profile};
    session_settings.given = 0;
    struct arena arena = {0};
    struct client *client = profile == NULL || read_file(&arena, error)
                                ? create_client(first->outlast, first->loop, error)
                                : NULL;
    arena_free(&arena);
    return client;
}

bool session_run(session_action *action, struct operands operands, struct error *error)
{
    struct client *client = session_open(false, error);
    if (client == NULL)
        return false;
    bool done = action(client, operands, error);
    client_destroy(client);
    return done;
}

bool option_parse_group(const char *text, void *field, struct error *error)
{
    if (text[0] == '\0' || strlen(text) > GROUP_NAME_MAX)
        return error_set(error, ERROR_USAGE, "a group's name has 1 to %d bytes", GROUP_NAME_MAX);
    return option_parse_text(text, field, error);
}
