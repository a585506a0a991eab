/* A mirror's copy of the groups' positions. Until a topic is promoted, the source's hold. */
#include "cli/mirror/mirror_state.h"
#include "client/groups.h"

/* Adds the positions in mirrored topics that differ from `ours`. */
static void find_news(const struct mirror *mirror, const struct bookmarks *theirs,
                      const struct bookmarks *ours, struct bookmarks *news)
{
    ARRAY_EACH (each, theirs->list) {
        const struct mirror_topic *topic = table_get(&mirror->topics, slice_text(each->topic));
        if (topic == NULL || each->partition < 0 || each->partition >= topic->lane_count ||
            topic->lanes[each->partition].away)
            continue;
        /* One that is behind repeats records. One that is ahead would pass over some. */
        int64_t offset = MIN(each->offset, topic->lanes[each->partition].sent_offset);
        const struct bookmark *known = bookmarks_find(ours, each->topic, each->partition);
        if (known == NULL || known->offset != offset || !slice_equal(known->note, each->note))
            bookmarks_add(news, slice_text(each->topic), each->partition, offset)->note =
                each->note;
    }
}

static bool copy_group(struct mirror *mirror, const struct group_view *theirs,
                       const struct group_view *ours, struct error *error)
{
    struct bookmarks news = {0};
    find_news(mirror, &theirs->bookmarks, ours ? &ours->bookmarks : &(struct bookmarks){0}, &news);
    struct coordinator group = {.client = mirror->target,
                                .kind = COORDINATOR_GROUP,
                                .key = (const char *)theirs->described.group_id.data};
    struct bookmarks_committer committer = {.generation = -1};
    bool copied = bookmarks_commit(&group, &committer, &news, error);
    if (!copied && committer.refused) {
        mirror_warn(mirror, "group %s has members on the target, so its positions are left alone",
                    group.key);
        mirror->left_out_count++;
    }
    coordinator_free(&group);
    bookmarks_free(&news);
    return copied || committer.refused || mirror_blame_target(error);
}

bool mirror_copy_groups(struct mirror *mirror, struct error *error)
{
    struct group_views theirs = {0};
    struct group_views ours = {0};
    struct table ours_by_name = {0};
    bool copied = (groups_survey(mirror->source, &theirs, error) || mirror_blame_source(error)) &&
                  (theirs.list.count == 0 || groups_survey(mirror->target, &ours, error) ||
                   mirror_blame_target(error));
    ARRAY_EACH (view, ours.list)
        table_put(&ours_by_name, view->described.group_id, view);
    ARRAY_EACH (view, theirs.list)
        copied = copied && copy_group(mirror, view,
                                      table_get(&ours_by_name, view->described.group_id), error);
    table_free(&ours_by_name);
    group_views_free(&theirs);
    group_views_free(&ours);
    return copied;
}
