/* How leader and follower find the last offset that they agree on, by leader
 * epochs alone. A high watermark is never used for this: a follower's lags, and
 * cutting back to it would lose committed records. */
#pragma once

#include "log/epochs.h"

/* The leader's half. True if the follower's log, which ends at `fetch_offset` in
 * `last_epoch`, is no prefix of ours; `answer` then says where to look next. */
bool divergence_find(const struct epochs *epochs, int64_t end_offset, int32_t last_epoch,
                     int64_t fetch_offset, struct epoch_start *answer);

/* The follower's half: where to cut. It asks again afterwards, until the two agree. */
int64_t divergence_cut_offset(const struct epochs *epochs, int64_t end_offset,
                              struct epoch_start answer);
