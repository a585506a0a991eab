/* Made-up messages: mostly plausible values, so that they get far, and now and then an odd one.
 * The only topics that they name are t, u and a few numbers. */
#pragma once

#include "unit/dice.h"
#include "wire/wire.h"

struct sample {
    struct dice dice;
    struct arena arena; /* holds all that is made */
    struct uuid topic_id;
    int32_t session_id;
};

#define SAMPLE_PICK(sample, choices) (choices)[dice_below(&(sample)->dice, COUNT_OF(choices))]

void *sample_value(struct sample *sample, const struct wire_type *type);

/* In any codec. Half of them are damaged inside, under a right checksum. */
struct slice sample_batch(struct sample *sample);
