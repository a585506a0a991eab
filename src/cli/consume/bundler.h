/* The sink that gathers each partition's records into bundles of bounded size, for an outlet
 * that deals with a whole bundle at a time. */
#pragma once

#include "cli/consume/share.h"

/* Records of one partition, in order. It covers all that its claim has taken and not done. */
struct bundle {
    struct list_link link;
    struct claim *claim;
    int64_t count;
    struct buffer text;    /* as they are printed */
    struct buffer marks;   /* a listing_mark for each */
    struct buffer records; /* a record for each, if the outlet keeps them */
    struct arena arena;
};

struct outlet {
    int64_t batch_records;
    bool keeps_records;

    /* As in a sink. */
    bool (*prepare)(struct outlet *outlet, const struct bookmarks *bookmarks, struct error *error);
    bool (*begin)(struct outlet *outlet, struct bookmarks *bookmarks, struct error *error);

    /* Hands the bundles on, and commits. It may stop half way if the round must. */
    bool (*deliver)(struct outlet *outlet, struct list *bundles, struct error *error);

    void (*close)(struct outlet *outlet);
};

/* Takes the outlet over. */
NEVER_NULL struct sink *bundler_open(struct share *share, struct outlet *outlet);

/* Appends what the listing prints of the reader's batch, within the part's bounds. */
bool bundle_fill(struct bundle *bundle, struct listing *listing, struct reader *reader,
                 struct listing_part *part, struct error *error);
void bundle_free(struct bundle *bundle);

static inline const struct listing_mark *bundle_mark(const struct bundle *bundle, int64_t index)
{
    return (const struct listing_mark *)(const void *)bundle->marks.data + index;
}

static inline const struct record *bundle_record(const struct bundle *bundle, int64_t index)
{
    return (const struct record *)(const void *)bundle->records.data + index;
}

static inline int64_t bundle_offset(const struct bundle *bundle, int64_t index)
{
    return bundle_mark(bundle, index)->next_offset - 1;
}

/* The text of the records from `first` to before `end`. */
static inline struct slice bundle_text(const struct bundle *bundle, int64_t first, int64_t end)
{
    size_t start = first > 0 ? (size_t)bundle_mark(bundle, first - 1)->end_bytes : 0;
    return slice_make(buffer_slice(&bundle->text).data + start,
                      (size_t)bundle_mark(bundle, end - 1)->end_bytes - start);
}
