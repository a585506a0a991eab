/* cmocka, and what the C tests share.
 *
 *     TEST(an_empty_table_holds_nothing)
 *     {
 *         assert_null(table_get(&(struct table){0}, slice_text("key")));
 *     }
 *
 * A file of such tests is a whole program: main() comes from test.c. */
#pragma once

#include "base/buffer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        test_add(#name, name, NULL, 1);                                                            \
    }                                                                                              \
    static void name(void)

/* A test that runs once for each of `count` seeds, and names the one that fails. In the
 * environment, SEED=N runs that one alone, and SEEDS=N runs N of them. */
#define SEEDED_TEST(name, count)                                                                   \
    static void name(uint64_t seed);                                                               \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        test_add(#name, NULL, name, count);                                                        \
    }                                                                                              \
    static void name(uint64_t seed)

void test_add(const char *name, void (*plain)(void), void (*seeded)(uint64_t), int seeds);

/* Unlike cmocka's assertions, these tell static analysis that a failure does not return. */
#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))

/* For a call that fills in the variable `error` when it fails. */
#define CHECK_OK(call) ((call) ? (void)0 : FAIL("%s: %s", #call, error.message))

#define CHECK_EQUAL(a, b) test_compare(__FILE__, __LINE__, #a, (int64_t)(a), (int64_t)(b))
#define CHECK_BYTES(a, b) test_compare_bytes(__FILE__, __LINE__, #a, a, b)
#define CHECK_TEXT(slice, text) CHECK_BYTES(slice, slice_text(text))
#define CHECK_CONTAINS(text, part)                                                                 \
    (strstr(text, part) ? (void)0 : FAIL("\"%s\" lacks \"%s\"", text, part))

PRINTF_LIKE(3, 4) _Noreturn void test_fail(const char *file, int line, const char *text, ...);
void test_compare(const char *file, int line, const char *what, int64_t actual, int64_t expected);
void test_compare_bytes(const char *file, int line, const char *what, struct slice actual,
                        struct slice expected);
