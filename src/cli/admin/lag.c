#include "cli/admin/lag.h"

#include "base/clock.h"
#include "client/assignor.h"
#include "client/consumer.h"
#include "client/lookup.h"
#include "client/reader.h"

#include <stdlib.h>

/* Each fetch names all the partitions that are still wanted, so they go so many at a time. */
#define SAMPLED_AT_ONCE 250

/* The bounds of every partition in the catalog. */
struct bounds {
    struct bookmarks starts;
    int64_t *ends; /* in the same order */
};

/* The members' partitions, each with its member's name as its note. */
static void list_assigned(struct group_view *view, struct bookmarks *assigned)
{
    if (!slice_is(view->described.protocol_type, ASSIGNOR_PROTOCOL_TYPE))
        return;
    ARRAY_EACH (member, view->described.members) {
        struct consumer_assignment assignment;
        assignor_decode(consumer_assignment_type(), member->assignment, &assignment, &view->arena);
        ARRAY_EACH (topic, assignment.topics)
            ARRAY_EACH (partition, topic->partitions)
                bookmarks_add(assigned, topic->name, *partition, -1)->note =
                    groups_member_name(member);
    }
    bookmarks_sort(assigned);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

struct topic_names {
    ARRAY(const char *) list;
};

static void note_topics(struct client *client, const struct bookmarks *bookmarks,
                        struct topic_names *names)
{
    ARRAY_EACH (each, bookmarks->list)
        if (names->list.count == 0 || strcmp(ARRAY_LAST(names->list), each->topic) != 0)
            *ARRAY_PUSH(names->list) = catalog_add(client, slice_text(each->topic))->name;
}

static bool find_bounds(struct client *client, struct bounds *bounds, struct error *error)
{
    if (!catalog_load(client, CATALOG_NAMED, error))
        return false;
    TABLE_EACH (topic, &client->catalog.topics, struct catalog_topic)
        for (int32_t i = 0; i < topic->partitions.count; i++)
            bookmarks_add(&bounds->starts, slice_text(topic->name), i, -1);
    bookmarks_sort(&bounds->starts);
    struct spans spans = {0};
    ARRAY_EACH (each, bounds->starts.list)
        *ARRAY_PUSH(spans.list) = (struct span){.topic = each->topic, .partition = each->partition};
    bounds->ends = memory_zeroed((size_t)spans.list.count, sizeof *bounds->ends);
    bool found = lookup_offsets_at_hand(client, &spans, KAFKA_TIME_EARLIEST, bounds->ends, error);
    for (int32_t i = 0; i < spans.list.count; i++)
        bounds->starts.list.items[i].offset = bounds->ends[i];
    found = found && lookup_offsets_at_hand(client, &spans, KAFKA_TIME_LATEST, bounds->ends, error);
    ARRAY_FREE(spans.list);
    return found;
}

static void add_topic_rows(const struct catalog_topic *topic, const struct group_view *view,
                           const struct bookmarks *assigned, const struct bounds *bounds,
                           struct lag_table *table)
{
    for (int32_t i = 0; i < topic->partitions.count; i++) {
        const struct bookmark *position = bookmarks_find(&view->bookmarks, topic->name, i);
        const struct bookmark *holder = bookmarks_find(assigned, topic->name, i);
        const struct bookmark *start = bookmarks_find(&bounds->starts, topic->name, i);
        *ARRAY_PUSH(table->rows) =
            (struct lag_row){.topic = topic->name,
                             .partition = i,
                             .committed = position ? position->offset : -1,
                             .start = start ? start->offset : -1,
                             .end = start ? bounds->ends[start - bounds->starts.list.items] : -1,
                             .age_ms = -1,
                             .member = holder ? holder->note : SLICE_NULL};
    }
}

static void add_rows(struct client *client, const struct group_view *view,
                     const struct bookmarks *assigned, const struct bounds *bounds,
                     struct lag_table *table)
{
    struct topic_names names = {0};
    note_topics(client, &view->bookmarks, &names);
    note_topics(client, assigned, &names);
    if (names.list.count > 1)
        qsort(names.list.items, (size_t)names.list.count, sizeof *names.list.items, compare_names);
    ARRAY_EACH (name, names.list)
        if (name == names.list.items || name[-1] != *name)
            add_topic_rows(catalog_get(client, slice_text(*name)), view, assigned, bounds, table);
    ARRAY_FREE(names.list);
}

bool lag_measure(struct client *client, struct group_view *views, int32_t count,
                 struct lag_table *table, int32_t *ends, struct error *error)
{
    struct bookmarks *assigned = memory_zeroed((size_t)count, sizeof *assigned);
    struct topic_names names = {0};
    for (int32_t i = 0; i < count; i++) {
        list_assigned(&views[i], &assigned[i]);
        note_topics(client, &views[i].bookmarks, &names);
        note_topics(client, &assigned[i], &names);
    }
    ARRAY_FREE(names.list);
    struct bounds bounds = {0};
    bool found = find_bounds(client, &bounds, error);
    for (int32_t i = 0; i < count; i++) {
        if (found)
            add_rows(client, &views[i], &assigned[i], &bounds, table);
        ends[i] = table->rows.count;
        bookmarks_free(&assigned[i]);
    }
    bookmarks_free(&bounds.starts);
    memory_free(bounds.ends);
    memory_free(assigned);
    return found;
}

int64_t lag_of(const struct lag_row *row)
{
    int64_t from = row->committed >= 0 ? row->committed : row->start;
    return row->end < 0 || from < 0 ? -1 : MAX(row->end - from, 0);
}

int64_t lag_total(const struct lag_row *rows, int32_t count)
{
    int64_t total = 0;
    for (int32_t i = 0; i < count && total >= 0; i++)
        total = lag_of(&rows[i]) < 0 ? -1 : total + lag_of(&rows[i]);
    return total;
}

static void take_sample(struct lag_row *rows, int32_t count, struct reader *reader)
{
    struct lag_row *row = rows;
    while (row < rows + count - 1 &&
           (row->partition != reader->span.partition || row->topic != reader->span.topic))
        row++;
    for (struct record record; reader_next(reader, &record);)
        if (row->age_ms < 0)
            row->age_ms = MAX(clock_wall_ms() - record.timestamp_ms, 0);
}

/* The first unread offset may be a marker, or compacted away, so each try looks farther. */
static bool sample(struct reader *reader, struct lag_row *rows, int32_t count, struct error *error)
{
    bool wanted = true;
    for (int64_t near = 0, far = 1; wanted; near = far, far *= 8) {
        wanted = false;
        for (struct lag_row *row = rows; row < rows + count; row++) {
            int64_t first = MAX(row->committed, row->start);
            if (row->age_ms >= 0 || lag_of(row) < 0)
                continue;
            if (first + near >= row->end) {
                row->age_ms = 0;
                continue;
            }
            wanted = true;
            reader->source->assign(reader->source, &(struct span){.topic = row->topic,
                                                                  .partition = row->partition,
                                                                  .from = first + near,
                                                                  .to = MIN(first + far, row->end),
                                                                  .from_beginning = true});
        }
        enum source_status status;
        while ((status = reader_next_batch(reader, true, error)) == SOURCE_READY)
            take_sample(rows, count, reader);
        if (status == SOURCE_FAILED)
            return false;
    }
    return true;
}

/* Open transactions are read too, or they would have to be waited for. */
bool lag_measure_ages(struct client *client, struct lag_table *table, struct error *error)
{
    struct source_options options = {.uncommitted = true, .sampling = true};
    struct reader reader = {.source = consumer_open(client, &options)};
    bool sound = true;
    for (int32_t i = 0; sound && i < table->rows.count; i += SAMPLED_AT_ONCE)
        sound = sample(&reader, table->rows.items + i, MIN(table->rows.count - i, SAMPLED_AT_ONCE),
                       error);
    reader_free(&reader);
    reader.source->close(reader.source);
    return sound;
}
