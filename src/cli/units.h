/* Durations and sizes as users write them. Failures are ERROR_USAGE. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* 500ms 30s 5m 2h 7d 4w, with a fraction (1.5h) or several in a row (1h30m). Only 0 needs no unit.
 */
bool units_parse_duration(const char *text, int64_t *duration_ms, struct error *error);

/* 512 64K 10M 1.5G 2T, in powers of 1024. "KB" and "KiB" mean the same. */
bool units_parse_size(const char *text, int64_t *size_bytes, struct error *error);

/* For people to take in at a glance. None of the amounts may be negative. */
struct units_text {
    char text[16];
};

/* In at most five characters: 512B 1.5K 97.0M, in powers of 1024; and 512 1.5k 97.0M, of 1000. */
struct units_text units_format_size(int64_t size_bytes);
struct units_text units_format_count(int64_t count);

/* In two units at most: 45s 3m05s 2h10m 4d03h. */
struct units_text units_format_duration(int64_t duration_ms);
