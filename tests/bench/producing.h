/* One batch a request, over a blocking connection. A failure ends the program. */
#pragma once

#include "fault/probe/probe.h"
#include "record/builder.h"
#include "wire/kafka.h"

#include <sys/uio.h>

#define PRODUCING_HEADER ((struct request_header){.version = 7})

static inline void producing_send(int fd, const char *topic, int32_t index, int16_t acks,
                                  struct slice batch)
{
    struct wire_source source = {.size = batch.size, .bytes = batch.data};
    struct produce_request_partition partition = {index, {.source = &source}};
    struct produce_request_topic entry = {slice_text(topic), {&partition, 1, 0}};
    struct produce_request request = {.acks = acks, .timeout_ms = 60000, .topics = {&entry, 1, 0}};
    struct wire_output head = {0}; /* in this version nothing follows the batch */
    message_write_request(&head, &produce_api, PRODUCING_HEADER, &request);
    struct iovec parts[] = {{head.bytes.data, head.bytes.size}, {(void *)batch.data, batch.size}};
    if (writev(fd, parts, 2) != (ssize_t)(head.bytes.size + batch.size))
        probe_fail("cannot send a batch");
    wire_output_free(&head);
}

static inline void producing_await(int fd)
{
    struct arena arena = {0};
    const struct produce_response *response =
        probe_decode(probe_receive(fd, &arena), &produce_api, PRODUCING_HEADER, &arena);
    int code = response->topics.items[0].partitions.items[0].error_code;
    if (code != KAFKA_NONE)
        probe_fail("a batch was refused with error %d", code);
    arena_free(&arena);
}
