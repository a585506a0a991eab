#include "record/seal.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <sodium.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct error error;

/* Its key is 32 bytes of 0x11. */
static struct seal *load(void)
{
    char hex[64];
    char path[32];
    int fd = memfd_create("key", 0);
    CHECK(write(fd, memset(hex, '1', sizeof hex), sizeof hex) == sizeof hex);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct seal *seal;
    CHECK_OK(seal_load(path, &seal, &error));
    close(fd);
    return seal;
}

/* It was made with Python's hashlib and PyNaCl. */
TEST(a_value_that_is_sealed_as_mq_format_says_opens)
{
    static const char hex[] = "01000102030405060708090a0b0c0d0e0f1011121314151617"
                              "27365fc9ca4e0d58473cfbf0b62226a1157caa26b9";
    uint8_t sealed[sizeof hex / 2];
    sodium_hex2bin(sealed, sizeof sealed, hex, sizeof hex - 1, NULL, NULL, NULL);
    struct seal *seal = load();
    struct record record = {.key = slice_text("key"), .value = SLICE_OF(sealed)};
    CHECK_OK(seal_open_record(seal, &record, &error));
    CHECK_TEXT(record.value, "value");
    seal_free(seal);
}

SEEDED_TEST(values_of_several_writers_open_in_any_order_but_not_with_one_bit_changed, 50)
{
    struct dice dice = {seed};
    struct seal *seals[] = {load(), load(), load()};
    for (int round = 0; round < 40; round++) {
        uint8_t text[300];
        dice_fill(&dice, text, sizeof text);
        struct slice plain = slice_make(text, dice_skewed(&dice, sizeof text));
        struct record sealed = {.key = slice_make(text, dice_below(&dice, 3)), .value = plain};
        seal_record(seals[dice_below(&dice, 3)], &sealed);
        struct record record = sealed;
        CHECK_OK(seal_open_record(seals[0], &record, &error));
        CHECK_BYTES(record.value, plain);
        ((uint8_t *)sealed.value.data)[dice_below(&dice, sealed.value.size)] ^=
            (uint8_t)(1 << dice_below(&dice, 8));
        CHECK(!seal_open_record(seals[0], &sealed, &error));
    }
    for (size_t i = 0; i < COUNT_OF(seals); i++)
        seal_free(seals[i]);
}
