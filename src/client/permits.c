#include "client/permits.h"

#include "base/random.h"

#include <sodium.h>

void rule_list_free(struct rule_list *list)
{
    ARRAY_FREE(list->rules);
    arena_free(&list->arena);
}

void user_list_free(struct user_list *list)
{
    ARRAY_FREE(list->users);
    arena_free(&list->arena);
}

struct acl permits_filter(struct slice principal)
{
    return (struct acl){.resource_type = ACL_ANY_RESOURCE,
                        .pattern_type = ACL_ANY_PATTERN,
                        .principal = principal,
                        .operation = ACL_ANY_OPERATION,
                        .permission_type = ACL_ANY_PERMISSION};
}

static struct describe_acls_request question_for(const struct acl *filter)
{
    return (struct describe_acls_request){
        filter->resource_type, filter->resource_name, filter->pattern_type,   filter->principal,
        filter->host,          filter->operation,     filter->permission_type};
}

static bool read_rules(void *owner, const void *answer, struct error *error)
{
    struct rule_list *list = owner;
    const struct describe_acls_response *response = answer;
    ARRAY_EACH (resource, response->resources) {
        struct slice name = arena_copy(&list->arena, resource->resource_name);
        ARRAY_EACH (entry, resource->acls)
            *ARRAY_PUSH(list->rules) = (struct acl){resource->resource_type,
                                                    name,
                                                    resource->pattern_type,
                                                    arena_copy(&list->arena, entry->principal),
                                                    arena_copy(&list->arena, entry->host),
                                                    entry->operation,
                                                    entry->permission_type};
    }
    return call_check_code(response->error_code, response->error_message, error);
}

bool permits_list_rules(struct client *client, struct acl filter, struct rule_list *list,
                        struct error *error)
{
    struct describe_acls_request message = question_for(&filter);
    struct client_request request = {
        .api = &describe_acls_api, .message = &message, .read = read_rules, .owner = list};
    return request_make(client, &request, error);
}

static bool shows_rule(const void *wanted, const void *answer)
{
    const struct describe_acls_response *response = answer;
    return response->error_code != KAFKA_NONE ||
           (response->resources.count > 0) == *(const bool *)wanted;
}

static bool change_rules(struct client *client, struct client_request request,
                         const struct rule_list *list, struct error *error)
{
    if (list->rules.count == 0)
        return true;
    request.slow = true;
    if (!request_make(client, &request, error))
        return false;
    struct describe_acls_request question = question_for(&ARRAY_LAST(list->rules));
    request_await_spread(client, &describe_acls_api, &question, shows_rule,
                         &(bool){request.api == &create_acls_api});
    return true;
}

static bool read_creations(void *owner, const void *answer, struct error *error)
{
    (void)owner;
    ARRAY_EACH (result, ((const struct create_acls_response *)answer)->results)
        if (!call_check_code(result->error_code, result->error_message, error))
            return false;
    return true;
}

bool permits_add_rules(struct client *client, const struct rule_list *list, struct error *error)
{
    struct create_acls_request message = {{.items = list->rules.items, .count = list->rules.count}};
    struct client_request request = {
        .api = &create_acls_api, .message = &message, .read = read_creations};
    return change_rules(client, request, list, error);
}

static bool read_removals(void *owner, const void *answer, struct error *error)
{
    (void)owner;
    ARRAY_EACH (result, ((const struct delete_acls_response *)answer)->filter_results) {
        if (!call_check_code(result->error_code, result->error_message, error))
            return false;
        ARRAY_EACH (rule, result->matching_acls)
            if (!call_check_code(rule->error_code, rule->error_message, error))
                return false;
    }
    return true;
}

bool permits_remove_rules(struct client *client, const struct rule_list *list, struct error *error)
{
    struct delete_acls_request message = {{.items = list->rules.items, .count = list->rules.count}};
    struct client_request request = {
        .api = &delete_acls_api, .message = &message, .read = read_removals};
    return change_rules(client, request, list, error);
}

static bool read_users(void *owner, const void *answer, struct error *error)
{
    struct user_list *list = owner;
    const struct describe_users_response *response = answer;
    ARRAY_EACH (result, response->results) {
        if (result->error_code == KAFKA_RESOURCE_NOT_FOUND)
            continue;
        if (!call_check_code(result->error_code, result->error_message, error))
            return false;
        struct describe_users_response_result *user = ARRAY_PUSH(list->users);
        *user = *result;
        wire_detach(describe_users_response_result_type(), user, &list->arena);
    }
    return call_check_code(response->error_code, response->error_message, error);
}

bool permits_list_users(struct client *client, const char *name, struct user_list *list,
                        struct error *error)
{
    struct describe_users_request_user user = {slice_text(name)};
    struct describe_users_request message = {{.items = &user, .count = name ? 1 : WIRE_NULL_ARRAY}};
    struct client_request request = {
        .api = &describe_users_api, .message = &message, .read = read_users, .owner = list};
    return request_make(client, &request, error);
}

static bool read_alterations(void *owner, const void *answer, struct error *error)
{
    (void)owner;
    ARRAY_EACH (result, ((const struct alter_users_response *)answer)->results)
        if (result->error_code != KAFKA_RESOURCE_NOT_FOUND && /* an earlier try removed it */
            !call_check_code(result->error_code, result->error_message, error))
            return false;
    return true;
}

/* Kafka takes one change to a user in a request. */
static bool alter_user(struct client *client, struct alter_users_request message,
                       struct error *error)
{
    struct client_request request = {
        .api = &alter_users_api, .message = &message, .read = read_alterations, .slow = true};
    return request_make(client, &request, error);
}

static bool shows_passwords(const void *count, const void *answer)
{
    const struct describe_users_response *response = answer;
    return response->error_code != KAFKA_NONE || response->results.count != 1 ||
           response->results.items->credential_infos.count == *(const int32_t *)count;
}

static void await_passwords(struct client *client, struct slice name, int32_t count)
{
    struct describe_users_request_user user = {name};
    struct describe_users_request question = {{.items = &user, .count = 1}};
    request_await_spread(client, &describe_users_api, &question, shows_passwords, &count);
}

bool permits_set_password(struct client *client, const char *name, struct slice password,
                          struct error *error)
{
    static const enum sasl_mechanism mechanisms[] = {SASL_SCRAM_SHA_512, SASL_SCRAM_SHA_256};
    for (size_t i = 0; i < COUNT_OF(mechanisms); i++) {
        uint8_t salt[SCRAM_SALT_USUAL];
        random_fill(salt, sizeof salt);
        struct scram_digest salted =
            scram_salt_password(mechanisms[i], password, SLICE_OF(salt), SCRAM_ITERATIONS_USUAL);
        struct alter_users_request_upsertion change = {slice_text(name), (int8_t)mechanisms[i],
                                                       SCRAM_ITERATIONS_USUAL, SLICE_OF(salt),
                                                       scram_digest_slice(&salted)};
        bool done = alter_user(
            client, (struct alter_users_request){.upsertions = {.items = &change, .count = 1}},
            error);
        sodium_memzero(&salted, sizeof salted);
        if (!done)
            return i > 0 ? error_wrap(error, "only the password for SCRAM-SHA-512 is set") : false;
    }
    await_passwords(client, slice_text(name), COUNT_OF(mechanisms));
    return true;
}

bool permits_remove_user(struct client *client, const struct describe_users_response_result *user,
                         struct error *error)
{
    ARRAY_EACH (password, user->credential_infos) {
        struct alter_users_request_deletion change = {user->user, password->mechanism};
        if (!alter_user(client,
                        (struct alter_users_request){.deletions = {.items = &change, .count = 1}},
                        error))
            return false;
    }
    await_passwords(client, user->user, 0);
    return true;
}
