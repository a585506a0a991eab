/* What prober.c and mutator.c share: a blocking connection to a port on loopback,
 * and messages handled by their descriptions. A failure ends the program. */
#pragma once

#include "wire/field.h"
#include "wire/message.h"

PRINTF_LIKE(1, 2) _Noreturn void probe_fail(const char *text, ...);

int probe_connect(const char *port);

/* A connection that the broker has closed shows in the next probe_receive(). */
void probe_send(int fd, struct slice bytes);

/* The next frame, or the null slice if the connection has ended. */
struct slice probe_receive(int fd, struct arena *arena);

/* The response in `frame`, which must answer the request that had this header. */
void *probe_decode(struct slice frame, const struct wire_api *api, struct request_header header,
                   struct arena *arena);

bool probe_gets_answer(const struct wire_api *api, const void *request);

/* Gives an array that many items, with their defaults. */
void probe_fill_array(const struct wire_field *field, wire_array *array, int32_t count,
                      struct arena *arena);

/* Calls `visit` for each number, string, id and run of bytes in a message, in order. */
void probe_visit(const struct wire_type *type, void *value,
                 void (*visit)(void *owner, const struct wire_field *field, void *item),
                 void *owner);
