/* Sends every advertised request, at every version, to a broker on loopback, and prints the
 * answers.
 *
 *     walker PORT TOPIC NAME [USER PASSWORD]
 *
 * Each goes twice: with its defaults, and with one item in each array
 * and NAME in each string, and TOPIC's id, if this account can learn it, in each id. It fails if a
 * request has no access rule. */
#include "broker/guard.h"
#include "fault/probe/probe.h"
#include "record/builder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct arena arena;
static struct builder batch;
static char **arguments;
static struct uuid topic_id;

/* NULL if the broker hangs up. */
static void *ask(int fd, const struct wire_api *api, int16_t version, const void *body)
{
    struct request_header header = {.version = version};
    struct wire_output output = {0};
    message_write_request(&output, api, header, body);
    probe_send(fd, buffer_slice(&output.bytes));
    wire_output_free(&output);
    struct slice frame = probe_receive(fd, &arena);
    return frame.data ? probe_decode(frame, api, header, &arena) : NULL;
}

static void log_in(int fd, const char *user, const char *password)
{
    ask(fd, &sasl_handshake_api, 1, &(struct sasl_handshake_request){slice_text("PLAIN")});
    const struct sasl_authenticate_response *response =
        ask(fd, &sasl_authenticate_api, 1,
            &(struct sasl_authenticate_request){
                arena_printf(&arena, "%c%s%c%s", '\0', user, '\0', password)});
    if (response == NULL || response->error_code != KAFKA_NONE)
        probe_fail("cannot log in");
}

static void fill(const struct wire_type *type, uint8_t *value)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        uint8_t *item = value + field->offset;
        if (field->is_array) {
            probe_fill_array(field, (wire_array *)item, 1, &arena);
            item = ((wire_array *)item)->items;
        }
        if (field->kind == WIRE_struct)
            fill(field->type(), item);
        else if (field->kind == WIRE_string)
            *(struct slice *)item = slice_text(arguments[3]);
        else if (field->kind == WIRE_uuid)
            *(struct uuid *)item = topic_id;
        else if (field->kind == WIRE_records)
            *(struct slice *)item = buffer_slice(&batch.bytes);
        else if (strcmp(field->name, "resource_type") == 0)
            field_set_number(field, item, KAFKA_RESOURCE_TOPIC);
    }
}

static void print_item(void *owner, const struct wire_field *field, void *item)
{
    (void)owner;
    if (field_is_number(field))
        printf(" %s=%" PRId64, field->name, field_get_number(field, item));
    else if (field->kind != WIRE_uuid)
        printf(" %s=%.*s", field->name, SLICE_PRINT(*(struct slice *)item));
}

/* A login costs milliseconds, so a connection serves until it is closed. */
static void try_one(int *fd, const struct wire_api *api, int16_t version, bool filled)
{
    if (*fd < 0) {
        *fd = probe_connect(arguments[1]);
        if (arguments[4])
            log_in(*fd, arguments[4], arguments[5]);
    }
    void *body = wire_allocate(api->request(), 1, &arena);
    if (filled)
        fill(api->request(), body);
    if (api == &produce_api)
        ((struct produce_request *)body)->acks = KAFKA_ACKS_ALL;
    void *response = ask(*fd, api, version, body);
    printf("%s %d %s", api->name, version, filled ? "filled" : "bare");
    if (response) {
        probe_visit(api->response(), response, print_item, NULL);
    } else {
        close(*fd);
        *fd = -1;
    }
    puts(response ? " " : " closed");
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 6)
        probe_fail("usage: walker PORT TOPIC NAME [USER PASSWORD]");
    arguments = argv;
    builder_reset(&batch);
    builder_add(&batch, &(struct record){.value = slice_text("walker")});
    builder_finish(&batch);
    const struct api_versions_response *served =
        ask(probe_connect(argv[1]), &api_versions_api, 0, &(struct api_versions_request){0});
    if (served == NULL)
        probe_fail("the greeting is not answered");
    struct metadata_request_topic topic = {.name = slice_text(argv[2])};
    const struct metadata_response *found =
        ask(probe_connect(argv[1]), &metadata_api, metadata_api.max_version,
            &(struct metadata_request){.topics = {.items = &topic, .count = 1}});
    if (found)
        topic_id = found->topics.items->topic_id;
    int fd = -1;
    ARRAY_EACH (each, served->api_keys) {
        const struct wire_api *api = handlers_find(each->api_key)->api;
        if (guard_rule_for(api) == NULL)
            probe_fail("%s has no line in guard_rules.c", api->name);
        for (int16_t version = api->min_version; version <= api->max_version; version++) {
            try_one(&fd, api, version, false);
            try_one(&fd, api, version, true);
        }
    }
    return EXIT_SUCCESS;
}
