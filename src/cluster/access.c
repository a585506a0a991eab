#include "cluster/access.h"

#include "base/text.h"

#include <stdio.h>

#define ANYONE ACL_USER_PREFIX "*"

typedef int comparison(const void *a, const void *b);

static int compare_users(const void *first, const void *second)
{
    const struct user_record *a = first;
    const struct user_record *b = second;
    int order = slice_compare(a->name, b->name);
    return order != 0 ? order : a->mechanism - b->mechanism;
}

int access_compare_rules(const void *first, const void *second)
{
    const struct acl *a = first;
    const struct acl *b = second;
    int order = slice_compare(a->principal, b->principal);
    order = order ? order : a->resource_type - b->resource_type;
    order = order ? order : slice_compare(a->resource_name, b->resource_name);
    order = order ? order : a->pattern_type - b->pattern_type;
    order = order ? order : slice_compare(a->host, b->host);
    order = order ? order : a->operation - b->operation;
    return order ? order : a->permission_type - b->permission_type;
}

/* The number of items that sort before `key`. */
static int32_t lower_bound(const void *items, int32_t count, size_t size, const void *key,
                           comparison *compare)
{
    int32_t low = 0;
    while (low < count) {
        int32_t middle = low + (count - low) / 2;
        if (compare((const char *)items + (size_t)middle * size, key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static int32_t place_of_user(const struct access *access, const struct user_record *key)
{
    return lower_bound(access->users.items, access->users.count, sizeof *key, key, compare_users);
}

static int32_t place_of_rule(const struct access *access, const struct acl *key)
{
    return lower_bound(access->rules.items, access->rules.count, sizeof *key, key,
                       access_compare_rules);
}

static bool covers_name(const struct acl *rule, struct slice name)
{
    if (rule->pattern_type == ACL_PREFIXED)
        return text_starts_with(name, rule->resource_name);
    return slice_is(rule->resource_name, "*") || slice_equal(rule->resource_name, name);
}

/* Whoever may use a thing may also see it; being denied its use does not hide it. */
static bool covers_operation(const struct acl *rule, enum kafka_acl_operation operation)
{
    if (rule->operation == ACL_ALL || rule->operation == (int)operation)
        return true;
    if (rule->permission_type != ACL_ALLOW)
        return false;
    if (operation == ACL_DESCRIBE_CONFIGS)
        return rule->operation == ACL_ALTER_CONFIGS;
    return operation == ACL_DESCRIBE &&
           (rule->operation == ACL_READ || rule->operation == ACL_WRITE ||
            rule->operation == ACL_DELETE || rule->operation == ACL_ALTER);
}

static void consult(const struct access *access, const char *principal,
                    const struct access_question *question, bool *allowed, bool *denied)
{
    struct acl key = {.principal = slice_text(principal),
                      .resource_type = (int8_t)question->resource};
    for (int32_t i = place_of_rule(access, &key); i < access->rules.count; i++) {
        const struct acl *rule = &access->rules.items[i];
        if (rule->resource_type != key.resource_type ||
            !slice_equal(rule->principal, key.principal))
            return;
        bool allows = rule->permission_type == ACL_ALLOW;
        if ((slice_is(rule->host, "*") || slice_is(rule->host, question->host)) &&
            covers_operation(rule, question->operation) &&
            (covers_name(rule, question->name) || (allows && question->name.data == NULL)))
            *(allows ? allowed : denied) = true;
    }
}

bool access_allows(const struct access *access, const struct access_question *question)
{
    char principal[sizeof ACL_USER_PREFIX + SCRAM_USER_MAX];
    snprintf(principal, sizeof principal, ACL_USER_PREFIX "%s", question->user);
    bool allowed = false;
    bool denied = false;
    consult(access, principal, question, &allowed, &denied);
    consult(access, ANYONE, question, &allowed, &denied);
    return allowed && !denied;
}

static bool text_matches(struct slice text, struct slice wanted)
{
    return wanted.data == NULL || slice_equal(text, wanted);
}

bool access_rule_matches(const struct acl *rule, const struct acl *filter)
{
    bool by_name = filter->pattern_type == ACL_MATCH
                       ? !filter->resource_name.data || covers_name(rule, filter->resource_name)
                       : (filter->pattern_type == ACL_ANY_PATTERN ||
                          filter->pattern_type == rule->pattern_type) &&
                             text_matches(rule->resource_name, filter->resource_name);
    return by_name && text_matches(rule->principal, filter->principal) &&
           text_matches(rule->host, filter->host) &&
           (filter->resource_type == ACL_ANY_RESOURCE ||
            filter->resource_type == rule->resource_type) &&
           (filter->operation == ACL_ANY_OPERATION || filter->operation == rule->operation) &&
           (filter->permission_type == ACL_ANY_PERMISSION ||
            filter->permission_type == rule->permission_type);
}

static bool is_text(struct slice text)
{
    return text.size > 0 && text.size <= ACCESS_TEXT_MAX &&
           memchr(text.data, '\0', text.size) == NULL;
}

bool access_rule_check(const struct acl *rule, struct error *error)
{
    struct slice prefix = slice_text(ACL_USER_PREFIX);
    if (rule->resource_type < ACL_TOPIC || rule->resource_type > ACL_TRANSACTIONAL_ID)
        return error_set(error, ERROR_USAGE,
                         "a rule is for a topic, a group, a transactional id or the cluster");
    if (rule->pattern_type < ACL_LITERAL || rule->pattern_type > ACL_PREFIXED ||
        rule->operation < ACL_ALL || rule->operation > ACL_IDEMPOTENT_WRITE ||
        rule->permission_type < ACL_DENY || rule->permission_type > ACL_ALLOW)
        return error_set(error, ERROR_USAGE,
                         "a rule must have one kind of pattern, operation and permission");
    if (!is_text(rule->resource_name) || !is_text(rule->principal) || !is_text(rule->host))
        return error_set(error, ERROR_USAGE, "a rule's names must have 1 to %d bytes",
                         ACCESS_TEXT_MAX);
    if (rule->resource_type == ACL_CLUSTER && !slice_is(rule->resource_name, ACL_CLUSTER_NAME))
        return error_set(error, ERROR_USAGE, "in a rule the cluster is called " ACL_CLUSTER_NAME);
    return (rule->principal.size > prefix.size && text_starts_with(rule->principal, prefix)) ||
           error_set(error, ERROR_USAGE, "a rule's principal must begin with " ACL_USER_PREFIX);
}

const struct user_record *access_find_user(const struct access *access, struct slice name,
                                           enum sasl_mechanism mechanism)
{
    int32_t index =
        place_of_user(access, &(struct user_record){.name = name, .mechanism = (int8_t)mechanism});
    const struct user_record *user =
        index < access->users.count ? &access->users.items[index] : NULL;
    return user && slice_equal(user->name, name) &&
                   (mechanism == SASL_NONE || user->mechanism == (int)mechanism)
               ? user
               : NULL;
}

static void free_user(const struct user_record *user)
{
    slice_free(user->name);
    slice_free(user->salt);
    slice_free(user->stored_key);
    slice_free(user->server_key);
}

static void free_rule(const struct acl *rule)
{
    slice_free(rule->resource_name);
    slice_free(rule->principal);
    slice_free(rule->host);
}

bool access_put_user(struct access *access, const struct user_record *record)
{
    int32_t index = place_of_user(access, record);
    bool known =
        index < access->users.count && compare_users(&access->users.items[index], record) == 0;
    if (known) {
        free_user(&access->users.items[index]);
        ARRAY_REMOVE(access->users, index, 1);
    }
    if (record->stored_key.size == 0)
        return known;
    struct user_record *user = ARRAY_INSERT(access->users, index);
    *user = *record;
    user->name = slice_copy(record->name);
    user->salt = slice_copy(record->salt);
    user->stored_key = slice_copy(record->stored_key);
    user->server_key = slice_copy(record->server_key);
    return true;
}

static bool find_rule(const struct access *access, const struct acl *rule, int32_t *index)
{
    *index = place_of_rule(access, rule);
    return *index < access->rules.count &&
           access_compare_rules(&access->rules.items[*index], rule) == 0;
}

bool access_add_rule(struct access *access, const struct acl *rule)
{
    int32_t index;
    if (find_rule(access, rule, &index))
        return false;
    struct acl *copy = ARRAY_INSERT(access->rules, index);
    *copy = *rule;
    copy->resource_name = slice_copy(rule->resource_name);
    copy->principal = slice_copy(rule->principal);
    copy->host = slice_copy(rule->host);
    return true;
}

bool access_remove_rule(struct access *access, const struct acl *rule)
{
    int32_t index;
    if (!find_rule(access, rule, &index))
        return false;
    free_rule(&access->rules.items[index]);
    ARRAY_REMOVE(access->rules, index, 1);
    return true;
}

void access_free(struct access *access)
{
    ARRAY_EACH (user, access->users)
        free_user(user);
    ARRAY_EACH (rule, access->rules)
        free_rule(rule);
    ARRAY_FREE(access->users);
    ARRAY_FREE(access->rules);
}
