#include "log/epochs.h"

void epochs_begin(struct epochs *epochs, int32_t epoch, int64_t offset)
{
    if (epochs->starts.count > 0 && ARRAY_LAST(epochs->starts).epoch == epoch &&
        ARRAY_LAST(epochs->starts).offset <= offset)
        return;
    /* An epoch in which nothing was written gives way. */
    epochs_truncate(epochs, offset);
    if (epochs->starts.count == 0 || ARRAY_LAST(epochs->starts).epoch != epoch)
        *ARRAY_PUSH(epochs->starts) = (struct epoch_start){epoch, offset};
}

int32_t epochs_at(const struct epochs *epochs, int64_t offset)
{
    int32_t rank = ARRAY_RANK(epochs->starts, offset, offset);
    return rank > 0 ? epochs->starts.items[rank - 1].epoch : -1;
}

struct epoch_start epochs_end_of(const struct epochs *epochs, int32_t epoch, int64_t log_end)
{
    struct epoch_start end = {epoch, log_end};
    for (int32_t i = epochs->starts.count - 1; i >= 0; i--) {
        const struct epoch_start *start = &epochs->starts.items[i];
        if (start->epoch <= epoch)
            return (struct epoch_start){start->epoch, end.offset};
        end.offset = start->offset;
    }
    return end;
}

void epochs_trim(struct epochs *epochs, int64_t start_offset)
{
    /* The last deleted record's epoch stays: a follower that stands there names it. */
    int32_t rank = ARRAY_RANK(epochs->starts, offset, start_offset - 1);
    ARRAY_REMOVE(epochs->starts, 0, MAX(rank - 1, 0));
}

void epochs_truncate(struct epochs *epochs, int64_t end_offset)
{
    epochs->starts.count = ARRAY_RANK(epochs->starts, offset, end_offset - 1);
}
