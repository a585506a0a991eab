#include "base/table.h"
#include "unit/dice.h"
#include "unit/test.h"

#define KEYS 200

TEST(an_empty_table_holds_nothing)
{
    struct table table = {0};
    CHECK(table_get(&table, slice_text("key")) == NULL);
    CHECK(table_remove(&table, slice_text("key")) == NULL);
    CHECK(table_next(&table, &(size_t){0}) == NULL);
}

TEST(the_null_key_and_the_empty_key_are_one)
{
    struct table table = {0};
    table_put(&table, SLICE_NULL, &table);
    CHECK(table_get(&table, slice_text("")) == &table);
    table_free(&table);
}

SEEDED_TEST(a_table_agrees_with_a_plain_array, 50)
{
    struct dice dice = {seed};
    struct table table = {0};
    int64_t keys[KEYS];
    bool present[KEYS] = {0};
    for (int step = 0; step < 2000; step++) {
        int64_t key = dice_below(&dice, KEYS);
        int64_t *expected = present[key] ? &keys[key] : NULL;
        CHECK(table_get(&table, SLICE_OF(key)) == expected);
        keys[key] = key;
        present[key] = !dice_one_in(&dice, 3);
        if (present[key])
            table_put(&table, SLICE_OF(keys[key]), &keys[key]);
        else
            CHECK(table_remove(&table, SLICE_OF(key)) == expected);
    }
    size_t walked = 0;
    TABLE_EACH (key, &table, int64_t) {
        CHECK(present[*key]);
        present[*key] = false;
        walked++;
    }
    CHECK_EQUAL(walked, table.count);
    CHECK(memchr(present, true, sizeof present) == NULL);
    table_free(&table);
}
