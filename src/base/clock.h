/* The two clocks. Tests that control time link their own. */
#pragma once

#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* Never jumps: for timeouts. */
int64_t clock_steady_ms(void);

/* The same clock, for measuring what is quick. */
int64_t clock_steady_us(void);

/* Since 1970: for timestamps and what is stored. */
int64_t clock_wall_ms(void);
