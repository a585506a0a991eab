/* One simulated file system's names: those that programs see, those that the disk holds, and the
 * changes between them. */
#pragma once

#include "fault/world/content.h"

struct entry {
    char *name;
    struct node *node;
};

/* Sorted by name. */
typedef ARRAY(struct entry) entry_array;

/* A file or a directory. It lasts as long as its tree. */
struct node {
    bool is_directory;
    bool linked;  /* programs can reach it by a name */
    bool gone;    /* no power loss can bring it back */
    int opened;   /* descriptors */
    int lock_fd;  /* the one that holds the lock, or 0 */
    uint64_t tag; /* marks it for one pass of tree_flush() */
    struct content content;
    entry_array cached;
    entry_array stored;
};

/* A name in a directory, which may or may not be taken. */
struct place {
    struct node *directory;
    struct slice name;
};

struct tree {
    struct node *root;
    ARRAY(struct node *) nodes;
    ARRAY(struct move) moves;
    uint64_t last_tag;
};

struct tree *tree_create(void);
void tree_free(struct tree *tree);

struct node *tree_get(struct place place);
struct node *tree_add(struct tree *tree, struct place place, bool is_directory);
void tree_remove(struct tree *tree, struct place place);
void tree_rename(struct tree *tree, struct place from, struct place to);

/* Frees a file's bytes if nothing can reach them any more. */
void tree_release(struct node *node);

int64_t tree_used_pages(const struct tree *tree);

/* Makes the changes to a directory last; with NULL, all changes to files and directories. */
void tree_flush(struct tree *tree, struct node *directory);

/* What was not flushed is kept, dropped or torn by chance; with `drops_all` it is all dropped. */
void tree_lose_power(struct tree *tree, struct dice *dice, bool drops_all);
