/* A group's positions, as its coordinator keeps them. */
#pragma once

#include "client/coordinator.h"

struct bookmark {
    const char *topic;
    int32_t partition;
    int64_t offset;    /* of the next record to read; -1 for none */
    struct slice note; /* Kafka's "metadata" */
};

/* Zeroed is empty. */
struct bookmarks {
    ARRAY(struct bookmark) list;
    struct arena arena;
};

/* Copies the name. The result lasts until the next is added. */
struct bookmark *bookmarks_add(struct bookmarks *bookmarks, struct slice topic, int32_t partition,
                               int64_t offset);
void bookmarks_free(struct bookmarks *bookmarks);

/* By topic and partition; the second has qsort()'s form. */
void bookmarks_sort(struct bookmarks *bookmarks);
int bookmarks_compare(const void *left, const void *right);

/* In sorted bookmarks. NULL if it is not there. */
struct bookmark *bookmarks_find(const struct bookmarks *bookmarks, const char *topic,
                                int32_t partition);

/* Fills `bookmarks` with all of the group's, sorted. The other two are its halves. */
bool bookmarks_fetch_all(struct coordinator *group, struct bookmarks *bookmarks,
                         struct error *error);
NEVER_NULL struct call *bookmarks_ask_all(struct slice group);
bool bookmarks_read_all(void *bookmarks, const void *response, struct error *error);

/* Updates sorted bookmarks, once no open transaction is about to move them. */
bool bookmarks_refresh(struct coordinator *group, struct bookmarks *bookmarks, struct error *error);

/* Who commits. Zeroed but for a generation of -1, it is somebody outside a group that is empty. */
struct bookmarks_committer {
    int32_t generation;
    const char *member_id;
    const char *instance_id;

    bool refused;   /* it failed because the group has other members, or has moved on */
    bool uncertain; /* a try that went unanswered may still arrive */
};

bool bookmarks_commit(struct coordinator *group, struct bookmarks_committer *committer,
                      const struct bookmarks *bookmarks, struct error *error);

/* Has the group forget its positions in those partitions. */
bool bookmarks_delete(struct coordinator *group, const struct bookmarks *bookmarks,
                      struct error *error);

/* For a commit's error. It becomes final once the topic has been denied so often that it must
 * be gone. Returns false. */
bool bookmarks_fail_commit(int code, int *denials, struct error *error);
