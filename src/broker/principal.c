#include "broker/principal.h"

#include "broker/peer.h"
#include "cluster/shippers.h"

void principal_set(struct principal *principal, int kind, const char *name)
{
    char *copy = name ? slice_to_string(slice_text(name)) : NULL;
    memory_free(principal->name);
    principal->kind = kind;
    principal->name = copy;
}

bool principal_identify(struct peer *peer, struct error *error)
{
    const struct broker *broker = peer->broker;
    struct security security = broker->options.security;
    struct channel_proof proof = channel_prove(peer->channel);
    struct principal *principal = &peer->principal;
    bool authenticates = broker->cluster.access.users.count > 0 || security.takes_certificates;
    security.insecure &= !authenticates;

    /* Where users log in, one who comes by TLS means to do that, even from this machine. */
    bool by_account =
        proof.loopback && broker->config.local_accounts && !(proof.encrypted && authenticates);
    principal->daemon = (security.member || by_account || security.insecure) &&
                        !proof.certified[0] && security_admits_daemon(&security, peer->channel);
    principal->private_link = proof.encrypted || proof.loopback;
    if (proof.certified[0])
        principal_set(principal, PRINCIPAL_USER, proof.certified);
    else if (proof.member || (by_account && proof.trusted) || security.insecure)
        principal_set(principal, PRINCIPAL_SUPER, NULL);
    else if (by_account && peer->account_name)
        principal_set(principal, PRINCIPAL_USER, peer->account_name);
    else
        principal_set(principal, PRINCIPAL_STRANGER, NULL);
    if (principal->private_link || !security.has_certificate || security.insecure)
        return true;
    principal->kind = PRINCIPAL_UNSEEN;
    return error_set(error, ERROR_FAILED,
                     "it does not use TLS, which clients beyond loopback must");
}

bool principal_review(struct peer *peer)
{
    struct principal *principal = &peer->principal;
    if (principal->kind <= PRINCIPAL_STRANGER)
        return true;
    if (!principal->by_password)
        principal_identify(peer, &(struct error){0});
    else if (!access_find_user(&peer->broker->cluster.access, slice_text(principal->name),
                               SASL_NONE))
        principal_set(principal, PRINCIPAL_STRANGER, NULL);
    return principal->kind > PRINCIPAL_STRANGER;
}

/* These topics hold the state of everybody's groups, transactions and shippers, so no pattern
 * gives them away. What a shipper writes is checked record by record. */
static bool is_reserved(enum kafka_acl_operation operation, struct slice topic)
{
    if (slice_is(topic, SHIPPERS_TOPIC))
        return operation == ACL_CREATE || operation == ACL_DELETE || operation == ACL_ALTER ||
               operation == ACL_ALTER_CONFIGS;
    return operation != ACL_DESCRIBE && cluster_topic_is_internal(topic);
}

bool principal_may(const struct request *request, enum kafka_acl_operation operation,
                   enum kafka_acl_resource resource, struct slice name)
{
    const struct peer *peer = request->peer;
    if (peer->principal.kind != PRINCIPAL_USER)
        return peer->principal.kind == PRINCIPAL_SUPER;
    if (resource == ACL_TOPIC && is_reserved(operation, name) &&
        !principal_may_on_cluster(request, ACL_ALTER))
        return false;
    struct access_question question = {peer->principal.name, peer->address.host, operation,
                                       resource, name};
    return access_allows(&request->broker->cluster.access, &question);
}

bool principal_may_on_cluster(const struct request *request, enum kafka_acl_operation operation)
{
    return principal_may(request, operation, ACL_CLUSTER, slice_text(ACL_CLUSTER_NAME));
}

bool principal_may_create_topic(const struct request *request, struct slice name)
{
    return (!is_reserved(ACL_CREATE, name) && principal_may_on_cluster(request, ACL_CREATE)) ||
           principal_may(request, ACL_CREATE, ACL_TOPIC, name);
}

int32_t principal_operations(const struct request *request, enum kafka_acl_resource resource,
                             struct slice name)
{
    enum {
        CONFIGS = 1 << ACL_DESCRIBE_CONFIGS | 1 << ACL_ALTER_CONFIGS,
        CHANGES = 1 << ACL_CREATE | 1 << ACL_ALTER,
    };
    static const int32_t meaningful[] = {
        [ACL_TOPIC] = 1 << ACL_READ | 1 << ACL_WRITE | 1 << ACL_DELETE | CHANGES | CONFIGS,
        [ACL_GROUP] = 1 << ACL_READ | 1 << ACL_DELETE | CONFIGS,
        [ACL_CLUSTER] = 1 << ACL_CLUSTER_ACTION | 1 << ACL_IDEMPOTENT_WRITE | CHANGES | CONFIGS,
        [ACL_TRANSACTIONAL_ID] = 1 << ACL_WRITE,
    };
    int32_t bits = 0;
    for (int operation = ACL_READ; operation <= ACL_IDEMPOTENT_WRITE; operation++)
        if (principal_may(request, (enum kafka_acl_operation)operation, resource, name))
            bits |= 1 << operation;
    return bits & (meaningful[resource] | 1 << ACL_DESCRIBE);
}
