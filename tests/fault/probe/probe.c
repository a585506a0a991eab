#include "fault/probe/probe.h"

#include "wire/kafka.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdlib.h>

/* It only turns a hang into a failure. */
#define PATIENCE_SECONDS 60

void probe_fail(const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    vwarnx(text, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

int probe_connect(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        probe_fail("cannot connect: %s", strerror(errno));
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

void probe_send(int fd, struct slice bytes)
{
    send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
}

static bool receive_all(int fd, uint8_t *bytes, size_t size)
{
    ssize_t count = recv(fd, bytes, size, MSG_WAITALL);
    if (count < 0 && errno == EAGAIN)
        probe_fail("the broker neither answers nor hangs up");
    return count == (ssize_t)size;
}

struct slice probe_receive(int fd, struct arena *arena)
{
    uint8_t length[4];
    if (!receive_all(fd, length, sizeof length))
        return SLICE_NULL;
    size_t size = (uint32_t)bytes_load32(length);
    uint8_t *bytes = arena_allocate(arena, size, 1);
    return receive_all(fd, bytes, size) ? slice_make(bytes, size) : SLICE_NULL;
}

void *probe_decode(struct slice frame, const struct wire_api *api, struct request_header header,
                   struct arena *arena)
{
    void *response = wire_allocate(api->response(), 1, arena);
    struct error error;
    if (!message_read_response(frame, api, header.version, header.correlation_id, response, arena,
                               &error))
        probe_fail("%s", error.message);
    return response;
}

bool probe_gets_answer(const struct wire_api *api, const void *request)
{
    return api != &produce_api ||
           ((const struct produce_request *)request)->acks != KAFKA_ACKS_NONE;
}

void probe_fill_array(const struct wire_field *field, wire_array *array, int32_t count,
                      struct arena *arena)
{
    array->count = count;
    array->items = field->kind == WIRE_struct ? wire_allocate(field->type(), count, arena)
                                              : arena_allocate(arena, (size_t)count, field->size);
}

void probe_visit(const struct wire_type *type, void *value,
                 void (*visit)(void *owner, const struct wire_field *field, void *item),
                 void *owner)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        uint8_t *member = (uint8_t *)value + field->offset;
        wire_array items = field->is_array ? *(wire_array *)member : (wire_array){member, 1, 1};
        for (int32_t j = 0; j < items.count; j++) {
            uint8_t *item = items.items + (size_t)j * field->size;
            if (field->kind == WIRE_struct)
                probe_visit(field->type(), item, visit, owner);
            else
                visit(owner, field, item);
        }
    }
}
