/* Stands between clients and one broker on loopback, and spoils some of what passes.
 *
 *     meddler BROKER-PORT FAULT EVERY [CODE]
 *
 * It prints its own address, then a line for each fault. Clients stay with it,
 * since it puts its own port into the broker's metadata. A fault meets every
 * EVERYth request of its kind, FAULTS_MAX times at most:
 *
 *   drop     the broker stores a produce request and those already behind it, and the client gets
 *            no answer to any
 *   refuse   a produce request never reaches the broker, and is answered with error CODE
 *   deny     the broker stores a produce request, and yet it is answered with error CODE
 *   hang     a produce or fetch request is never answered, and the connection stays open
 *   cut      a fetch is not answered, and its connection is closed
 *   flip     a bit changes in the last byte of fetched records
 *   shorten  fetched records lose their last bytes, unless they are a single batch
 *   mute     a transaction is ended, and the client gets no answer
 *   linger   the request to end one gets no answer, and reaches the broker only after the client
 *            has tried again and written to the next
 *   stall    such a request is held back for CODE milliseconds, once
 *   usurp    as mute, and another producer takes the transactional id before the client is back
 *   preempt  the same, but the request is lost on its way
 *   withhold a request whose key is CODE neither reaches the broker nor is answered
 */
#include "record/batch.h"
#include "wire/kafka.h"
#include "wire/message.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FAULTS_MAX 20

static struct {
    int own_port;
    int broker_port;
    const char *fault;
    int every;
    int16_t code;
    atomic_int seen;
    atomic_int ends_since; /* since a request began to linger */
    _Atomic(struct link *) lingering;
} plan;

struct link {
    int client;
    int broker;
    struct buffer request;
    struct buffer response;
    struct arena arena;
    struct request_header header;
    struct produce_request produce; /* if the request is one */
};

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static bool receive(int fd, struct buffer *frame)
{
    frame->size = 0;
    if (recv(fd, buffer_extend(frame, 4), 4, MSG_WAITALL) != 4)
        return false;
    size_t size = (uint32_t)bytes_load32(frame->data);
    return recv(fd, buffer_extend(frame, size), size, MSG_WAITALL) == (ssize_t)size;
}

static bool transmit(int fd, const struct buffer *frame)
{
    return send(fd, frame->data, frame->size, MSG_NOSIGNAL) == (ssize_t)frame->size;
}

static bool strikes(const char *fault)
{
    if (strcmp(fault, plan.fault) != 0)
        return false;
    int seen = ++plan.seen;
    bool due = seen % plan.every == 0 && seen / plan.every <= FAULTS_MAX;
    if (due)
        puts(fault);
    return due;
}

static bool read_request(struct link *link)
{
    if (!receive(link->client, &link->request))
        return false;
    struct error error;
    struct cursor cursor = cursor_over(slice_after(buffer_slice(&link->request), 4));
    link->header = message_read_header(&cursor);
    link->produce.acks = KAFKA_ACKS_ALL;
    return link->header.key != produce_api.key ||
           message_read_request(&cursor, &produce_api, link->header.version, &link->produce,
                                &link->arena, &error);
}

static bool ask_broker(struct link *link)
{
    link->response.size = 0;
    return transmit(link->broker, &link->request) &&
           (link->produce.acks == KAFKA_ACKS_NONE || receive(link->broker, &link->response));
}

static void read_response(struct link *link, const struct wire_api *api, void *response)
{
    struct error error;
    if (!message_read_response(slice_after(buffer_slice(&link->response), 4), api,
                               link->header.version, link->header.correlation_id, response,
                               &link->arena, &error))
        abort();
}

static void replace_response(struct link *link, const struct wire_api *api, const void *response)
{
    struct wire_output output = {0};
    message_write_response(&output, api, link->header.version, link->header.correlation_id,
                           response);
    buffer_free(&link->response);
    link->response = output.bytes;
}

/* With no acks, a broker can only hang up. */
static bool answer_with_error(struct link *link)
{
    struct produce_response response = {0};
    ARRAY_EACH (topic, link->produce.topics) {
        struct produce_response_topic *answers =
            WIRE_PUSH(&link->arena, produce_response_topic, response.topics);
        answers->name = topic->name;
        ARRAY_EACH (partition, topic->partitions) {
            struct produce_response_partition *answer =
                WIRE_PUSH(&link->arena, produce_response_partition, answers->partitions);
            answer->index = partition->index;
            answer->error_code = plan.code;
        }
    }
    replace_response(link, &produce_api, &response);
    return link->produce.acks != KAFKA_ACKS_NONE;
}

static void spoil_records(struct link *link)
{
    struct fetch_response response;
    read_response(link, &fetch_api, &response);
    ARRAY_EACH (topic, response.topics) {
        ARRAY_EACH (partition, topic->partitions) {
            struct slice *records = &partition->records.bytes;
            struct slice rest = *records;
            if (!batch_next(&rest, &(struct batch){0}))
                continue;
            if (strikes("flip"))
                ((uint8_t *)records->data)[records->size - 1] ^= 1;
            if (rest.size > 0 && strikes("shorten"))
                records->size -= MIN(rest.size, 7);
        }
    }
    replace_response(link, &fetch_api, &response);
}

static void claim_brokers(struct link *link)
{
    struct metadata_response response;
    read_response(link, &metadata_api, &response);
    ARRAY_EACH (broker, response.brokers)
        broker->port = plan.own_port;
    replace_response(link, &metadata_api, &response);
}

static void claim_coordinator(struct link *link)
{
    struct find_coordinator_response response;
    read_response(link, &find_coordinator_api, &response);
    response.port = plan.own_port;
    replace_response(link, &find_coordinator_api, &response);
}

static void take_transactional_id(struct link *link)
{
    struct error error;
    struct end_txn_request end;
    struct cursor cursor = cursor_over(slice_after(buffer_slice(&link->request), 4));
    message_read_header(&cursor);
    if (!message_read_request(&cursor, &end_txn_api, link->header.version, &end, &link->arena,
                              &error))
        abort();
    struct init_producer_id_request request = {end.transactional_id, 60000, -1, -1};
    struct wire_output output = {0};
    link->header.version = 0;
    message_write_request(&output, &init_producer_id_api, link->header, &request);
    buffer_free(&link->request);
    link->request = output.bytes;
    struct init_producer_id_response response = {.error_code = KAFKA_CONCURRENT_TRANSACTIONS};
    while (response.error_code == KAFKA_CONCURRENT_TRANSACTIONS && ask_broker(link))
        read_response(link, &init_producer_id_api, &response);
}

/* Returns whether the connection goes on. */
static bool handle_end(struct link *link)
{
    plan.ends_since++;
    if (plan.lingering == NULL && strikes("linger")) {
        shutdown(link->client, SHUT_RDWR);
        plan.ends_since = 0;
        for (plan.lingering = link; plan.lingering;)
            usleep(1000);
        return false;
    }
    if (plan.seen < plan.every && strikes("stall"))
        poll(NULL, 0, plan.code);
    bool preempted = strikes("preempt");
    if (!preempted && !ask_broker(link))
        return false;
    if (!preempted && !strikes("usurp"))
        return !strikes("mute");
    take_transactional_id(link);
    return false;
}

/* Prepares the response, and returns whether the connection goes on. */
static bool handle(struct link *link)
{
    bool produce = link->header.key == produce_api.key;
    bool fetch = link->header.key == fetch_api.key;
    if (link->header.key == end_txn_api.key)
        return handle_end(link);
    if (((produce || fetch) && strikes("hang")) ||
        (link->header.key == plan.code && strikes("withhold"))) {
        while (read_request(link))
            continue;
        return false;
    }
    if (produce && strikes("refuse"))
        return answer_with_error(link);
    if ((fetch && strikes("cut")) || !ask_broker(link))
        return false;
    if (produce && plan.lingering && plan.ends_since > 0) {
        ask_broker(plan.lingering);
        plan.lingering = NULL;
        puts("arrived");
    }
    if (produce && strikes("drop")) {
        while (poll(&(struct pollfd){.fd = link->client, .events = POLLIN}, 1, 0) > 0 &&
               read_request(link) && ask_broker(link))
            continue;
        return false;
    }
    if (produce && strikes("deny"))
        return answer_with_error(link);
    if (fetch)
        spoil_records(link);
    if (link->header.key == metadata_api.key)
        claim_brokers(link);
    if (link->header.key == find_coordinator_api.key)
        claim_coordinator(link);
    return true;
}

static void *serve(void *owner)
{
    struct link *link = owner;
    struct sockaddr_in broker = loopback(plan.broker_port);
    link->broker = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(link->broker, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(link->client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(link->broker, (struct sockaddr *)&broker, sizeof broker) == 0)
        while (read_request(link) && handle(link) && transmit(link->client, &link->response))
            arena_free(&link->arena);
    close(link->broker);
    close(link->client);
    arena_free(&link->arena);
    buffer_free(&link->request);
    buffer_free(&link->response);
    memory_free(link);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    plan.broker_port = (int)strtol(argv[1], NULL, 10);
    plan.fault = argv[2];
    plan.every = (int)strtol(argv[3], NULL, 10);
    plan.code = (int16_t)(argc > 4 ? strtol(argv[4], NULL, 10) : 0);

    struct sockaddr_in own = loopback(0);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&own, sizeof own) != 0 || listen(listener, 16) != 0 ||
        getsockname(listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}) != 0)
        return 1;
    plan.own_port = ntohs(own.sin_port);
    setlinebuf(stdout);
    printf("127.0.0.1:%d\n", plan.own_port);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;) {
        struct link *link = MEMORY_NEW(struct link);
        link->client = client;
        pthread_t thread;
        pthread_create(&thread, NULL, serve, link);
        pthread_detach(thread);
    }
    return 1;
}
