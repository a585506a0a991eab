/* Durations and sizes as users write them. Failures are ERROR_USAGE. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* 500ms 30s 5m 2h 7d 4w, with a fraction (1.5h) or several in a row (1h30m). Only 0 needs no unit.
 */
bool units_parse_duration(const char *text, int64_t *duration_ms, struct error *error);

/* 512 64K 10M 1.5G 2T, in powers of 1024. "KB" and "KiB" mean the same. */
bool units_parse_size(const char *text, int64_t *size_bytes, struct error *error);
