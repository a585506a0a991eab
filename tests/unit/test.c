#include "unit/test.h"

#include "base/memory.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define TESTS_MAX 256

struct test {
    void (*plain)(void);
    void (*seeded)(uint64_t seed);
    int seeds;
};

static struct test tests[TESTS_MAX];
static struct CMUnitTest entries[TESTS_MAX];
static size_t test_count;
static int64_t running_seed; /* 0 outside a seeded test */

static int64_t setting(const char *name, int64_t otherwise)
{
    int64_t value;
    return slice_to_int64(slice_text(getenv(name)), &value) ? value : otherwise;
}

static void run(void **state)
{
    const struct test *test = *state;
    if (test->plain) {
        test->plain();
        return;
    }
    int64_t last = setting("SEED", setting("SEEDS", test->seeds));
    for (running_seed = setting("SEED", 1); running_seed <= last; running_seed++)
        test->seeded((uint64_t)running_seed);
    running_seed = 0;
}

/* cmocka comes here after a failed check, a failed assertion and a crash alike. */
static int name_the_seed(void **state)
{
    (void)state;
    if (running_seed != 0)
        fprintf(stderr, "# SEED=%" PRId64 " replays this failure\n", running_seed);
    running_seed = 0;
    return 0;
}

/* The sanitizers call this before they report and exit. */
void __asan_on_error(void); /* NOLINT(bugprone-reserved-identifier) */
void __asan_on_error(void)  /* NOLINT(bugprone-reserved-identifier) */
{
    name_the_seed(NULL);
}

void test_add(const char *name, void (*plain)(void), void (*seeded)(uint64_t), int seeds)
{
    const char *wanted = getenv("MQ_TEST_NAME");
    if (wanted && !strstr(name, wanted))
        return;
    assert(test_count < TESTS_MAX);
    tests[test_count] = (struct test){plain, seeded, seeds};
    entries[test_count] = (struct CMUnitTest){name, run, NULL, name_the_seed, &tests[test_count]};
    test_count++;
}

void test_fail(const char *file, int line, const char *text, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(message, sizeof message, text, arguments);
    va_end(arguments);
    _assert_true(false, message, file, line);
    abort();
}

void test_compare(const char *file, int line, const char *what, int64_t actual, int64_t expected)
{
    if (actual != expected)
        test_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
}

void test_compare_bytes(const char *file, int line, const char *what, struct slice actual,
                        struct slice expected)
{
    if (slice_equal(actual, expected))
        return;
    size_t same = 0;
    while (same < MIN(actual.size, expected.size) && actual.data[same] == expected.data[same])
        same++;
    test_fail(file, line, "%s has %zu bytes where %zu are expected, and differs from byte %zu",
              what, actual.size, expected.size, same);
}

/* A failed assert() fails its test, with the seed named, instead of ending the program. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
void __assert_fail(const char *assertion, const char *file, unsigned line, const char *function)
{
    test_fail(file, (int)line, "%s asserts %s", function, assertion);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    return _cmocka_run_group_tests(program_invocation_short_name, entries, test_count, NULL,
                                   NULL) != 0;
}
