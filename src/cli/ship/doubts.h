/* Signs of generations that were never seen and will not be shipped. No trail speaks of those, so
 * there is no proof either way, and the user is told. */
#pragma once

#include "cli/ship/survey.h"

/* After match_survey(): sets each sighting's `doubt`. `surveyed_ms` is the last survey's time. */
void doubts_raise(struct survey *survey, const struct tracks *tracks, int64_t surveyed_ms);
