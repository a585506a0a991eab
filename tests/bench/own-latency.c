/* usage: own-latency BROKERS TOPIC COUNT
 *
 * As latency.c, through the client that the tools use. */
#include "base/clock.h"
#include "bench/stopwatch.h"
#include "client/consumer.h"
#include "client/producer.h"
#include "client/reader.h"

#include <inttypes.h>
#include <stdio.h>

enum { RECORD_BYTES = 100, UNCOUNTED = 100, TIMEOUT_MS = 30000 };

static struct error error;

static void check(bool done)
{
    if (!done)
        errx(1, "%s", error.message);
}

static int64_t time_record_us(struct producer *producer, struct producer_topic *topic,
                              struct reader *reader, int64_t number)
{
    char sent[RECORD_BYTES + 1];
    snprintf(sent, sizeof sent, "%0*" PRId64, RECORD_BYTES, number);
    struct record record = {.value = slice_text(sent), .timestamp_ms = clock_wall_ms()};

    int64_t began_us = stopwatch_us(CLOCK_MONOTONIC);
    check(producer_add(topic, 0, &record, &error) && producer_flush(producer, &error) &&
          reader_next_batch(reader, true, &error) == SOURCE_READY);
    bool found = reader_next(reader, &record);
    int64_t took_us = stopwatch_us(CLOCK_MONOTONIC) - began_us;

    if (!found || record.offset != number || !slice_is(record.value, sent))
        errx(1, "record %" PRId64 " did not come back as it was sent", number);
    return took_us;
}

int main(int argc, char **argv)
{
    int64_t count;
    if (argc != 4 || !slice_to_int64(slice_text(argv[3]), &count) || count < 1)
        errx(2, "usage: own-latency BROKERS TOPIC COUNT");
    struct client_options options = {.timeout_ms = TIMEOUT_MS, .warn = warnx};
    check(address_parse_list(argv[1], 0, &options.seeds, &error));
    struct client *client = client_create(&options);
    struct producer *producer = producer_create(
        client, &(struct producer_options){.acks = KAFKA_ACKS_ALL, .batch_bytes = KIB});
    struct producer_topic *topic = producer_open(producer, argv[2], &error);
    check(topic != NULL);
    struct reader reader = {.source = consumer_open(client_create_beside(client),
                                                    &(struct source_options){.warn = warnx})};
    check(reader.source->count_partitions(reader.source, argv[2], &(int32_t){0}, &error));
    reader.source->assign(reader.source, &(struct span){.topic = argv[2], .to = SPAN_ENDLESS});

    int64_t *times_us = memory_zeroed(UNCOUNTED + count, sizeof *times_us);
    for (int64_t i = 0; i < UNCOUNTED + count; i++)
        times_us[i] = time_record_us(producer, topic, &reader, i);
    printf("%" PRId64 "\n", stopwatch_p99(times_us + UNCOUNTED, count));
    memory_free(times_us);
    return 0;
}
