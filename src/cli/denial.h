/* What a tool that has been denied says: the command that would allow it. */
#pragma once

#include "cli/command.h"
#include "cli/grant.h"

/* If the error is a denial, adds the mq-auth command for the grant. It may be called for several.
 */
void denial_advise(struct grant grant, struct error *error);

/* The same, for each topic, or for all if there is none. `group` may be NULL. */
void denial_advise_each(enum grant_job job, struct operands topics, const char *group,
                        struct error *error);

/* An `advise` for a program whose operands are topics to manage. */
void denial_advise_topic_admin(const char *command, struct operands topics, struct error *error);

/* One for a program whose operands are a group and then a topic. */
void denial_advise_positions(const char *command, struct operands operands, struct error *error);

/* One for a program that manages the cluster. */
void denial_advise_cluster_admin(const char *command, struct operands operands,
                                 struct error *error);
