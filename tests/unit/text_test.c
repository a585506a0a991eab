/* Escaping, error messages and ids. */
#include "base/memory.h"
#include "base/text.h"
#include "base/uuid.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <errno.h>

TEST(control_bytes_and_broken_utf8_are_escaped_and_the_rest_is_not)
{
    static const char *const cases[][2] = {
        {"tab\tand é € 😀", "tab\tand é € 😀"},
        {"a\r\nb", "a\\r\\nb"},
        {"\x1b[2J\x7f", "\\x1b[2J\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   /* a control in two bytes */
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past U+10FFFF */
        {"\xe2\x82", "\\xe2\\x82"},                   /* cut short */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        text_escape(&out, slice_text(cases[i][0]));
        CHECK_TEXT(buffer_slice(&out), cases[i][1]);
        buffer_free(&out);
    }
}

SEEDED_TEST(escaped_bytes_need_no_more_escaping, 500)
{
    uint8_t bytes[40];
    dice_fill(&(struct dice){seed}, bytes, sizeof bytes);
    struct buffer once = {0};
    struct buffer twice = {0};
    text_escape(&once, SLICE_OF(bytes));
    text_escape(&twice, buffer_slice(&once));
    CHECK_BYTES(buffer_slice(&twice), buffer_slice(&once));
    for (size_t i = 0; i < once.size; i++)
        CHECK(once.data[i] >= ' ' || once.data[i] == '\t');
    buffer_free(&once);
    buffer_free(&twice);
}

TEST(an_error_gathers_context_and_keeps_its_cause)
{
    struct error error;
    errno = ENOSPC;
    CHECK(!error_system(&error, "cannot write %s", "f"));
    error.kind = ERROR_RETRY;
    CHECK(!error_wrap(&error, "topic %s", "t"));
    CHECK_TEXT(slice_text(error.message), "topic t: cannot write f: No space left on device");
    CHECK(error.kind == ERROR_RETRY && error_is_disk_full(&error));
    error_set(&error, ERROR_DATA, "other");
    CHECK(!error_is_disk_full(&error));
}

TEST(an_overlong_error_is_cut_and_still_says_why)
{
    struct error error;
    errno = ENOENT;
    error_system(&error, "cannot open %2000s", "f");
    CHECK_CONTAINS(error.message, "No such file or directory");
    error_set(&error, ERROR_FAILED, "%2000s", "cause");
    error_wrap(&error, "context");
    CHECK(strncmp(error.message, "context: ", 9) == 0);
    CHECK(strlen(error.message) < sizeof error.message);
}

TEST(ids_print_as_kafka_prints_them_and_never_as_an_option)
{
    CHECK_TEXT(slice_text(uuid_format((struct uuid){.bytes[15] = 1}).text),
               "AAAAAAAAAAAAAAAAAAAAAQ");
    for (int i = 0; i < 1000; i++) {
        struct uuid id = uuid_random();
        CHECK(!uuid_is_none(id) && !uuid_equal(id, uuid_random()));
        CHECK(uuid_format(id).text[0] != '-');
    }
}
