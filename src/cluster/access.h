/* The cluster's users and access rules, with Kafka's meaning: a rule that denies
 * wins, and what none allows is denied. Zeroed is empty. */
#pragma once

#include "cluster/messages.h"
#include "net/scram.h"
#include "wire/kafka.h"

#define ACCESS_USERS_MAX 100000
#define ACCESS_RULES_MAX 100000
#define ACCESS_TEXT_MAX 512

struct access {
    ARRAY(struct user_record) users; /* by name and mechanism; one record for each pair */
    ARRAY(struct acl) rules;         /* by principal first */
};

/* Who wants to do what. */
struct access_question {
    const char *user;
    const char *host;
    enum kafka_acl_operation operation;
    enum kafka_acl_resource resource;
    struct slice name; /* null asks whether any resource of the kind is allowed */
};

bool access_allows(const struct access *access, const struct access_question *question);

/* Whether a filter from DescribeAcls or DeleteAcls selects the rule. */
bool access_rule_matches(const struct acl *rule, const struct acl *filter);

/* For qsort(). */
int access_compare_rules(const void *first, const void *second);

bool access_rule_check(const struct acl *rule, struct error *error);

/* The first of a user's records, or with a mechanism that one. NULL if there is none. */
const struct user_record *access_find_user(const struct access *access, struct slice name,
                                           enum sasl_mechanism mechanism);

/* All three copy what they keep, and say whether anything changed. A record with no keys removes.
 */
bool access_put_user(struct access *access, const struct user_record *record);
bool access_add_rule(struct access *access, const struct acl *rule);
bool access_remove_rule(struct access *access, const struct acl *rule);

void access_free(struct access *access);
