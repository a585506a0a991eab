/* usage: latency BROKERS TOPIC COUNT
 *
 * Sends COUNT records of 100 bytes to an empty topic through librdkafka, each when the one before
 * has been acknowledged and read back. Prints the 99th percentile of the time from produce to
 * consume, in microseconds. */
#include "base/memory.h"
#include "base/slice.h"
#include "bench/stopwatch.h"

#include <err.h>
#include <inttypes.h>
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>

/* The first records wait for connections and metadata, and are not counted. */
enum { RECORD_BYTES = 100, UNCOUNTED = 100, TIMEOUT_MS = 30000 };

struct client {
    rd_kafka_t *handle;
    rd_kafka_topic_t *topic;
};

static void check_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *unused)
{
    (void)handle;
    (void)unused;
    if (message->err)
        errx(1, "a record was refused: %s", rd_kafka_err2str(message->err));
}

static void set(rd_kafka_conf_t *settings, const char *key, const char *value)
{
    char why[256];
    if (rd_kafka_conf_set(settings, key, value, why, sizeof why) != RD_KAFKA_CONF_OK)
        errx(1, "%s", why);
}

static struct client client_open(rd_kafka_type_t type, const char *brokers, const char *topic)
{
    rd_kafka_conf_t *settings = rd_kafka_conf_new();
    set(settings, "bootstrap.servers", brokers);
    set(settings, "socket.nagle.disable", "true");
    if (type == RD_KAFKA_PRODUCER) {
        set(settings, "linger.ms", "0");
        rd_kafka_conf_set_dr_msg_cb(settings, check_delivery);
    }

    char why[256];
    struct client client = {.handle = rd_kafka_new(type, settings, why, sizeof why)};
    if (!client.handle)
        errx(1, "%s", why);
    client.topic = rd_kafka_topic_new(client.handle, topic, NULL);
    if (!client.topic)
        errx(1, "%s: %s", topic, rd_kafka_err2str(rd_kafka_last_error()));
    return client;
}

static void client_close(struct client client)
{
    rd_kafka_topic_destroy(client.topic);
    rd_kafka_destroy(client.handle);
}

static int64_t time_record_us(struct client producer, struct client consumer, int64_t number)
{
    char sent[RECORD_BYTES + 1];
    snprintf(sent, sizeof sent, "%0*" PRId64, RECORD_BYTES, number);

    int64_t began_us = stopwatch_us(CLOCK_MONOTONIC);
    if (rd_kafka_produce(producer.topic, 0, RD_KAFKA_MSG_F_COPY, sent, RECORD_BYTES, NULL, 0, NULL))
        errx(1, "cannot produce: %s", rd_kafka_err2str(rd_kafka_last_error()));
    rd_kafka_message_t *message = rd_kafka_consume(consumer.topic, 0, TIMEOUT_MS);
    int64_t took_us = stopwatch_us(CLOCK_MONOTONIC) - began_us;

    if (!message || message->err || message->offset != number ||
        !slice_is(slice_make(message->payload, message->len), sent))
        errx(1, "record %" PRId64 " did not come back as it was sent", number);
    rd_kafka_message_destroy(message);
    if (rd_kafka_poll(producer.handle, TIMEOUT_MS) != 1)
        errx(1, "record %" PRId64 " was not acknowledged", number);
    return took_us;
}

int main(int argc, char **argv)
{
    int64_t count;
    if (argc != 4 || !slice_to_int64(slice_text(argv[3]), &count) || count < 1)
        errx(2, "usage: latency BROKERS TOPIC COUNT");
    struct client producer = client_open(RD_KAFKA_PRODUCER, argv[1], argv[2]);
    struct client consumer = client_open(RD_KAFKA_CONSUMER, argv[1], argv[2]);
    if (rd_kafka_consume_start(consumer.topic, 0, 0) != 0)
        errx(1, "cannot consume: %s", rd_kafka_err2str(rd_kafka_last_error()));

    int64_t *times_us = memory_zeroed(UNCOUNTED + count, sizeof *times_us);
    for (int64_t i = 0; i < UNCOUNTED + count; i++)
        times_us[i] = time_record_us(producer, consumer, i);
    printf("%" PRId64 "\n", stopwatch_p99(times_us + UNCOUNTED, count));

    memory_free(times_us);
    rd_kafka_consume_stop(consumer.topic, 0);
    client_close(consumer);
    client_close(producer);
    return 0;
}
