/* Following: one connection to each leader, which copies all the partitions that it
 * leads with one incremental fetch session. */
#pragma once

#include "broker/partition.h"

/* Does nothing if it follows already. */
void copier_follow(struct partition *partition, int32_t leader);

/* Both do nothing to a partition that does not follow. After leaving, no answer that
 * is on its way touches the log. */
void copier_leave(struct partition *partition);
void copier_log_changed(struct partition *partition);

/* The broker has a new epoch, which its leaders must hear for every partition. */
void copiers_restart(struct broker *broker);

/* Some broker has registered or died. */
void copiers_check_addresses(struct broker *broker);

/* Once the store has closed: those that waited for a flush that failed are still there. */
void copiers_free(struct broker *broker);
