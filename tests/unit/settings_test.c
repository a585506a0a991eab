#include "cli/settings.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static bool note(void *owner, struct setting setting, struct error *error)
{
    buffer_printf(owner, "%s/%s=<%s> ", setting.section, setting.key, setting.value);
    return strcmp(setting.key, "bad") != 0 || error_set(error, ERROR_FAILED, "refused");
}

/* Gives the settings, or else the error. */
static bool read_all(struct slice contents, struct buffer *seen)
{
    int fd = memfd_create("settings", 0);
    CHECK_EQUAL(write(fd, contents.data, contents.size), contents.size);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    struct arena arena = {0};
    struct error error;
    bool read = settings_read(path, &arena, note, seen, &error);
    if (!read) {
        seen->size = 0;
        buffer_printf(seen, "%s", error.message + strlen(path));
    }
    arena_free(&arena);
    close(fd);
    return read;
}

static void expect(const char *contents, const char *result)
{
    struct buffer seen = {0};
    read_all(slice_text(contents), &seen);
    CHECK_TEXT(buffer_slice(&seen), result);
    buffer_free(&seen);
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
    const char *result = "/a=<1> s/b=<X y> ";
    expect("a=1\n[s]\nb=X y\n", result);
    expect("a=\u00a01\r[s]\rb\u00a0=X y\r", result);
    expect("\xef\xbb\xbf"
           "A = 1\r\n\r\n[ S ] # first\r\n\tB: X y  ; why",
           result);
    expect("# a=2\n  a = '1'\n  ; b\n  [s]\n    b = \"X y\" # why\n", result);
}

TEST(a_comment_mark_inside_a_value_is_kept)
{
    expect("a = x#y\nb = \"x ; y\"\nc =\nd = h:1=2", "/a=<x#y> /b=<x ; y> /c=<> /d=<h:1=2> ");
}

TEST(a_long_line_is_read_whole_and_counts_as_one)
{
    char *contents = memory_printf("#%05000d\na=%05000d\n", 1, 2);
    char *result = memory_printf("/a=<%05000d> ", 2);
    char *then_bad = memory_printf("%sbad=1\n", contents);
    expect(contents, result);
    expect(then_bad, ", line 3: refused");
    memory_free(contents);
    memory_free(result);
    memory_free(then_bad);
}

TEST(the_first_mistake_is_reported_by_line)
{
    expect("a=1\nb\nbad=1\n", ", line 2: expected KEY = VALUE or [SECTION]");
    expect("\nbad=1\n[s\n", ", line 2: refused");
    expect("[0123456789012345678901234567890123456789012345678]",
           ", line 1: a section's name may have 48 bytes at most");
}

TEST(utf16_is_named_as_the_cause)
{
    struct buffer seen = {0};
    CHECK(!read_all(slice_make("\xff\xfe"
                               "a\0=\0",
                               6),
                    &seen));
    CHECK_CONTAINS(buffer_text(&seen), "UTF-16");
    buffer_free(&seen);
}

SEEDED_TEST(a_mangled_file_is_read_or_refused_with_a_reason, 500)
{
    struct dice dice = {seed};
    struct buffer contents = {0};
    struct buffer seen = {0};
    buffer_printf(&contents, "a = 'x' ; y\n[s]\r\n b:\"\"\n=\n");
    dice_mutate(&dice, &contents);
    CHECK(read_all(buffer_slice(&contents), &seen) || seen.size > 0);
    buffer_free(&contents);
    buffer_free(&seen);
}
