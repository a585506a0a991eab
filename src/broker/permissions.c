/* Showing users and access rules. The coordinator changes them. */
#include "broker/request.h"
#include "wire/refusal.h"

void permissions_describe_rules(struct request *request)
{
    const struct describe_acls_request *body = request->body;
    struct describe_acls_response *response = request->response;
    struct acl filter = {body->resource_type,  body->resource_name, body->pattern_type,
                         body->principal,      body->host,          body->operation,
                         body->permission_type};
    ARRAY_EACH (rule, request->broker->cluster.access.rules) {
        if (!access_rule_matches(rule, &filter))
            continue;
        struct describe_acls_response_resource *resource =
            WIRE_PUSH(&request->arena, describe_acls_response_resource, response->resources);
        *resource = (struct describe_acls_response_resource){
            rule->resource_type, rule->resource_name, rule->pattern_type, {0}};
        *WIRE_PUSH(&request->arena, describe_acls_response_acl, resource->acls) =
            (struct describe_acls_response_acl){rule->principal, rule->host, rule->operation,
                                                rule->permission_type};
    }
    wire_detach(describe_acls_response_type(), response, &request->arena);
    request_respond(request);
}

static void describe_user(struct request *request, struct slice name)
{
    struct describe_users_response *response = request->response;
    struct describe_users_response_result *answer =
        WIRE_PUSH(&request->arena, describe_users_response_result, response->results);
    answer->user = arena_copy(&request->arena, name);
    for (int i = SASL_SCRAM_SHA_256; i <= SASL_SCRAM_SHA_512; i++) {
        const struct user_record *user =
            access_find_user(&request->broker->cluster.access, name, (enum sasl_mechanism)i);
        if (user)
            *WIRE_PUSH(&request->arena, describe_users_response_credential_info,
                       answer->credential_infos) =
                (struct describe_users_response_credential_info){user->mechanism, user->iterations};
    }
    if (answer->credential_infos.count == 0)
        answer->error_code = KAFKA_RESOURCE_NOT_FOUND;
}

void permissions_describe_users(struct request *request)
{
    const struct describe_users_request *body = request->body;
    const struct access *access = &request->broker->cluster.access;
    ARRAY_EACH (asked, body->users)
        describe_user(request, asked->name);
    for (int32_t i = 0; body->users.count <= 0 && i < access->users.count; i++)
        if (i == 0 || !slice_equal(access->users.items[i].name, access->users.items[i - 1].name))
            describe_user(request, access->users.items[i].name);
    request_respond(request);
}

void permissions_forward_users(struct request *request)
{
    const struct alter_users_request *body = request->body;
    const struct broker_options *options = &request->broker->options;
    /* The first user ends what --insecure allows, and the brokers would then refuse each other. */
    if (body->upsertions.count == 0 || !options->security.insecure || options->security.member ||
        options->coordinators.addresses.count == 0) {
        forward_handle(request);
        return;
    }
    refusal_fill(
        &alter_users_api, body, request->response, KAFKA_POLICY_VIOLATION,
        "the daemons trust anyone, by --insecure; give them a --cluster-key before adding users",
        &request->arena);
    request_respond(request);
}
