#include "base/alarm.h"
#include "unit/dice.h"
#include "unit/test.h"

static struct alarm *rung;

static void ring(struct alarm *alarm)
{
    rung = alarm;
}

SEEDED_TEST(alarms_ring_soonest_first_however_they_are_moved_and_cancelled, 20)
{
    struct dice dice = {seed};
    struct alarms alarms = {0};
    struct alarm all[40] = {0};
    bool on[COUNT_OF(all)] = {0};
    for (int step = 0; step < 2000; step++) {
        int64_t which = dice_below(&dice, COUNT_OF(all));
        on[which] = !dice_one_in(&dice, 4);
        if (on[which])
            alarm_set(&alarms, &all[which], dice_below(&dice, 100), ring);
        else
            alarm_cancel(&alarms, &all[which]);

        int64_t soonest_ms = ALARM_NEVER;
        for (size_t i = 0; i < COUNT_OF(all); i++)
            soonest_ms = on[i] ? MIN(soonest_ms, all[i].at_ms) : soonest_ms;
        int64_t now_ms = dice_below(&dice, 15);
        CHECK_EQUAL(alarms_ring_one(&alarms, now_ms), soonest_ms <= now_ms);
        if (soonest_ms <= now_ms) {
            CHECK(on[rung - all] && rung->at_ms == soonest_ms);
            on[rung - all] = false;
        }
    }
    ARRAY_FREE(alarms.heap);
}
