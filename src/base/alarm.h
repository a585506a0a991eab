/* Many deadlines, the soonest first, for a state machine that is told the time.
 * Zeroed, a set is empty and an alarm is off. */
#pragma once

#include "base/array.h"

#define ALARM_NEVER INT64_MAX

struct alarm {
    int64_t at_ms;
    void (*ring)(struct alarm *alarm);
    int32_t place; /* in the heap, from 1 */
};

struct alarms {
    ARRAY(struct alarm *) heap;
};

/* Setting one that is on moves it. */
void alarm_set(struct alarms *alarms, struct alarm *alarm, int64_t at_ms,
               void (*ring)(struct alarm *alarm));
void alarm_cancel(struct alarms *alarms, struct alarm *alarm);

/* Turns the soonest off and rings it; false if none is due. */
bool alarms_ring_one(struct alarms *alarms, int64_t now_ms);

static inline int64_t alarms_next_ms(const struct alarms *alarms)
{
    return alarms->heap.count > 0 ? alarms->heap.items[0]->at_ms : ALARM_NEVER;
}
