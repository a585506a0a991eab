/* Idempotent producers and a consumer at work on one partition. They retry as Kafka's clients do,
 * and enter all that they are told in its history. */
#pragma once

#include "sim/history.h"

struct traffic;

/* `history` must last as long as the world. The clients rest while its topic does not exist. */
struct traffic *traffic_start(struct history *history);

/* Makes no more records. */
void traffic_wind_down(struct traffic *traffic);

/* Whether every record has been acknowledged. */
bool traffic_is_done(const struct traffic *traffic);
