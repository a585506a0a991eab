/* The short forms of mq-auth, and the Kafka rules that each stands for.
 *
 * Two forms can need the same rule, and rules do not say why they are there. So a form also
 * leaves a note: a rule about a transactional id that nothing uses, whose name is the form. */
#pragma once

#include "client/permits.h"

/* Begins the transactional ids of mq-consume --into, which go on with the group and a colon. */
#define GRANT_STAGE_PREFIX "mq-consume:"

#define GRANT_JOB_NAMES "produce|consume|describe|admin"

enum grant_job { GRANT_PRODUCE, GRANT_CONSUME, GRANT_DESCRIBE, GRANT_ADMIN };

/* Its texts are patterns: a name, or the start of names and then a star. */
struct grant {
    enum grant_job job;
    struct slice topic;
    struct slice group;   /* or null */
    struct slice shipper; /* or null; never with a group */
};

const char *grant_job_name(enum grant_job job);

bool grant_check(const struct grant *grant, struct error *error);

/* Appends its rules, with the note last. `principal` must outlast the list. */
void grant_expand(const struct grant *grant, struct slice principal,
                  enum kafka_acl_permission permission, struct rule_list *list);

/* False if the rule is no note. The result points into it. */
bool grant_from_note(const struct acl *rule, struct grant *grant);

/* Appends those of one principal's `held` rules that go when the form is revoked: all that it
 * allows or denies, and that no other form needs. With no group or shipper it stands for any. */
void grant_revoke(const struct grant *grant, const struct rule_list *held,
                  struct rule_list *doomed);
