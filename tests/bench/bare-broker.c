/* usage: bare-broker PORT PARTITIONS FILE flush|cache
 *
 * The floor: the least that any broker must do for a client. It checks each batch's checksum,
 * appends it to FILE, and answers, after a flush if told to. It looks at no record, keeps no index
 * or producer state, and can give back only the last batch. Every topic exists, with that many
 * partitions. It prints a line when it listens. */
#include "base/disk.h"
#include "base/list.h"
#include "fault/probe/probe.h"
#include "record/batch.h"
#include "wire/kafka.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { CLIENTS_MAX = 65536, EVENTS_MAX = 64, NODE = 1 };

/* Small flushes are fastest over blocks that have been written before. */
#define WRITTEN_AHEAD_BYTES (20 * MIB)
#define FLUSH_EVERY_BYTES (5 * MIB)
#define SMALL_BYTES (16 * KIB)
#define READ_BYTES (4 * KIB)

struct client {
    int fd;
    struct list_link link;       /* while it is owed an answer */
    struct wire_output answers;  /* held until the next flush */
    struct request_header fetch; /* that waits, if `wanted_offset` is not -1 */
    int64_t wanted_offset;
};

static struct client clients[CLIENTS_MAX]; /* by descriptor */
static struct list owed;
static int listener, poller;
static int32_t port, partition_count;
static int file;
static int64_t file_size, unflushed_bytes, end_offset;
static struct buffer last_batch, last_topic;
static struct arena arena;

static void store(struct slice bytes)
{
    if (!disk_write(file, bytes, file_size))
        err(1, "cannot write");
    file_size += (int64_t)bytes.size;
    unflushed_bytes += (int64_t)bytes.size;
}

static void tell_versions(const void *request, void *response);

static void tell_metadata(const void *request, void *response)
{
    const struct metadata_request *asked = request;
    struct metadata_response *answer = response;
    *WIRE_PUSH(&arena, metadata_response_broker, answer->brokers) =
        (struct metadata_response_broker){NODE, slice_text("127.0.0.1"), port, SLICE_NULL};
    for (int32_t i = 0; i < asked->topics.count; i++) {
        struct metadata_response_topic *topic =
            WIRE_PUSH(&arena, metadata_response_topic, answer->topics);
        topic->name = asked->topics.items[i].name;
        for (int32_t index = 0; index < partition_count; index++)
            *WIRE_PUSH(&arena, metadata_response_partition, topic->partitions) =
                (struct metadata_response_partition){.index = index, .leader_id = NODE};
    }
}

static int64_t append(struct slice bytes)
{
    struct batch batch;
    if (batch_parse(bytes, &batch) != BATCH_WHOLE || !batch_intact(&batch))
        errx(1, "a batch is damaged");
    batch_stamp(&batch, (uint8_t *)bytes.data, end_offset, 0);
    end_offset = batch_end_offset(&batch);
    store(bytes);
    last_batch.size = 0;
    if (bytes.size <= SMALL_BYTES)
        buffer_append(&last_batch, bytes);
    return batch.base_offset;
}

static void produce(const void *request, void *response)
{
    ARRAY_EACH (topic, ((const struct produce_request *)request)->topics) {
        struct produce_response_topic *answers = WIRE_PUSH(
            &arena, produce_response_topic, ((struct produce_response *)response)->topics);
        answers->name = topic->name;
        last_topic.size = 0;
        buffer_append(&last_topic, topic->name);
        ARRAY_EACH (partition, topic->partitions) {
            struct produce_response_partition *answer =
                WIRE_PUSH(&arena, produce_response_partition, answers->partitions);
            answer->index = partition->index;
            answer->base_offset = append(partition->records.bytes);
        }
    }
}

static void find_coordinator(const void *request, void *response)
{
    ARRAY_EACH (key, ((const struct find_coordinator_request *)request)->keys)
        *WIRE_PUSH(&arena, find_coordinator_response_coordinator,
                   ((struct find_coordinator_response *)response)->coordinators) =
            (struct find_coordinator_response_coordinator){
                .key = *key, .node_id = NODE, .host = slice_text("127.0.0.1"), .port = port};
}

static void give_producer_id(const void *request, void *response)
{
    (void)request;
    *(struct init_producer_id_response *)response =
        (struct init_producer_id_response){.producer_id = 1, .producer_epoch = 0};
}

static void end_transaction(const void *request, void *response)
{
    const struct end_txn_request *asked = request;
    store(asked->transactional_id);
    *(struct end_txn_response *)response = (struct end_txn_response){
        .producer_id = asked->producer_id, .producer_epoch = (int16_t)(asked->producer_epoch + 1)};
}

static const struct service {
    const struct wire_api *api;
    void (*answer)(const void *request, void *response); /* NULL for a fetch, which waits */
} services[] = {
    {&produce_api, produce},
    {&fetch_api, NULL},
    {&metadata_api, tell_metadata},
    {&api_versions_api, tell_versions},
    {&find_coordinator_api, find_coordinator},
    {&init_producer_id_api, give_producer_id},
    {&end_txn_api, end_transaction},
};

static void tell_versions(const void *request, void *response)
{
    (void)request;
    struct api_versions_response *answer = response;
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        const struct wire_api *api = services[i].api;
        *WIRE_PUSH(&arena, api_versions_response_api_key, answer->api_keys) =
            (struct api_versions_response_api_key){api->key, api->min_version, api->max_version};
    }
    answer->finalized_features_epoch = 1;
    *WIRE_PUSH(&arena, api_versions_response_finalized_feature, answer->finalized_features) =
        (struct api_versions_response_finalized_feature){slice_text("transaction.version"), 2, 2};
}

static void serve_request(struct client *client, struct slice frame)
{
    struct cursor cursor = cursor_over(frame);
    struct request_header header = message_read_header(&cursor);
    const struct service *service = services;
    while (service->api->key != header.key)
        if (++service == services + COUNT_OF(services))
            errx(1, "request type %d is not served", header.key);
    const struct wire_api *api = service->api;
    void *request = wire_allocate(api->request(), 1, &arena);
    void *response = wire_allocate(api->response(), 1, &arena);
    struct error error;
    if (api == &api_versions_api && header.version > api->max_version) {
        ((struct api_versions_response *)response)->error_code = KAFKA_UNSUPPORTED_VERSION;
        header.version = 0;
    } else if (!message_read_request(&cursor, api, header.version, request, &arena, &error)) {
        errx(1, "%s", error.message);
    }
    if (api == &fetch_api) {
        client->fetch = header;
        client->wanted_offset =
            ((struct fetch_request *)request)->topics.items[0].partitions.items[0].fetch_offset;
        return;
    }
    service->answer(request, response);
    if (api != &produce_api || ((struct produce_request *)request)->acks != KAFKA_ACKS_NONE)
        message_write_response(&client->answers, api, header.version, header.correlation_id,
                               response);
}

static bool receive_up_to(int fd, struct buffer *input, size_t size)
{
    size_t missing = size - MIN(size, input->size);
    return missing == 0 ||
           recv(fd, buffer_extend(input, missing), missing, MSG_WAITALL) == (ssize_t)missing;
}

/* False when the client has left. */
static bool serve(struct client *client)
{
    static struct buffer input;
    input.size = 0;
    ssize_t count = recv(client->fd, buffer_reserve(&input, READ_BYTES), READ_BYTES, 0);
    input.size = (size_t)MAX(count, 0);
    for (size_t at = 0, size; at < input.size; at += 4 + size) {
        if (!receive_up_to(client->fd, &input, at + 4))
            return false;
        size = (size_t)bytes_load32(input.data + at);
        if (!receive_up_to(client->fd, &input, at + 4 + size))
            return false;
        serve_request(client, slice_make(input.data + at + 4, size));
    }
    return count > 0;
}

static void answer_fetch(struct client *client)
{
    struct fetch_response response = {0};
    struct fetch_response_topic *topic = WIRE_PUSH(&arena, fetch_response_topic, response.topics);
    topic->topic = buffer_slice(&last_topic);
    struct fetch_response_partition *partition =
        WIRE_PUSH(&arena, fetch_response_partition, topic->partitions);
    partition->high_watermark = partition->last_stable_offset = end_offset;
    partition->records.bytes = buffer_slice(&last_batch);
    message_write_response(&client->answers, &fetch_api, client->fetch.version,
                           client->fetch.correlation_id, &response);
    client->wanted_offset = -1;
}

/* Readers first. */
static void send_answers(void)
{
    for (int pass = 0; pass < 2; pass++) {
        LIST_EACH (client, &owed, struct client, link) {
            if (client->wanted_offset >= 0 && client->wanted_offset < end_offset)
                answer_fetch(client);
            else if (pass == 0 || client->answers.bytes.size == 0)
                continue;
            probe_send(client->fd, buffer_slice(&client->answers.bytes));
            client->answers.bytes.size = 0;
            if (client->wanted_offset < 0)
                list_remove(&client->link);
        }
    }
}

static void watch(int fd)
{
    if (fd < 0 || fd >= CLIENTS_MAX ||
        epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) != 0)
        err(1, "cannot watch a socket");
    clients[fd] = (struct client){.fd = fd, .wanted_offset = -1};
}

static void attend(struct client *client)
{
    list_remove(&client->link);
    if (client->fd == listener) {
        watch(accept(listener, NULL, NULL));
    } else if (!serve(client)) {
        wire_output_free(&client->answers);
        close(client->fd);
    } else if (client->answers.bytes.size > 0 || client->wanted_offset >= 0) {
        list_append(&owed, &client->link);
    }
}

static void start(const char *path)
{
    struct slice zeros = slice_make(memory_zeroed(1, WRITTEN_AHEAD_BYTES), 4 * KIB);
    file = disk_open(path, DISK_REPLACE);
    for (int64_t at = 0; at < WRITTEN_AHEAD_BYTES; at += (int64_t)zeros.size)
        if (!disk_write(file, zeros, at))
            err(1, "cannot write %s", path);
    memory_free((void *)zeros.data);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = listener = socket(AF_INET, SOCK_STREAM, 0);
    if (!disk_flush(file) || fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        listen(fd, CLIENTS_MAX) != 0)
        err(1, "cannot start");
    poller = epoll_create1(0);
    watch(listener);
    puts("listening");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: bare-broker PORT PARTITIONS FILE flush|cache");
    port = (int32_t)strtol(argv[1], NULL, 10);
    partition_count = (int32_t)strtol(argv[2], NULL, 10);
    bool flushes = strcmp(argv[4], "flush") == 0;
    start(argv[3]);

    for (struct epoll_event events[EVENTS_MAX];; arena_free(&arena)) {
        int ready =
            epoll_wait(poller, events, EVENTS_MAX, unflushed_bytes > 0 && owed.count > 0 ? 0 : -1);
        for (int i = 0; i < ready; i++)
            attend(&clients[events[i].data.fd]);
        if (flushes && unflushed_bytes > 0) {
            if (unflushed_bytes > SMALL_BYTES)
                disk_start_flush(file);
            if (owed.count == 0 || (ready > 0 && unflushed_bytes < FLUSH_EVERY_BYTES))
                continue;
            if (!disk_flush(file))
                err(1, "cannot flush");
        }
        unflushed_bytes = 0;
        send_answers();
    }
}
