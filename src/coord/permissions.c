/* Changing users and access rules. */
#include "coord/internal.h"
#include "wire/refusal.h"

#define USERS_PER_REQUEST_MAX 2000

void permissions_create_rules(struct coord *coord, const struct coord_call *call)
{
    const struct create_acls_request *request = call->request;
    struct create_acls_response *response = call->response;
    struct access *access = &coord->cluster.access;
    ARRAY_EACH (rule, request->creations) {
        struct create_acls_response_result *answer =
            WIRE_PUSH(call->arena, create_acls_response_result, response->results);
        struct refusal refusal = {.code = KAFKA_INVALID_REQUEST};
        if (!access_rule_check(rule, &refusal.error) ||
            (access->rules.count >= ACCESS_RULES_MAX &&
             !refuse(&refusal, KAFKA_POLICY_VIOLATION, "a cluster can have at most %d rules",
                     ACCESS_RULES_MAX)))
            ANSWER_REFUSAL(answer, refusal, call->arena);
        else if (access_add_rule(access, rule))
            COORD_RECORD(coord, added_rules, acl, *rule);
    }
}

void permissions_delete_rules(struct coord *coord, const struct coord_call *call)
{
    const struct delete_acls_request *request = call->request;
    struct delete_acls_response *response = call->response;
    struct access *access = &coord->cluster.access;
    ARRAY_EACH (filter, request->filters) {
        struct delete_acls_response_filter_result *answer =
            WIRE_PUSH(call->arena, delete_acls_response_filter_result, response->filter_results);
        for (int32_t i = access->rules.count - 1; i >= 0; i--) {
            struct acl rule = access->rules.items[i];
            if (!access_rule_matches(&rule, filter))
                continue;
            wire_detach(acl_type(), &rule, call->arena);
            *WIRE_PUSH(call->arena, delete_acls_response_matching_acl, answer->matching_acls) =
                (struct delete_acls_response_matching_acl){
                    KAFKA_NONE,         SLICE_NULL,        rule.resource_type,
                    rule.resource_name, rule.pattern_type, rule.principal,
                    rule.host,          rule.operation,    rule.permission_type};
            COORD_RECORD(coord, removed_rules, acl, rule);
            access_remove_rule(access, &rule);
        }
    }
}

/* A request's changes to one user are made all or not at all, and get one answer. */
struct user_change {
    struct slice name;
    struct user_record records[SASL_SCRAM_SHA_512 + 1]; /* by mechanism */
    struct scram_verifier verifiers[SASL_SCRAM_SHA_512 + 1];
    struct refusal refusal;
};

static struct user_change *change_for(struct table *changes, struct slice name, struct arena *arena)
{
    struct user_change *change = table_get(changes, name);
    if (change == NULL) {
        change = ARENA_NEW(arena, struct user_change);
        change->name = name;
        table_put(changes, name, change);
    }
    return change;
}

static bool claim(struct user_change *change, int8_t mechanism)
{
    struct refusal *refusal = &change->refusal;
    struct slice name = change->name;
    if (name.size == 0 || name.size > SCRAM_USER_MAX || memchr(name.data, '\0', name.size) ||
        slice_is(name, "*"))
        return refuse(refusal, KAFKA_UNACCEPTABLE_CREDENTIAL,
                      "a user's name must have 1 to %d bytes, and not be *", SCRAM_USER_MAX);
    if (mechanism != SASL_SCRAM_SHA_256 && mechanism != SASL_SCRAM_SHA_512)
        return refuse(refusal, KAFKA_UNSUPPORTED_SASL_MECHANISM,
                      "there is no such SCRAM mechanism");
    if (change->records[mechanism].name.data)
        return refuse(refusal, KAFKA_DUPLICATE_RESOURCE, "the request changes one password twice");
    change->records[mechanism] = (struct user_record){.name = name, .mechanism = mechanism};
    return true;
}

static void plan_password(struct user_change *change,
                          const struct alter_users_request_upsertion *asked)
{
    if (!claim(change, asked->mechanism))
        return;
    struct scram_verifier *verifier = &change->verifiers[asked->mechanism];
    verifier->mechanism = (enum sasl_mechanism)asked->mechanism;
    if (asked->iterations < SCRAM_ITERATIONS_MIN || asked->iterations > SCRAM_ITERATIONS_MAX)
        refuse(&change->refusal, KAFKA_UNACCEPTABLE_CREDENTIAL,
               "a password takes %d to %d iterations", SCRAM_ITERATIONS_MIN, SCRAM_ITERATIONS_MAX);
    else if (asked->salt.size == 0 || asked->salt.size > SCRAM_SALT_MAX ||
             !scram_derive_keys(verifier, asked->salted_password))
        refuse(&change->refusal, KAFKA_UNACCEPTABLE_CREDENTIAL,
               "the salt or the salted password has the wrong size");
    struct user_record *record = &change->records[asked->mechanism];
    record->iterations = asked->iterations;
    record->salt = asked->salt;
    record->stored_key = scram_digest_slice(&verifier->stored_key);
    record->server_key = scram_digest_slice(&verifier->server_key);
}

void permissions_alter_users(struct coord *coord, const struct coord_call *call)
{
    const struct alter_users_request *request = call->request;
    struct alter_users_response *response = call->response;
    struct access *access = &coord->cluster.access;
    if (request->deletions.count + request->upsertions.count > USERS_PER_REQUEST_MAX) {
        refusal_fill(&alter_users_api, request, response, KAFKA_POLICY_VIOLATION,
                     "one request changes too many users", call->arena);
        return;
    }
    struct table changes = {0};
    ARRAY_EACH (asked, request->deletions) {
        struct user_change *change = change_for(&changes, asked->name, call->arena);
        if (claim(change, asked->mechanism) &&
            !access_find_user(access, asked->name, (enum sasl_mechanism)asked->mechanism))
            refuse(&change->refusal, KAFKA_RESOURCE_NOT_FOUND, "there is no such user or password");
    }
    ARRAY_EACH (asked, request->upsertions) {
        struct user_change *change = change_for(&changes, asked->name, call->arena);
        plan_password(change, asked);
        if (access->users.count >= ACCESS_USERS_MAX &&
            !access_find_user(access, asked->name, SASL_NONE))
            refuse(&change->refusal, KAFKA_POLICY_VIOLATION,
                   "a cluster can have at most %d passwords", ACCESS_USERS_MAX);
    }
    TABLE_EACH (change, &changes, struct user_change) {
        struct alter_users_response_result *answer =
            WIRE_PUSH(call->arena, alter_users_response_result, response->results);
        answer->user = change->name;
        if (change->refusal.code != KAFKA_NONE) {
            ANSWER_REFUSAL(answer, change->refusal, call->arena);
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(change->records); i++)
            if (change->records[i].name.data && access_put_user(access, &change->records[i]))
                COORD_RECORD(coord, users, user_record, change->records[i]);
    }
    table_free(&changes);
}
