#include "replica/divergence.h"

bool divergence_find(const struct epochs *epochs, int64_t end_offset, int32_t last_epoch,
                     int64_t fetch_offset, struct epoch_start *answer)
{
    if (last_epoch < 0)
        return false;
    *answer = epochs_end_of(epochs, last_epoch, end_offset);
    return answer->epoch < last_epoch || answer->offset < fetch_offset;
}

int64_t divergence_cut_offset(const struct epochs *epochs, int64_t end_offset,
                              struct epoch_start answer)
{
    return MIN(answer.offset, epochs_end_of(epochs, answer.epoch, end_offset).offset);
}
