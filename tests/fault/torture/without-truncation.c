/* Breaks the broker, for the checker to catch: a leader never finds that a follower's log has gone
 * another way, so a deposed leader keeps what it alone had written. */
#include "replica/divergence.h"

__typeof__(divergence_find) fake_find __asm__("__wrap_divergence_find");

bool fake_find(const struct epochs *epochs, int64_t end_offset, int32_t last_epoch,
               int64_t fetch_offset, struct epoch_start *answer)
{
    (void)epochs;
    (void)end_offset;
    (void)last_epoch;
    (void)fetch_offset;
    (void)answer;
    return false;
}
