/* Seeded random choices: the same seed always gives the same ones. */
#pragma once

#include "base/buffer.h"

struct dice {
    uint64_t state; /* any value is a good seed */
};

uint64_t dice_roll(struct dice *dice);

/* From 0 to `limit` - 1. */
int64_t dice_below(struct dice *dice, int64_t limit);

/* From `low` to `high`, both included. */
int64_t dice_between(struct dice *dice, int64_t low, int64_t high);

/* From 0 to `high`, with each order of magnitude about as likely as the next. */
int64_t dice_skewed(struct dice *dice, int64_t high);

bool dice_one_in(struct dice *dice, int64_t count);

void dice_fill(struct dice *dice, void *bytes, size_t size);

/* Flips, overwrites, inserts or cuts a few bytes, with a taste for extreme lengths. */
void dice_mutate(struct dice *dice, struct buffer *bytes);
