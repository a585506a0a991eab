/* Kafka's requests for users and access rules. Each change returns once the
 * brokers have heard of it, or a moment has passed. */
#pragma once

#include "client/request.h"
#include "net/scram.h"

/* Zeroed is empty. */
struct rule_list {
    ARRAY(struct acl) rules;
    struct arena arena; /* for their texts */
};

void rule_list_free(struct rule_list *list);

/* A filter for all the rules of a principal, or with the null slice of everybody. */
struct acl permits_filter(struct slice principal);

/* Appends the rules that the filter selects. */
bool permits_list_rules(struct client *client, struct acl filter, struct rule_list *list,
                        struct error *error);

bool permits_add_rules(struct client *client, const struct rule_list *list, struct error *error);
bool permits_remove_rules(struct client *client, const struct rule_list *list, struct error *error);

/* Zeroed is empty. */
struct user_list {
    ARRAY(struct describe_users_response_result) users;
    struct arena arena;
};

void user_list_free(struct user_list *list);

/* Appends all users, or with a `name` that one if it exists. */
bool permits_list_users(struct client *client, const char *name, struct user_list *list,
                        struct error *error);

/* For both SCRAM mechanisms. The password itself is not sent. */
bool permits_set_password(struct client *client, const char *name, struct slice password,
                          struct error *error);

bool permits_remove_user(struct client *client, const struct describe_users_response_result *user,
                         struct error *error);
