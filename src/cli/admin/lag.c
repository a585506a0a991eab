#include "cli/admin/lag.h"

#include "base/clock.h"
#include "client/assignor.h"
#include "client/consumer.h"
#include "client/lookup.h"
#include "client/reader.h"

#include <stdlib.h>

/* A sample's row is found by a search among so many. */
#define SAMPLED_AT_ONCE 250

/* A sum of lags from which one can be taken out again, even one that is not known. */
struct tally {
    uint64_t known;
    int32_t unknown_count;
};

struct topic_bounds {
    const char *name;
    int32_t count;
    const int64_t *starts;
    const int64_t *ends;
    struct tally unread; /* by a group that has no position */
};

/* The bounds of every topic in the catalog. */
struct bounds {
    struct table topics;
    struct arena arena;
};

/* What one group has to do with. */
struct interest {
    struct bookmarks assigned;
    ARRAY(const char *) topics; /* the catalog's names, in order */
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

static void note_topics(struct client *client, const struct bookmarks *bookmarks,
                        struct interest *interest)
{
    ARRAY_EACH (each, bookmarks->list)
        if (interest->topics.count == 0 || strcmp(ARRAY_LAST(interest->topics), each->topic) != 0)
            *ARRAY_PUSH(interest->topics) = catalog_add(client, slice_text(each->topic))->name;
}

static struct interest find_interest(struct client *client, struct group_view *view)
{
    struct interest interest = {0};
    list_assigned(view, &interest.assigned);
    note_topics(client, &view->bookmarks, &interest);
    note_topics(client, &interest.assigned, &interest);
    const char **names = interest.topics.items;
    if (interest.topics.count > 1)
        qsort(names, (size_t)interest.topics.count, sizeof *names, compare_names);
    int32_t kept = 0;
    ARRAY_EACH (name, interest.topics)
        if (kept == 0 || names[kept - 1] != *name)
            names[kept++] = *name;
    interest.topics.count = kept;
    return interest;
}

static void free_interest(struct interest *interest)
{
    bookmarks_free(&interest->assigned);
    ARRAY_FREE(interest->topics);
}

static struct lag_row make_row(const struct topic_bounds *topic, int32_t index, int64_t committed)
{
    return (struct lag_row){.topic = topic->name,
                            .partition = index,
                            .committed = committed,
                            .start = topic->starts[index],
                            .end = topic->ends[index],
                            .age_ms = -1};
}

/* `times` is 1 to put the row in, and -1 to take it out. */
static void count_row(struct tally *tally, struct lag_row row, int times)
{
    if (lag_of(&row) < 0)
        tally->unknown_count += times;
    else
        tally->known += (uint64_t)(times * lag_of(&row));
}

static bool find_bounds(struct client *client, struct bounds *bounds, struct error *error)
{
    if (!catalog_load(client, CATALOG_NAMED, error))
        return false;
    struct spans spans = {0};
    TABLE_EACH (topic, &client->catalog.topics, struct catalog_topic)
        for (int32_t i = 0; i < topic->partitions.count; i++)
            *ARRAY_PUSH(spans.list) = (struct span){.topic = topic->name, .partition = i};
    int64_t *starts = arena_allocate(&bounds->arena, 2 * (size_t)spans.list.count, sizeof *starts);
    int64_t *ends = starts + spans.list.count;
    bool found = lookup_offsets_at_hand(client, &spans, KAFKA_TIME_EARLIEST, starts, error) &&
                 lookup_offsets_at_hand(client, &spans, KAFKA_TIME_LATEST, ends, error);
    struct topic_bounds *topic = NULL;
    for (int32_t i = 0; found && i < spans.list.count; i++) {
        const char *name = spans.list.items[i].topic;
        if (topic == NULL || topic->name != name) {
            topic = ARENA_NEW(&bounds->arena, struct topic_bounds);
            *topic = (struct topic_bounds){.name = name, .starts = starts + i, .ends = ends + i};
            table_put(&bounds->topics, slice_text(name), topic);
        }
        count_row(&topic->unread, make_row(topic, topic->count++, -1), 1);
    }
    ARRAY_FREE(spans.list);
    return found;
}

static void free_bounds(struct bounds *bounds)
{
    table_free(&bounds->topics);
    arena_free(&bounds->arena);
}

static void add_rows(const struct topic_bounds *topic, const struct bookmarks *positions,
                     const struct bookmarks *assigned, struct lag_table *table)
{
    for (int32_t i = 0; topic && i < topic->count; i++) {
        const struct bookmark *position = bookmarks_find(positions, topic->name, i);
        const struct bookmark *holder = bookmarks_find(assigned, topic->name, i);
        *ARRAY_PUSH(table->rows) = make_row(topic, i, position ? position->offset : -1);
        ARRAY_LAST(table->rows).member = holder ? holder->note : SLICE_NULL;
    }
}

bool lag_measure(struct client *client, struct group_view *view, struct lag_table *table,
                 struct error *error)
{
    struct interest interest = find_interest(client, view);
    struct bounds bounds = {0};
    bool found = find_bounds(client, &bounds, error);
    ARRAY_EACH (name, interest.topics)
        add_rows(table_get(&bounds.topics, slice_text(*name)), &view->bookmarks, &interest.assigned,
                 table);
    free_bounds(&bounds);
    free_interest(&interest);
    return found;
}

/* It goes by the positions, since many groups may each read a little of one wide topic. */
static void add_sums(const struct group_view *view, const struct interest *interest,
                     const struct bounds *bounds, struct lag_sums *sums)
{
    int32_t next = 0;
    const struct bookmark *positions = view->bookmarks.list.items;
    ARRAY_EACH (name, interest->topics) {
        struct slice key = slice_text(*name);
        const struct topic_bounds *topic = table_get(&bounds->topics, key);
        struct tally tally = topic ? topic->unread : (struct tally){0};
        for (; next < view->bookmarks.list.count && slice_is(key, positions[next].topic); next++) {
            int32_t index = positions[next].partition;
            if (topic == NULL || index < 0 || index >= topic->count)
                continue;
            count_row(&tally, make_row(topic, index, -1), -1);
            count_row(&tally, make_row(topic, index, positions[next].offset), 1);
        }
        if (topic)
            *ARRAY_PUSH(sums->list) = (struct lag_sum){
                view, *name, tally.unknown_count > 0 ? -1 : (int64_t)MIN(tally.known, INT64_MAX)};
    }
}

bool lag_sum_up(struct client *client, struct group_views *views, struct lag_sums *sums,
                struct error *error)
{
    struct interest *interests = memory_zeroed((size_t)views->list.count, sizeof *interests);
    for (int32_t i = 0; i < views->list.count; i++)
        interests[i] = find_interest(client, &views->list.items[i]);
    struct bounds bounds = {0};
    bool found = find_bounds(client, &bounds, error);
    for (int32_t i = 0; i < views->list.count; i++) {
        add_sums(&views->list.items[i], &interests[i], &bounds, sums);
        free_interest(&interests[i]);
    }
    free_bounds(&bounds);
    memory_free(interests);
    return found;
}

int64_t lag_of(const struct lag_row *row)
{
    int64_t from = row->committed >= 0 ? row->committed : row->start;
    return row->end < 0 || from < 0 ? -1 : MAX(row->end - from, 0);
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
