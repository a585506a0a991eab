#include "unit/dice.h"

#include "base/memory.h"

#include <assert.h>

/* SplitMix64. */
uint64_t dice_roll(struct dice *dice)
{
    uint64_t value = dice->state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

int64_t dice_below(struct dice *dice, int64_t limit)
{
    assert(limit > 0);
    return (int64_t)(dice_roll(dice) % (uint64_t)limit);
}

int64_t dice_between(struct dice *dice, int64_t low, int64_t high)
{
    return low + dice_below(dice, high - low + 1);
}

int64_t dice_skewed(struct dice *dice, int64_t high)
{
    int bits = 64 - __builtin_clzll((uint64_t)high | 1);
    return dice_between(dice, 0, high >> dice_below(dice, bits));
}

bool dice_one_in(struct dice *dice, int64_t count)
{
    return dice_below(dice, count) == 0;
}

void dice_fill(struct dice *dice, void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t value = dice_roll(dice);
        memcpy((uint8_t *)bytes + done, &value, MIN(sizeof value, size - done));
    }
}

static void mutate_once(struct dice *dice, struct buffer *bytes)
{
    static const uint8_t extremes[] = {0x00, 0x01, 0x7f, 0x80, 0xfe, 0xff};
    size_t at = (size_t)dice_below(dice, (int64_t)bytes->size);
    size_t count = (size_t)dice_between(dice, 1, 5);
    count = MIN(count, bytes->size - at);
    switch (dice_below(dice, 5)) {
    case 0:
        bytes->data[at] ^= (uint8_t)(1 << dice_below(dice, 8));
        break;
    case 1:
        memset(bytes->data + at, extremes[dice_below(dice, sizeof extremes)], count);
        break;
    case 2:
        dice_fill(dice, bytes->data + at, count);
        break;
    case 3:
        buffer_extend(bytes, count);
        memmove(bytes->data + at + count, bytes->data + at, bytes->size - at - count);
        break;
    default:
        bytes->size -= count;
        memmove(bytes->data + at, bytes->data + at + count, bytes->size - at);
    }
}

void dice_mutate(struct dice *dice, struct buffer *bytes)
{
    for (int64_t left = dice_between(dice, 1, 3); left > 0 && bytes->size > 0; left--)
        mutate_once(dice, bytes);
}
