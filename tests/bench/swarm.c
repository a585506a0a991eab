/* usage: swarm PORT TOPIC CONNECTIONS PARTITIONS COUNT
 *
 * Sends twice COUNT numbered records of 100 bytes, one a request, to the partitions in turn. The
 * connections take turns too, and each has one request in flight at most, 50 in all. The first
 * half warms all of them up. Prints the time of the second half, in microseconds. */
#include "base/clock.h"
#include "bench/producing.h"
#include "bench/stopwatch.h"

#include <inttypes.h>
#include <stdio.h>

enum { RECORD_BYTES = 100, IN_FLIGHT = 50 };

static void send_record(int fd, const char *topic, int32_t partition, int64_t number)
{
    static struct builder builder;
    char value[RECORD_BYTES + 1];
    snprintf(value, sizeof value, "%0*" PRId64, RECORD_BYTES, number);
    builder_reset(&builder);
    builder_add(&builder,
                &(struct record){.timestamp_ms = clock_wall_ms(), .value = slice_text(value)});
    producing_send(fd, topic, partition, KAFKA_ACKS_ALL, builder_finish(&builder));
}

int main(int argc, char **argv)
{
    int64_t connections, partitions, count;
    if (argc != 6 || !slice_to_int64(slice_text(argv[3]), &connections) ||
        !slice_to_int64(slice_text(argv[4]), &partitions) ||
        !slice_to_int64(slice_text(argv[5]), &count) || connections < IN_FLIGHT || partitions < 1)
        errx(2, "usage: swarm PORT TOPIC CONNECTIONS PARTITIONS COUNT");
    int *fds = memory_zeroed(connections, sizeof *fds);
    for (int64_t i = 0; i < connections; i++)
        fds[i] = probe_connect(argv[1]);

    int64_t began_us = 0;
    for (int64_t i = 0; i < 2 * count + IN_FLIGHT; i++) {
        if (i == count)
            began_us = stopwatch_us(CLOCK_MONOTONIC);
        if (i >= IN_FLIGHT)
            producing_await(fds[(i - IN_FLIGHT) % connections]);
        if (i < 2 * count)
            send_record(fds[i % connections], argv[2], (int32_t)(i % partitions), i + 1);
    }
    printf("%" PRId64 "\n", stopwatch_us(CLOCK_MONOTONIC) - began_us);
    memory_free(fds);
    return 0;
}
