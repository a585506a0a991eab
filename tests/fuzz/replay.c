/* A target as a test, with no need for clang. It runs from the top of the tree. */
#include "fuzz/fuzz.h"

#include "base/file.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#define INPUT_MAX_BYTES MIB

/* From a copy of just its size, so that the sanitizers see a read past the end. */
static void try_input(struct slice input)
{
    void *exact = memory_copy(input.data, input.size);
    fuzz_one(slice_make(exact, input.size));
    memory_free(exact);
}

TEST(the_inputs_that_once_found_a_fault_do_no_harm)
{
    static uint8_t bytes[INPUT_MAX_BYTES];
    const char *name = program_invocation_short_name;
    struct path pattern = path_format("tests/fuzz/found/%.*s/*", (int)strcspn(name, "_"), name);
    glob_t found;
    glob(pattern.text, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        printf("# %s\n", found.gl_pathv[i]);
        FILE *file = fopen(found.gl_pathv[i], "re");
        CHECK(file != NULL);
        size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        try_input(slice_make(bytes, size));
    }
    globfree(&found);
}

SEEDED_TEST(well_formed_inputs_and_slightly_damaged_ones_do_no_harm, 30)
{
    struct buffer input = {0};
    fuzz_make_seed(seed, &input);
    try_input(buffer_slice(&input));
    dice_mutate(&(struct dice){seed}, &input);
    try_input(buffer_slice(&input));
    buffer_free(&input);
}
