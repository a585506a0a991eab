#include "base/alarm.h"

static struct alarm *at(const struct alarms *alarms, int32_t place)
{
    return alarms->heap.items[place - 1];
}

static void put(struct alarms *alarms, struct alarm *alarm, int32_t place)
{
    alarms->heap.items[place - 1] = alarm;
    alarm->place = place;
}

/* Fills the hole at `place`, after moving that up or down to where `alarm` belongs. */
static void sift(struct alarms *alarms, struct alarm *alarm, int32_t place)
{
    for (; place > 1 && at(alarms, place / 2)->at_ms > alarm->at_ms; place /= 2)
        put(alarms, at(alarms, place / 2), place);
    for (int32_t child; (child = place * 2) <= alarms->heap.count; place = child) {
        child +=
            child < alarms->heap.count && at(alarms, child + 1)->at_ms < at(alarms, child)->at_ms;
        if (at(alarms, child)->at_ms >= alarm->at_ms)
            break;
        put(alarms, at(alarms, child), place);
    }
    put(alarms, alarm, place);
}

void alarm_set(struct alarms *alarms, struct alarm *alarm, int64_t at_ms,
               void (*ring)(struct alarm *alarm))
{
    alarm->at_ms = at_ms;
    alarm->ring = ring;
    if (alarm->place == 0) {
        *ARRAY_PUSH(alarms->heap) = alarm;
        alarm->place = alarms->heap.count;
    }
    sift(alarms, alarm, alarm->place);
}

void alarm_cancel(struct alarms *alarms, struct alarm *alarm)
{
    if (alarm->place == 0)
        return;
    struct alarm *last = alarms->heap.items[--alarms->heap.count];
    if (last != alarm)
        sift(alarms, last, alarm->place);
    alarm->place = 0;
}

bool alarms_ring_one(struct alarms *alarms, int64_t now_ms)
{
    if (alarms->heap.count == 0 || alarms_next_ms(alarms) > now_ms)
        return false;
    struct alarm *alarm = at(alarms, 1);
    alarm_cancel(alarms, alarm);
    alarm->ring(alarm);
    return true;
}
