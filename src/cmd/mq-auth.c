/* mq-auth: users, access rules and key files. */
#include "base/key.h"
#include "cli/admin/users.h"
#include "cli/denial.h"
#include "cli/report.h"
#include "cli/session.h"
#include "cli/ship/ledger.h"
#include "cli/suggest.h"
#include "cluster/access.h"

#include <stdlib.h>

static struct settings {
    const char *group;
    const char *shipper;
    bool short_forms;
    bool json;
} settings;

static struct option_group grant_options = OPTION_GROUP(
    settings, {"group", 'g', "PATTERN", "with these groups", OPTION_TEXT(struct settings, group)},
    {"resume", 0, "NAME", "with mq-produce --resume NAME", OPTION_TEXT(struct settings, shipper)});

static struct option_group rules_options = OPTION_GROUP(
    settings,
    {"short", 0, NULL, "as they were given to allow and deny",
     OPTION_FLAG(struct settings, short_forms)},
    {"json", 0, NULL, "print one JSON object a line", OPTION_FLAG(struct settings, json)});

static bool run_keygen(struct operands operands, struct error *error)
{
    return key_create(operands.items[0], error);
}

static struct slice principal_of(const char *user, struct rule_list *list)
{
    return arena_printf(&list->arena, ACL_USER_PREFIX "%s", user);
}

/* `words` is written "a|b|c", and the first is for `first_number`. */
static void report_word(struct report *report, const char *words, int first_number, int number)
{
    struct slice rest = slice_text(words);
    struct slice word;
    while (slice_split(&rest, '|', &word)) {
        if (first_number++ == number) {
            report_text(report, word);
            return;
        }
    }
    report_text(report, slice_text("unknown"));
}

static void report_rule(struct report *report, const struct acl *rule, struct arena *arena)
{
    report_word(report,
                "all|read|write|create|delete|alter|describe|cluster-action|describe-configs|"
                "alter-configs|idempotent-write",
                ACL_ALL, rule->operation);
    report_word(report, "topic|group|cluster|transactional-id", ACL_TOPIC, rule->resource_type);
    report_text(report, arena_printf(arena, "%.*s%s", SLICE_PRINT(rule->resource_name),
                                     rule->pattern_type == ACL_PREFIXED ? "*" : ""));
    report_text(report, rule->host);
}

static void report_grant(struct report *report, const struct grant *grant)
{
    report_text(report, slice_text(grant_job_name(grant->job)));
    report_text(report, grant->topic);
    report_text(report, grant->group);
    report_text(report, grant->shipper);
}

static bool print_rules(struct rule_list *list, struct error *error)
{
    if (list->rules.count > 0)
        qsort(list->rules.items, (size_t)list->rules.count, sizeof *list->rules.items,
              access_compare_rules);
    struct report report;
    report_start(&report,
                 settings.short_forms ? "user permission job topic group resume"
                                      : "user permission operation resource pattern host",
                 settings.json);
    ARRAY_EACH (rule, list->rules) {
        struct grant grant;
        if (grant_from_note(rule, &grant) != settings.short_forms)
            continue;
        struct slice name = rule->principal;
        struct slice kind;
        bool is_user = slice_split(&name, ':', &kind) && slice_is(kind, "User");
        report_text(&report, is_user ? name : rule->principal);
        report_word(&report, "deny|allow", ACL_DENY, rule->permission_type);
        if (settings.short_forms)
            report_grant(&report, &grant);
        else
            report_rule(&report, rule, &list->arena);
    }
    return report_finish(&report, error);
}

static bool rules(struct client *client, struct operands users, struct error *error)
{
    struct rule_list list = {0};
    struct slice principal = users.count > 0 ? principal_of(users.items[0], &list) : SLICE_NULL;
    bool done = permits_list_rules(client, permits_filter(principal), &list, error) &&
                print_rules(&list, error);
    rule_list_free(&list);
    return done;
}

static bool parse_grant(struct operands operands, struct grant *grant, struct error *error)
{
    int job;
    size_t user_size = strlen(operands.items[0]);
    if (user_size == 0 || user_size > SCRAM_USER_MAX)
        return error_set(error, ERROR_USAGE, "a user's name has 1 to %d bytes", SCRAM_USER_MAX);
    if (!option_choose(operands.items[1], GRANT_JOB_NAMES, &job, error))
        return false;
    *grant = (struct grant){(enum grant_job)job, slice_text(operands.items[2]),
                            slice_text(settings.group), slice_text(settings.shipper)};
    return grant_check(grant, error);
}

static bool add_grant(struct client *client, struct operands operands,
                      enum kafka_acl_permission permission, struct error *error)
{
    struct grant grant;
    if (!parse_grant(operands, &grant, error))
        return false;
    /* A shipper that could create the positions' topic could give it settings that lose them. */
    if (permission == ACL_ALLOW && settings.shipper && !ledger_create(client, error))
        return false;
    struct rule_list list = {0};
    grant_expand(&grant, principal_of(operands.items[0], &list), permission, &list);
    bool done = permits_add_rules(client, &list, error);
    rule_list_free(&list);
    return done;
}

static bool allow(struct client *client, struct operands operands, struct error *error)
{
    return add_grant(client, operands, ACL_ALLOW, error);
}

static bool deny(struct client *client, struct operands operands, struct error *error)
{
    return add_grant(client, operands, ACL_DENY, error);
}

static bool take_back(struct client *client, struct operands operands, struct error *error)
{
    struct grant grant;
    struct rule_list held = {0};
    struct rule_list doomed = {0};
    bool done = parse_grant(operands, &grant, error) &&
                permits_list_rules(client, permits_filter(principal_of(operands.items[0], &held)),
                                   &held, error);
    if (done)
        grant_revoke(&grant, &held, &doomed);
    if (done && doomed.rules.count == 0)
        done = error_set(error, ERROR_FAILED,
                         "%s has no such rule; 'mq-auth rules --short' shows what can be revoked",
                         operands.items[0]);
    done = done && permits_remove_rules(client, &doomed, error);
    rule_list_free(&doomed);
    rule_list_free(&held);
    return done;
}

SESSION_COMMAND(rules)
SESSION_COMMAND(allow)
SESSION_COMMAND(deny)
SESSION_COMMAND(take_back)

#define GRANT_COMMAND(word, action, text, example)                                                 \
    &(const struct command)                                                                        \
    {                                                                                              \
        .name = (word), .operands = "USER JOB TOPIC", .summary = (text), .examples = (example),    \
        .min_operands = 3, .max_operands = 3, .groups = {&grant_options}, .run = run_##action      \
    }

static const struct command *const subcommands[] = {
    GRANT_COMMAND("allow", allow, "Let USER produce, consume, describe or admin.",
                  "mq-auth allow web1 produce 'logs-*' --resume web1\n"
                  "mq-auth allow alice consume 'logs-*' --group 'alice-*'\n"
                  "mq-auth allow ops admin '*'\n"),
    GRANT_COMMAND("deny", deny, "Forbid it, whatever allows it.",
                  "mq-auth deny alice consume logs-auth\n"),
    GRANT_COMMAND("revoke", take_back, "Take an allow or a deny back.",
                  "mq-auth revoke alice consume 'logs-*'\n"),
    &(const struct command){
        .name = "rules",
        .operands = "[USER]",
        .summary = "Show the access rules.",
        .examples = "mq-auth rules --short alice\n",
        .max_operands = 1,
        .groups = {&rules_options},
        .run = run_rules,
    },
    &users_command,
    &(const struct command){
        .name = "keygen",
        .operands = "FILE",
        .summary = "Make a key for --cluster-key or --seal.",
        .examples = "mq-auth keygen /etc/mq/cluster.key\n",
        .min_operands = 1,
        .max_operands = 1,
        .run = run_keygen,
    },
    NULL,
};

static void suggest(struct completion *completion, struct slice placeholder)
{
    if (slice_is(placeholder, "JOB"))
        complete_offer_choices(completion, slice_text(GRANT_JOB_NAMES));
    else if (slice_is(placeholder, "ACTION"))
        complete_offer_choices(completion, slice_text(USERS_ACTION_NAMES));
    else
        suggest_for_tool(completion, placeholder);
}

static const struct command program = {
    .name = "mq-auth",
    .summary = "Manage users, access rules and key files. A TOPIC may end in a star.",
    .examples = "mq-auth user add alice\n"
                "mq-auth allow alice produce 'logs-*'\n",
    .groups = {SESSION_OPTIONS},
    .subcommands = subcommands,
    .advise = denial_advise_cluster_admin,
    .suggest = suggest,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
