#include "cli/admin/users.h"

#include "cli/report.h"
#include "cli/session.h"
#include "cli/sign_in.h"
#include "client/permits.h"

#include <stdlib.h>

#define PASSWORD_VARIABLE "MQ_NEW_PASSWORD"

enum action { ACTION_ADD, ACTION_PASSWD, ACTION_DELETE, ACTION_LIST };

static struct settings {
    const char *password_file;
    bool insecure;
    bool json;
    int action;
} settings;

static struct option_group options = OPTION_GROUP(
    settings,
    {"new-password-file", 0, "FILE", "its first line; else $" PASSWORD_VARIABLE ", else a prompt",
     OPTION_TEXT(struct settings, password_file)},
    {"insecure", 0, NULL, "set a password over a network with no TLS",
     OPTION_FLAG(struct settings, insecure)},
    {"json", 0, NULL, "print one JSON object a line", OPTION_FLAG(struct settings, json)});

static bool read_password(struct buffer typed[2], struct error *error)
{
    if (!sign_in_read_password(settings.password_file, PASSWORD_VARIABLE,
                               "New password: ", &typed[0], error))
        return error_wrap(error, "--new-password-file");
    if (settings.password_file || getenv(PASSWORD_VARIABLE))
        return true;
    return sign_in_read_password(NULL, NULL, "The same again: ", &typed[1], error) &&
           (slice_equal(buffer_slice(&typed[0]), buffer_slice(&typed[1])) ||
            error_set(error, ERROR_FAILED, "the two passwords differ"));
}

static bool set_password(struct client *client, const char *name, struct error *error)
{
    /* The hash that is sent is enough to log in with. */
    struct channel *channel = client->catalog.informant->control.channel;
    if (!settings.insecure && !client->credentials->tls &&
        !(channel && channel_prove(channel).loopback))
        return error_set(error, ERROR_FAILED,
                         "whoever listens in could then log in as %s; add --tls, run this on a "
                         "broker's machine, or give --insecure",
                         name);
    struct buffer typed[2] = {{0}};
    bool done = read_password(typed, error) &&
                permits_set_password(client, name, buffer_slice(&typed[0]), error);
    login_forget_password(&typed[0]);
    login_forget_password(&typed[1]);
    return done;
}

/* Else whoever next has the name, as a user, an account or a certificate, would inherit them. */
static bool remove_rights(struct client *client, const char *name, struct error *error)
{
    struct rule_list list = {0};
    struct acl filter = permits_filter(arena_printf(&list.arena, ACL_USER_PREFIX "%s", name));
    filter.permission_type = ACL_ALLOW;
    bool done = permits_list_rules(client, filter, &list, error) &&
                permits_remove_rules(client, &list, error);
    rule_list_free(&list);
    return done;
}

static int compare_users(const void *first, const void *second)
{
    const struct describe_users_response_result *a = first;
    const struct describe_users_response_result *b = second;
    return slice_compare(a->user, b->user);
}

static bool print_users(struct user_list *list, struct error *error)
{
    if (list->users.count > 0)
        qsort(list->users.items, (size_t)list->users.count, sizeof *list->users.items,
              compare_users);
    struct report report;
    report_start(&report, "user mechanisms", settings.json);
    ARRAY_EACH (user, list->users) {
        bool has[2] = {false, false};
        ARRAY_EACH (password, user->credential_infos)
            has[password->mechanism == SASL_SCRAM_SHA_512] = true;
        report_text(&report, user->user);
        report_text(&report, arena_printf(&list->arena, "%s%s%s",
                                          has[0] ? sasl_mechanism_name(SASL_SCRAM_SHA_256) : "",
                                          has[0] && has[1] ? "," : "",
                                          has[1] ? sasl_mechanism_name(SASL_SCRAM_SHA_512) : ""));
    }
    return report_finish(&report, error);
}

static bool act(struct client *client, const char *name, struct user_list *found,
                struct error *error)
{
    if (name && settings.action != ACTION_ADD && found->users.count == 0)
        return error_set(error, ERROR_FAILED, "there is no user %s; 'mq-auth user list' shows all",
                         name);
    if (settings.action == ACTION_ADD && found->users.count > 0)
        return error_set(error, ERROR_FAILED,
                         "user %s exists; 'mq-auth user passwd' changes the password", name);
    if (name == NULL || settings.action == ACTION_LIST)
        return print_users(found, error);
    if (settings.action != ACTION_DELETE)
        return set_password(client, name, error);
    if (strcmp(name, session_user()) == 0 && client->credentials->user)
        return error_set(error, ERROR_FAILED, "you are logged in as %s; do this as another user",
                         name);
    return remove_rights(client, name, error) &&
           permits_remove_user(client, found->users.items, error);
}

static bool manage(struct client *client, struct operands operands, struct error *error)
{
    const char *name = operands.count > 1 ? operands.items[1] : NULL;
    struct user_list found = {0};
    bool done = permits_list_users(client, name, &found, error) && act(client, name, &found, error);
    user_list_free(&found);
    return done;
}

static bool run(struct operands operands, struct error *error)
{
    if (!option_choose(operands.items[0], USERS_ACTION_NAMES, &settings.action, error))
        return false;
    if (settings.action != ACTION_LIST && operands.count < 2)
        return error_set(error, ERROR_USAGE, "expected the user's NAME");
    return session_run(manage, operands, error);
}

const struct command users_command = {
    .name = "user",
    .operands = "ACTION [NAME]",
    .summary = "Manage users: add, passwd, delete or list.",
    .examples = "mq-auth user add alice\n"
                "mq-auth user passwd web1 --new-password-file web1.password\n",
    .min_operands = 1,
    .max_operands = 2,
    .groups = {&options},
    .run = run,
};
