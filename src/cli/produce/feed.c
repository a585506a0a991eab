#include "cli/produce/feed.h"

#include "base/clock.h"
#include "base/notice.h"

#include <inttypes.h>
#include <stdio.h>

/* Marks the parts of a split record: "1+", "2+", and the last with no plus. */
#define PART_HEADER "mq.part"
#define PART_HEADER_MAX_BYTES 32

/* A refused record is read this far to learn its size. It may never end. */
#define MEASURED_MAX_BYTES GIB

/* A record or a part of one, as the splitter gave it. */
struct piece {
    struct slice text;
    enum splitter_result result;
    struct record record;
    int32_t partition;
};

void feed_plan_free(struct feed_plan *plan)
{
    intake_free(&plan->intake);
    crew_free(&plan->sealers);
}

void feed_start(struct feed *feed, struct feed_plan *plan, const char *name)
{
    size_t max_bytes = intake_line_max_bytes(&plan->intake, producer_record_max_bytes(plan->topic));
    *feed = (struct feed){.plan = plan,
                          .name = name,
                          .splitter = {.delimiter = plan->delimiter,
                                       .first_line = plan->first_line,
                                       .max_bytes = max_bytes}};
    splitter_buffer(&feed->splitter);
}

void feed_free(struct feed *feed)
{
    buffer_free(&feed->splitter.bytes);
    buffer_free(&feed->long_key);
}

static bool blame(const struct feed *feed, const struct piece *piece, struct error *error)
{
    struct slice delimiter = feed->plan->delimiter;
    if (delimiter.size == 0)
        return error_wrap(error, "%s", feed->name);
    return error_wrap(error, "%s, %s %" PRId64, feed->name,
                      slice_is(delimiter, "\n") ? "line" : "record",
                      splitter_line(&feed->splitter, piece->result));
}

/* Hands over the records that wait to be sealed. */
static bool add_waiting(struct feed_plan *plan, struct error *error)
{
    if (plan->sealers.items.count == 0)
        return true;
    crew_run(&plan->sealers, CREW_SEAL, plan->seal, producer_loop(plan->topic));
    bool added = true;
    ARRAY_EACH (item, plan->sealers.items) {
        item->record.value = item->result;
        added = added && producer_add(plan->topic, item->partition, &item->record, error);
    }
    crew_clear(&plan->sealers);
    return added;
}

static bool add_sealed(struct feed_plan *plan, int32_t partition, struct record record,
                       struct error *error)
{
    if (crew_add(&plan->sealers, &record, partition))
        return true;
    if (!add_waiting(plan, error))
        return false;
    seal_record(plan->seal, &record);
    return producer_add(plan->topic, partition, &record, error);
}

static bool add(struct feed *feed, int32_t partition, const struct record *record,
                struct error *error)
{
    struct feed_plan *plan = feed->plan;
    plan->record_count++;
    return plan->seal ? add_sealed(plan, partition, *record, error)
                      : producer_add(plan->topic, partition, record, error);
}

/* How much of a value fits beside the record's key and headers; negative if they do not. */
static int64_t value_room(const struct feed *feed, const struct record *record)
{
    return (int64_t)producer_record_max_bytes(feed->plan->topic) -
           (int64_t)(record->key.size + record->headers.size) -
           (feed->plan->seal ? SEAL_OVERHEAD_BYTES : 0);
}

static bool add_parts(struct feed *feed, const struct piece *piece, struct error *error)
{
    struct record part = piece->record;
    size_t room = (size_t)value_room(feed, &part) - PART_HEADER_MAX_BYTES;
    struct buffer headers = {0};
    bool added = true;
    part.header_count++;
    struct slice rest = piece->record.value;
    if (piece->result == SPLITTER_PART) { /* only the last part may be short */
        splitter_unread(&feed->splitter, rest.size % room);
        rest.size -= rest.size % room;
    }
    while (added && rest.size > 0) {
        part.value = slice_make(rest.data, MIN(rest.size, room));
        rest = slice_after(rest, part.value.size);
        char number[24];
        snprintf(number, sizeof number, "%" PRId64 "%s", ++feed->part_count,
                 rest.size > 0 || piece->result == SPLITTER_PART ? "+" : "");
        headers.size = 0;
        buffer_append(&headers, piece->record.headers);
        builder_encode_header(&headers,
                              (struct record_header){slice_text(PART_HEADER), slice_text(number)});
        part.headers = buffer_slice(&headers);
        added = add(feed, feed->long_partition, &part, error);
    }
    buffer_free(&headers);
    return added;
}

static void begin_parts(struct feed *feed, const struct record *record, int32_t partition)
{
    feed->long_key.size = 0;
    buffer_append(&feed->long_key, record->key);
    feed->long_keyed = record->key.data != NULL;
    feed->long_partition =
        partition == PRODUCER_ANY_PARTITION ? producer_pick(feed->plan->topic, record) : partition;
    feed->part_count = 0;
}

void feed_rejoin(struct feed *feed, int64_t part_count)
{
    begin_parts(feed, &(struct record){.key = feed->plan->intake.key}, feed->plan->partition);
    feed->part_count = part_count;
    feed->long_bytes = 1;
}

static bool begin_long(struct feed *feed, struct piece *piece, struct error *error)
{
    struct record *record = &piece->record;
    enum feed_oversize policy = feed->plan->oversize;
    if (policy == FEED_FAIL || policy == FEED_SKIP)
        return true;
    int64_t room = value_room(feed, record);
    if (room <= PART_HEADER_MAX_BYTES) {
        error_format(error, ERROR_FAILED, "its key and headers leave no room for a value");
        return blame(feed, piece, error);
    }
    if (policy == FEED_TRUNCATE) {
        record->value.size = MIN(record->value.size, (size_t)room);
        return add(feed, piece->partition, record, error);
    }
    begin_parts(feed, record, piece->partition);
    return true;
}

static bool end_long(struct feed *feed, const struct piece *piece, struct error *error)
{
    static const char *const outcomes[] = {[FEED_FAIL] =
                                               "raise max.message.bytes, or choose an --oversize",
                                           [FEED_TRUNCATE] = "it was cut short",
                                           [FEED_SKIP] = "it was skipped"};
    enum feed_oversize policy = feed->plan->oversize;
    int64_t size_bytes = feed->long_bytes;
    feed->long_bytes = 0;
    if (policy == FEED_SPLIT)
        return true;
    error_format(error, ERROR_FAILED,
                 "%s%" PRId64 " bytes are too many, as the topic takes records of %zu; %s",
                 piece->result == SPLITTER_PART ? "over " : "", size_bytes,
                 producer_record_max_bytes(feed->plan->topic), outcomes[policy]);
    blame(feed, piece, error);
    if (policy != FEED_FAIL)
        notice("%s", error->message);
    return policy != FEED_FAIL;
}

static bool take_long(struct feed *feed, struct piece *piece, struct error *error)
{
    enum feed_oversize policy = feed->plan->oversize;
    if (feed->long_bytes == 0 && !begin_long(feed, piece, error))
        return false;
    feed->long_bytes += (int64_t)MAX(piece->text.size, 1);
    if (policy == FEED_SPLIT) {
        piece->record.key = feed->long_keyed ? buffer_slice(&feed->long_key) : SLICE_NULL;
        if (!add_parts(feed, piece, error))
            return false;
    }
    bool endless = policy == FEED_FAIL && feed->long_bytes > MEASURED_MAX_BYTES;
    return (piece->result == SPLITTER_PART && !endless) || end_long(feed, piece, error);
}

static bool parse(struct feed *feed, struct piece *piece, struct error *error)
{
    struct feed_plan *plan = feed->plan;
    struct intake_extras extras;
    if (!intake_parse(&plan->intake, piece->text, &piece->record, &extras, error))
        return false;
    if (extras.timestamp_ms >= 0)
        piece->record.timestamp_ms = extras.timestamp_ms;
    if (extras.partition < 0 || plan->repartition)
        return true;
    piece->partition = extras.partition;
    return piece->partition < producer_partition_count(plan->topic) ||
           error_set(error, ERROR_FAILED,
                     "the topic has no partition %d; add partitions with 'mq-topic alter', or "
                     "choose anew with -p or --partitioner",
                     piece->partition);
}

static bool take(struct feed *feed, struct piece *piece, struct error *error)
{
    const struct feed_plan *plan = feed->plan;
    bool whole = piece->result == SPLITTER_RECORD;
    bool kept_in_part = plan->oversize == FEED_SPLIT || plan->oversize == FEED_TRUNCATE;
    if (plan->inspect && !plan->inspect(plan->owner, piece->text, whole, error))
        return blame(feed, piece, error);
    if (feed->long_bytes > 0 || (!whole && !kept_in_part))
        return take_long(feed, piece, error);
    if (plan->intake.json && slice_trim(piece->text).size == 0)
        return true;
    if (!parse(feed, piece, error))
        return blame(feed, piece, error);
    if (!whole || (int64_t)piece->record.value.size > value_room(feed, &piece->record))
        return take_long(feed, piece, error);
    return add(feed, piece->partition, &piece->record, error);
}

static bool take_next(struct feed *feed, const struct record *like, bool *more, struct error *error)
{
    struct piece piece;
    piece.partition = feed->plan->partition;
    if (feed->long_bytes == 0)
        feed->record_from = splitter_position(&feed->splitter);
    piece.result = splitter_next(&feed->splitter, &piece.text);
    *more = piece.result != SPLITTER_NONE;
    piece.record = *like;
    piece.record.value = piece.text;
    return !*more || take(feed, &piece, error);
}

static bool take_all(struct feed *feed, struct error *error)
{
    struct feed_plan *plan = feed->plan;
    struct record like = {.timestamp_ms = clock_wall_ms(),
                          .key = plan->intake.key,
                          .headers = plan->intake.headers,
                          .header_count = plan->intake.header_count};
    int64_t room = value_room(feed, &like);
    bool plain =
        intake_is_plain(&plan->intake) && room > 0 && plan->inspect == NULL && plan->seal == NULL;
    for (bool more = true; more;) {
        struct slice lines[SPLITTER_MANY];
        size_t count = plain && feed->long_bytes == 0
                           ? splitter_next_many(&feed->splitter, lines, (size_t)room)
                           : 0;
        plan->record_count += (int64_t)count;
        if (count > 0
                ? !producer_add_values(plan->topic, plan->partition, &like, lines, count, error)
                : !take_next(feed, &like, &more, error))
            return false;
    }
    return true;
}

bool feed_drain(struct feed *feed, struct error *error)
{
    /* What came before a record that is refused still goes out. */
    bool taken = take_all(feed, error);
    return add_waiting(feed->plan, error) && taken;
}

bool feed_drain_lines(struct feed *feed, struct error *error)
{
    feed->splitter.lull = true;
    bool drained = feed_drain(feed, error);
    feed->splitter.lull = false;
    return drained;
}
