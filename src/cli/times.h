/* Times and positions as users write them. Failures are ERROR_USAGE. */
#pragma once

#include "cli/options.h"
#include "client/position.h"

/* ISO 8601 with T or a space, local unless it has a zone; a bare date; now,
 * today, yesterday; @SECONDS; or a duration ago, as -2h. */
bool times_parse(const char *text, int64_t now_ms, int64_t *time_ms, struct error *error);

/* beginning, end, an offset, or a time. */
bool times_parse_position(const char *text, int64_t now_ms, struct position *position,
                          struct error *error);

#define OPTION_TIME(...) OPTION_FIELD(option_parse_time, int64_t, __VA_ARGS__)
#define OPTION_POSITION(...) OPTION_FIELD(option_parse_position, struct position, __VA_ARGS__)

option_parser option_parse_time, option_parse_position;
