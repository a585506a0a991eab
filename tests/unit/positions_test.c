/* The two texts in which positions are kept: what mq-offsets imports, and the notes of --output. */
#include "cli/admin/listed_positions.h"
#include "cli/consume/intent.h"
#include "unit/dice.h"
#include "unit/test.h"

static const char *const forms[] = {
    "a.b\t0\t12\t20\t8\t3\t-\na.b\t1\t-\t5\t5\t0\t-\n",
    "TOPIC  PARTITION  COMMITTED  END\r\na.b            0         12   20\r\na.b  1  -  5\r\n",
    ("{\"topic\":\"a.b\",\"partition\":0,\"committed\":12,\"member\":null}\n"
     "{\"committed\":null,\"partition\":1,\"topic\":\"a.b\"}"),
    "# saved\n\ncommitted, topic, partition\n12, \"a.b\", 0\n,,\n-, a.b, 1\n",
};

SEEDED_TEST(every_form_of_a_list_reads_alike_and_a_spoiled_one_names_its_line, 2000)
{
    struct dice dice = {seed};
    struct buffer text = {0};
    buffer_append(&text, slice_text(forms[seed % COUNT_OF(forms)]));
    bool spoiled = !dice_one_in(&dice, 8);
    if (spoiled)
        dice_mutate(&dice, &text);
    struct bookmarks rows = {0};
    struct error error;
    if (!listed_positions_parse(buffer_slice(&text), &rows, &error)) {
        CHECK(spoiled);
        CHECK_CONTAINS(error.message, "line ");
    }
    CHECK(spoiled || rows.list.count == 2);
    ARRAY_EACH (row, rows.list) {
        CHECK(row->partition >= 0 && row->offset >= -1);
        CHECK(spoiled ||
              (strcmp(row->topic, "a.b") == 0 && row->offset == (row->partition ? -1 : 12)));
    }
    bookmarks_free(&rows);
    buffer_free(&text);
}

SEEDED_TEST(an_intent_reads_back_as_it_was_written, 200)
{
    struct dice dice = {seed};
    struct intent written = {.target = {dice_roll(&dice), dice_skewed(&dice, INT64_MAX / 2),
                                        dice_skewed(&dice, GIB * GIB), dice_roll(&dice)},
                             .to = dice_skewed(&dice, INT64_MAX / 2),
                             .start = dice_between(&dice, -GIB, GIB),
                             .size = dice_skewed(&dice, GIB),
                             .sum = dice_roll(&dice)};
    struct arena arena = {0};
    struct slice note = intent_format(&written, "web 1", &arena);
    struct intent read = {0};
    CHECK(intent_parse(note, &read));
    CHECK_BYTES(SLICE_OF(read), SLICE_OF(written));
    CHECK_TEXT(intent_host(note), "web 1");
    CHECK(!intent_parse(intent_format(NULL, "web1", &arena), &read));
    CHECK(intent_host(slice_text("another client's host=x")).data == NULL);
    arena_free(&arena);
}
