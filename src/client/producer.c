#include "client/producer.h"

#include "base/clock.h"
#include "client/admin.h"
#include "client/delivery.h"

/* All batches together, and those of them still being filled. One larger batch may go alone.
 * With less, three leaders cannot each have their requests under way and the next ones ready. */
#define HELD_MAX_BYTES (28 * MIB)
#define OPEN_MAX_BYTES (10 * MIB)

/* A large record also lies in the input's buffer, and the codec's or the cipher's. So after
 * the first, all batches together get less. */
#define LARGE_BYTES (2 * MIB)
#define HELD_MAX_WITH_LARGE_BYTES (14 * MIB)

/* A partition's closed batches: enough to keep the wire and the compressors
 * busy, and few enough for their memory to stay in the cache. */
#define QUEUED_MAX (DELIVERY_IN_FLIGHT_MAX + 3)

/* While records keep coming, a batch that few of them go to still leaves after this. */
#define BUSY_LINGER_MS 100

#define FIRST_CAPACITY_BYTES KIB
#define CACHE_LINE_BYTES 64

/* Kafka's default, for a cluster that keeps its settings from us. */
#define ASSUMED_LIMIT_BYTES 1048588

/* New partitions come into use within this. */
#define CATALOG_AGE_MS (10 * SECOND_MS)

struct producer_partition {
    struct builder open;
    size_t limit_bytes; /* what `open` can reach as it is; 0 if there is no open batch */
    size_t expected_bytes;
    int64_t opened_ms;
    struct list_link link;
    struct delivery_queue queue;
};

struct producer_topic {
    struct producer *producer;
    struct catalog_topic *known;
    size_t batch_bytes;
    size_t batch_max_bytes;
    struct partitioner partitioner;
    ARRAY(struct producer_partition *) partitions;
};

struct producer {
    struct client *client;
    struct producer_options options;
    struct delivery delivery;
    ARRAY(struct producer_topic *) topics;
    struct list open; /* partitions with an open batch, oldest first */
    size_t open_bytes;
    size_t held_max_bytes;
    bool failed;
    struct error failure;
};

struct producer *producer_create(struct client *client, const struct producer_options *options)
{
    struct producer *producer = MEMORY_NEW(struct producer);
    producer->client = client;
    producer->options = *options;
    producer->held_max_bytes = HELD_MAX_BYTES;
    producer->delivery =
        (struct delivery){.client = client, .acks = options->acks, .codec = options->codec};
    return producer;
}

void producer_destroy(struct producer *producer)
{
    delivery_free(&producer->delivery);
    ARRAY_EACH (topic, producer->topics) {
        ARRAY_EACH (partition, (*topic)->partitions) {
            builder_free(&(*partition)->open);
            memory_free(*partition);
        }
        ARRAY_FREE((*topic)->partitions);
        memory_free(*topic);
    }
    ARRAY_FREE(producer->topics);
    memory_free(producer);
}

struct delivery *producer_delivery(struct producer *producer)
{
    return &producer->delivery;
}

void producer_discard(struct producer *producer)
{
    delivery_free(&producer->delivery);
    LIST_EACH (partition, &producer->open, struct producer_partition, link) {
        builder_free(&partition->open);
        partition->limit_bytes = 0;
        list_remove(&partition->link);
    }
    producer->open_bytes = 0;
    producer->failed = false;
}

static void adopt_partitions(struct producer_topic *topic)
{
    for (int32_t i = topic->partitions.count; i < topic->known->partitions.count; i++) {
        struct producer_partition *partition = MEMORY_NEW(struct producer_partition);
        partition->queue.route.key = (struct route_key){topic->known, i};
        *ARRAY_PUSH(topic->partitions) = partition;
    }
    topic->partitioner.count = topic->partitions.count;
}

static bool read_limit(struct client *client, const char *name, int64_t *limit_bytes,
                       struct error *error)
{
    struct slice value;
    bool answered = admin_read_setting(client, name, "max.message.bytes", &value, error);
    if (!slice_to_int64(value, limit_bytes))
        *limit_bytes = ASSUMED_LIMIT_BYTES;
    *limit_bytes =
        MIN(MAX(*limit_bytes, BATCH_HEADER_BYTES + BUILDER_RECORD_OVERHEAD_BYTES), BATCH_MAX_BYTES);
    slice_free(value);
    return answered || error->kind != ERROR_RETRY;
}

struct producer_topic *producer_open(struct producer *producer, const char *name,
                                     struct error *error)
{
    struct catalog_topic *known = catalog_find(producer->client, name, true, error);
    int64_t limit_bytes;
    if (known == NULL || !read_limit(producer->client, name, &limit_bytes, error))
        return NULL;
    if (producer->topics.count == 0 && !delivery_start(&producer->delivery, error))
        return NULL;
    struct producer_topic *topic = MEMORY_NEW(struct producer_topic);
    topic->producer = producer;
    topic->known = known;
    topic->batch_max_bytes = (size_t)limit_bytes;
    topic->batch_bytes = (size_t)MIN(producer->options.batch_bytes, limit_bytes);
    partitioner_start(&topic->partitioner, producer->options.partitioner, known,
                      (int64_t)topic->batch_bytes);
    adopt_partitions(topic);
    *ARRAY_PUSH(producer->topics) = topic;
    return topic;
}

struct loop *producer_loop(const struct producer_topic *topic)
{
    return topic->producer->client->loop;
}

int32_t producer_partition_count(const struct producer_topic *topic)
{
    return topic->partitions.count;
}

size_t producer_record_max_bytes(const struct producer_topic *topic)
{
    return topic->batch_max_bytes - BATCH_HEADER_BYTES - BUILDER_RECORD_OVERHEAD_BYTES;
}

int64_t producer_acknowledged(const struct producer *producer)
{
    return producer->delivery.acknowledged;
}

static void close_batch(struct producer *producer, struct producer_partition *partition)
{
    producer->open_bytes -= partition->open.bytes.capacity;
    partition->expected_bytes = partition->open.bytes.size;
    partition->limit_bytes = 0;
    list_remove(&partition->link);
    delivery_add(&producer->delivery, &partition->queue, &partition->open);
}

static void close_all_batches(struct producer *producer)
{
    LIST_EACH (partition, &producer->open, struct producer_partition, link)
        close_batch(producer, partition);
}

/* A batch stays open while the one before it is under way, and so grows with the load. */
static void close_lingering_batches(struct producer *producer, int64_t linger_ms)
{
    int64_t now_ms = clock_steady_ms();
    LIST_EACH (partition, &producer->open, struct producer_partition, link) {
        if (now_ms - partition->opened_ms < linger_ms) {
            client_wake_by(producer->client, partition->opened_ms + linger_ms);
            return;
        }
        if (partition->queue.batches.count == 0)
            close_batch(producer, partition);
    }
}

static bool advance(struct producer *producer, struct error *error)
{
    producer->failed =
        producer->failed || !delivery_advance(&producer->delivery, &producer->failure);
    if (producer->failed)
        *error = producer->failure;
    return !producer->failed;
}

static bool has_room(const struct producer *producer, const struct producer_partition *partition,
                     size_t more_bytes)
{
    const struct delivery *delivery = &producer->delivery;
    return delivery->busy.count == 0 ||
           (partition->queue.batches.count < QUEUED_MAX &&
            delivery->held_bytes + producer->open_bytes + more_bytes <= producer->held_max_bytes);
}

static bool await_room(struct producer *producer, const struct producer_partition *partition,
                       size_t more_bytes, struct error *error)
{
    while (!has_room(producer, partition, more_bytes)) {
        if (!advance(producer, error))
            return false;
        if (!has_room(producer, partition, more_bytes))
            client_wait(producer->client, CLIENT_TICK_MS);
    }
    return true;
}

/* Starts at the size of the partition's last batch and doubles, so that a
 * thousand partitions can share the memory that a few would fill. */
static size_t next_limit(const struct producer_topic *topic,
                         const struct producer_partition *partition, size_t record_bytes)
{
    size_t wanted = partition->limit_bytes > 0
                        ? 2 * partition->limit_bytes
                        : MAX(partition->expected_bytes + partition->expected_bytes / 8,
                              (size_t)FIRST_CAPACITY_BYTES);
    size_t needed = MAX(partition->open.bytes.size, BATCH_HEADER_BYTES) + record_bytes;
    return MAX(MIN(wanted, topic->batch_bytes), needed);
}

static bool enlarge(struct producer_topic *topic, struct producer_partition *partition,
                    size_t record_bytes, struct error *error)
{
    struct producer *producer = topic->producer;
    if (record_bytes > LARGE_BYTES)
        producer->held_max_bytes = HELD_MAX_WITH_LARGE_BYTES;
    if (producer->open_bytes + next_limit(topic, partition, record_bytes) > OPEN_MAX_BYTES)
        close_all_batches(producer);
    size_t limit_bytes = next_limit(topic, partition, record_bytes);
    if (!await_room(producer, partition, limit_bytes, error))
        return false;
    if (limit_bytes > OPEN_MAX_BYTES / 2)
        memory_trim();

    struct buffer *bytes = &partition->open.bytes;
    producer->open_bytes += limit_bytes - bytes->capacity;
    bytes->capacity = limit_bytes;
    bytes->data = memory_resize(bytes->data, bytes->capacity, 1);
    if (partition->limit_bytes == 0) {
        builder_reset(&partition->open);
        partition->opened_ms = clock_steady_ms();
        list_append(&producer->open, &partition->link);
    }
    partition->limit_bytes = limit_bytes;
    return true;
}

static inline bool fits(const struct producer_partition *partition, size_t record_bytes)
{
    return partition->open.bytes.size + record_bytes <= partition->limit_bytes;
}

/* Returns the partition that now has room, which for a run that has filled its batch is the next.
 */
__attribute__((noinline)) static struct producer_partition *
make_room(struct producer_topic *topic, struct producer_partition *partition, bool in_run,
          size_t record_bytes, struct error *error)
{
    if (BATCH_HEADER_BYTES + record_bytes > topic->batch_max_bytes) {
        error_format(error, ERROR_FAILED, "a record is larger than max.message.bytes allows");
        return NULL;
    }
    if (partition->limit_bytes > 0 &&
        partition->open.bytes.size + record_bytes > topic->batch_bytes) {
        close_batch(topic->producer, partition);
        if (!advance(topic->producer, error))
            return NULL;
        if (in_run && partitioner_batch_full(&topic->partitioner))
            return make_room(topic, topic->partitions.items[topic->partitioner.current], false,
                             record_bytes, error);
    }
    return fits(partition, record_bytes) || enlarge(topic, partition, record_bytes, error)
               ? partition
               : NULL;
}

int32_t producer_pick(struct producer_topic *topic, const struct record *record)
{
    return partitioner_pick(&topic->partitioner, record->key,
                            record->key.size + record->value.size);
}

static inline bool goes_in_run(const struct producer_topic *topic, int32_t index,
                               const struct record *record)
{
    return index == PRODUCER_ANY_PARTITION && topic->partitions.count > 1 &&
           !partitioner_hashes(&topic->partitioner, record->key);
}

/* The record's partition, with room for it in the open batch. */
static inline struct producer_partition *place(struct producer_topic *topic, int32_t index,
                                               const struct record *record, struct error *error)
{
    struct producer_partition *partition =
        topic->partitions
            .items[index == PRODUCER_ANY_PARTITION ? producer_pick(topic, record) : index];
    if (__builtin_expect(fits(partition, builder_bound(record)), 1))
        return partition;
    return make_room(topic, partition, goes_in_run(topic, index, record), builder_bound(record),
                     error);
}

bool producer_add(struct producer_topic *topic, int32_t index, const struct record *record,
                  struct error *error)
{
    struct producer_partition *partition = place(topic, index, record, error);
    if (partition == NULL)
        return false;
    builder_add(&partition->open, record);
    /* The processor cannot foresee the writes to hundreds of batches by itself. */
    const uint8_t *end = partition->open.bytes.data + partition->open.bytes.size;
    if (fits(partition, 2 * CACHE_LINE_BYTES)) {
        __builtin_prefetch(end + CACHE_LINE_BYTES, 1);
        __builtin_prefetch(end + 2 * CACHE_LINE_BYTES, 1);
    }
    return true;
}

bool producer_add_values(struct producer_topic *topic, int32_t index, const struct record *like,
                         const struct slice *values, size_t count, struct error *error)
{
    struct record first = *like;
    bool in_run = goes_in_run(topic, index, like);
    int64_t *run_left_bytes = &topic->partitioner.run_left_bytes;
    for (size_t done = 0; done < count;) {
        first.value = values[done];
        struct producer_partition *partition = place(topic, index, &first, error);
        if (partition == NULL)
            return false;
        size_t after_first = partition->open.bytes.size + builder_bound(&first);
        size_t limit_bytes = partition->limit_bytes;
        if (in_run)
            limit_bytes = MIN(limit_bytes, after_first + (size_t)MAX(*run_left_bytes, 0));
        done +=
            builder_add_values(&partition->open, like, values + done, count - done, limit_bytes);
        if (in_run && partition->open.bytes.size > after_first)
            *run_left_bytes -= (int64_t)(partition->open.bytes.size - after_first);
    }
    return true;
}

bool producer_poll(struct producer *producer, struct error *error)
{
    catalog_keep_fresh(producer->client, CATALOG_AGE_MS);
    client_wait(producer->client, 0);
    ARRAY_EACH (topic, producer->topics)
        adopt_partitions(*topic);
    close_lingering_batches(producer, MAX(producer->options.linger_ms, BUSY_LINGER_MS));
    return advance(producer, error);
}

bool producer_idle(struct producer *producer, struct error *error)
{
    if (!advance(producer, error))
        return false;
    close_lingering_batches(producer, producer->options.linger_ms);
    if (!advance(producer, error))
        return false;
    client_wait(producer->client,
                producer->delivery.busy.count > 0 ? CLIENT_TICK_MS : CLIENT_NO_LIMIT);
    return true;
}

bool producer_flush(struct producer *producer, struct error *error)
{
    close_all_batches(producer);
    while (advance(producer, error) && producer->delivery.busy.count > 0)
        client_wait(producer->client, CLIENT_TICK_MS);
    return !producer->failed;
}
