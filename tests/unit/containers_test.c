/* Arrays, lists and arenas. */
#include "base/arena.h"
#include "base/array.h"
#include "base/list.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <stdalign.h>

struct item {
    struct list_link link;
    int64_t key;
};

SEEDED_TEST(an_array_stays_sorted_through_ranked_inserts_and_removals, 50)
{
    struct dice dice = {seed};
    ARRAY(struct item) array = {0};
    int64_t sum = 0;
    for (int step = 0; step < 200; step++) {
        int64_t key = dice_between(&dice, -30, 30);
        int32_t rank = ARRAY_RANK(array, key, key);
        int32_t at_most = 0;
        ARRAY_EACH (item, array)
            at_most += item->key <= key;
        CHECK_EQUAL(rank, at_most);
        if (rank >= 2 && dice_one_in(&dice, 4)) {
            sum -= array.items[rank - 2].key + array.items[rank - 1].key;
            ARRAY_REMOVE(array, rank - 2, 2);
        } else {
            ARRAY_INSERT(array, rank)->key += key;
            sum += key;
        }
    }
    ARRAY(struct item) copy = {0};
    ARRAY_ASSIGN(copy, array);
    ARRAY_FREE(array);
    ARRAY_EACH (item, copy)
        sum -= item->key;
    CHECK_EQUAL(sum, 0);
    ARRAY_FREE(copy);
}

TEST(a_list_keeps_its_order_while_items_leave_during_a_walk)
{
    struct item items[7] = {0};
    struct list list = {0};
    for (int i = 0; i < 7; i++) {
        items[i].key = i;
        list_append(&list, &items[i].link);
    }
    LIST_EACH (item, &list, struct item, link)
        if (item->key % 3 == 0)
            list_remove(&item->link);
    list_remove(&items[0].link);
    list_append(&list, &items[0].link);
    CHECK_EQUAL(list.count, 5);
    int64_t digits = 0;
    for (struct item *item; (item = LIST_SHIFT(&list, struct item, link));)
        digits = digits * 10 + item->key;
    CHECK_EQUAL(digits, 12450);
    CHECK(list.first == NULL && list.last == NULL && list.count == 0);
}

SEEDED_TEST(an_arena_gives_zeroed_aligned_blocks_that_do_not_overlap, 20)
{
    struct dice dice = {seed};
    struct arena arena = {0};
    struct slice blocks[50];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        size_t size = (size_t)dice_skewed(&dice, 300 * KIB);
        uint8_t *block = arena_allocate(&arena, size, 1);
        CHECK((uintptr_t)block % alignof(max_align_t) == 0);
        CHECK(size == 0 || (block[0] == 0 && memcmp(block, block + 1, size - 1) == 0));
        blocks[i] = slice_make(memset(block, (int)i + 1, size), size);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        CHECK(blocks[i].size == 0 ||
              (blocks[i].data[0] == i + 1 && blocks[i].data[blocks[i].size - 1] == i + 1));
    arena_free(&arena);
}

TEST(arena_copies_end_in_nul_and_keep_null_apart_from_empty)
{
    struct arena arena = {0};
    CHECK(arena_copy(&arena, SLICE_NULL).data == NULL);
    CHECK(arena_copy(&arena, slice_text("")).data != NULL);
    CHECK_TEXT(slice_text((const char *)arena_copy(&arena, slice_make("abc", 2)).data), "ab");
    CHECK_TEXT(arena_printf(&arena, "%s-%d", "a", 1), "a-1");
    arena_free(&arena);
}
