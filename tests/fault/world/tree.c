#include "fault/world/tree.h"

#include <assert.h>

/* A creation has no `from`, and a removal no `to`. */
struct move {
    struct node *node;
    struct place from;
    struct place to;
    struct node *replaced;
    bool chosen;
};

static int compare(const char *text, struct slice name)
{
    assert(name.data != NULL);
    int order = strncmp(text, (const char *)name.data, name.size);
    return order != 0 ? order : text[name.size] != '\0';
}

/* The index of the first entry that is not before `name`. */
static int32_t entries_rank(const entry_array *entries, struct slice name)
{
    int32_t low = 0;
    for (int32_t span = entries->count; span > 0;) {
        int32_t half = span / 2;
        bool before = compare(entries->items[low + half].name, name) < 0;
        low += before ? half + 1 : 0;
        span = before ? span - half - 1 : half;
    }
    return low;
}

static struct node *entries_get(const entry_array *entries, struct slice name)
{
    int32_t rank = entries_rank(entries, name);
    bool found = rank < entries->count && compare(entries->items[rank].name, name) == 0;
    return found ? entries->items[rank].node : NULL;
}

/* NULL removes the entry. */
static void entries_set(entry_array *entries, struct slice name, struct node *node)
{
    int32_t rank = entries_rank(entries, name);
    if (entries_get(entries, name)) {
        memory_free(entries->items[rank].name);
        ARRAY_REMOVE(*entries, rank, 1);
    }
    if (node)
        *ARRAY_INSERT(*entries, rank) = (struct entry){slice_to_string(name), node};
}

static void entries_free(entry_array *entries)
{
    ARRAY_EACH (entry, *entries)
        memory_free(entry->name);
    ARRAY_FREE(*entries);
}

static struct node *create_node(struct tree *tree, bool is_directory)
{
    struct node *node = MEMORY_NEW(struct node);
    node->is_directory = is_directory;
    node->linked = true;
    *ARRAY_PUSH(tree->nodes) = node;
    return node;
}

struct tree *tree_create(void)
{
    struct tree *tree = MEMORY_NEW(struct tree);
    tree->root = create_node(tree, true);
    return tree;
}

static void forget_move(struct move *move)
{
    memory_free((void *)move->from.name.data);
    memory_free((void *)move->to.name.data);
}

void tree_free(struct tree *tree)
{
    ARRAY_EACH (move, tree->moves)
        forget_move(move);
    ARRAY_EACH (node, tree->nodes) {
        content_free(&(*node)->content);
        entries_free(&(*node)->cached);
        entries_free(&(*node)->stored);
        memory_free(*node);
    }
    ARRAY_FREE(tree->moves);
    ARRAY_FREE(tree->nodes);
    memory_free(tree);
}

struct node *tree_get(struct place place)
{
    return entries_get(&place.directory->cached, place.name);
}

/* The node that a move leaves with no name, if any. */
static struct node *loser(const struct move *move)
{
    return move->to.directory ? move->replaced : move->node;
}

static void add_move(struct tree *tree, struct node *node, struct place from, struct place to)
{
    struct move move = {node, from, to, to.directory ? tree_get(to) : NULL, false};
    if (from.directory) {
        entries_set(&from.directory->cached, from.name, NULL);
        move.from.name.data = memory_copy(from.name.data, from.name.size);
    }
    if (to.directory) {
        entries_set(&to.directory->cached, to.name, node);
        move.to.name.data = memory_copy(to.name.data, to.name.size);
    }
    if (loser(&move))
        loser(&move)->linked = false;
    *ARRAY_PUSH(tree->moves) = move;
}

struct node *tree_add(struct tree *tree, struct place place, bool is_directory)
{
    struct node *node = create_node(tree, is_directory);
    add_move(tree, node, (struct place){0}, place);
    return node;
}

void tree_remove(struct tree *tree, struct place place)
{
    add_move(tree, tree_get(place), place, (struct place){0});
}

void tree_rename(struct tree *tree, struct place from, struct place to)
{
    add_move(tree, tree_get(from), from, to);
}

void tree_release(struct node *node)
{
    if (node->gone && node->opened == 0)
        content_free(&node->content);
}

int64_t tree_used_pages(const struct tree *tree)
{
    int64_t used = 0;
    ARRAY_EACH (node, tree->nodes)
        if ((*node)->linked || (*node)->opened > 0)
            used += (*node)->content.cached.used;
    return used;
}

static void store_move(const struct move *move)
{
    if (move->from.directory)
        entries_set(&move->from.directory->stored, move->from.name, NULL);
    if (move->to.directory)
        entries_set(&move->to.directory->stored, move->to.name, move->node);
    if (loser(move)) {
        loser(move)->gone = true;
        tree_release(loser(move));
    }
}

/* A rename is one change to two directories, so it brings along what came before it in both. A
 * directory's removal brings along those that emptied it. */
static bool choose(struct move *move, uint64_t tag)
{
    struct node *from = move->from.directory ? move->from.directory : move->to.directory;
    struct node *to = move->to.directory ? move->to.directory : from;
    assert(from != NULL);
    if (from->tag != tag && to->tag != tag)
        return false;
    from->tag = to->tag = tag;
    if (loser(move))
        loser(move)->tag = tag;
    return true;
}

void tree_flush(struct tree *tree, struct node *directory)
{
    if (directory)
        directory->tag = ++tree->last_tag;
    else
        ARRAY_EACH (node, tree->nodes)
            content_flush(&(*node)->content);
    for (int32_t i = tree->moves.count - 1; i >= 0; i--)
        tree->moves.items[i].chosen = !directory || choose(&tree->moves.items[i], tree->last_tag);
    int32_t left = 0;
    ARRAY_EACH (move, tree->moves) {
        if (move->chosen) {
            store_move(move);
            forget_move(move);
        } else {
            tree->moves.items[left++] = *move;
        }
    }
    tree->moves.count = left;
}

/* Whether the disk holds what the move started from. If an earlier move of the same name was
 * dropped it does not, and keeping this one could lose a file in a way that no file system does. */
static bool can_store(const struct move *move)
{
    struct place from = move->from;
    struct place to = move->to;
    return (!from.directory || entries_get(&from.directory->stored, from.name) == move->node) &&
           (!to.directory || entries_get(&to.directory->stored, to.name) == move->replaced) &&
           (!loser(move) || loser(move)->stored.count == 0);
}

static void mount(struct node *node)
{
    if (node->linked)
        return;
    node->linked = true;
    ARRAY_EACH (entry, node->stored) {
        entries_set(&node->cached, slice_text(entry->name), entry->node);
        mount(entry->node);
    }
}

/* The extremes are as likely as any mixture, since they are what happens most. */
static int choose_keep_percent(struct dice *dice, bool drops_all)
{
    static const int percents[] = {0, 30, 60, 90, 100};
    return drops_all ? 0 : percents[dice_below(dice, COUNT_OF(percents))];
}

void tree_lose_power(struct tree *tree, struct dice *dice, bool drops_all)
{
    int keep_percent = choose_keep_percent(dice, drops_all);
    ARRAY_EACH (move, tree->moves) {
        if (dice_below(dice, 100) < keep_percent && can_store(move))
            store_move(move);
        forget_move(move);
    }
    tree->moves.count = 0;
    ARRAY_EACH (node, tree->nodes) {
        (*node)->linked = false;
        entries_free(&(*node)->cached);
    }
    mount(tree->root);
    ARRAY_EACH (node, tree->nodes) {
        if ((*node)->linked)
            content_lose_power(&(*node)->content, dice, choose_keep_percent(dice, drops_all));
        else
            content_free(&(*node)->content);
    }
}
