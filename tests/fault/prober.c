/* Sends crafted requests over one connection to a broker on loopback.
 *
 *     prober PORT STEP...
 *
 * Requests gather, and leave in one write at the next step that waits, or at the end. There it
 * reads the answers that are due. An answer is one line of its fields, or "closed". A step is:
 *
 *   API VERSION WORD...  a request, whose fields have their defaults but for these words:
 *       a.b=VALUE        sets a field in the last item of each array; "last" is the last session id
 *       a.b*COUNT        repeats an array's last item until it has that many
 *       a.records=x,y    a batch of those values
 *       @BYTE=HEX        overwrites bytes of that batch
 *       seal             gives it a right checksum again
 *   hex HEX              any bytes
 *   read                 waits for one answer, which need not be due
 *   stall                says so, and reads nothing until it is killed
 *   leave                exits without reading
 */
#include "broker/request.h"
#include "fault/probe/probe.h"
#include "record/builder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct arena arena;
static struct wire_output unsent;
static ARRAY(struct request_header) due;
static int32_t answered;
static int32_t last_session_id;
static struct builder last_batch;

static const struct wire_api *find_api(const char *name)
{
    for (int16_t key = 0; key < INT8_MAX; key++)
        if (handlers_find(key) && strcmp(handlers_find(key)->api->name, name) == 0)
            return handlers_find(key)->api;
    probe_fail("no request is named %s", name);
}

static const struct wire_field *find_field(const struct wire_type *type, const char *name)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    probe_fail("no field is named %s", name);
}

static void put_hex(uint8_t *to, const char *hex)
{
    for (; hex[0] && hex[1]; hex += 2)
        *to++ = (uint8_t)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16);
}

static struct slice make_batch(struct slice values)
{
    builder_reset(&last_batch);
    for (struct record record = {0}; slice_split(&values, ',', &record.value);)
        builder_add(&last_batch, &record);
    return builder_finish(&last_batch);
}

static void repeat_last(const struct wire_field *field, wire_array *array, int32_t count)
{
    uint8_t *items = arena_allocate(&arena, (size_t)count, field->size);
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(items + i * field->size,
               array->items + MIN(i, (size_t)array->count - 1) * field->size, field->size);
    *array = (wire_array){items, count, count};
}

static void set_field(const struct wire_type *type, uint8_t *value, char *word)
{
    char *rest = word + strcspn(word, ".=*");
    char sign = *rest;
    *rest++ = '\0';
    const struct wire_field *field = find_field(type, word);
    uint8_t *item = value + field->offset;
    if (field->is_array) {
        wire_array *array = (wire_array *)item;
        if (array->count <= 0)
            probe_fill_array(field, array, 1, &arena);
        if (sign == '*') {
            repeat_last(field, array, (int32_t)strtol(rest, NULL, 10));
            return;
        }
        item = array->items + (size_t)(array->count - 1) * field->size;
    }
    if (field->kind == WIRE_struct)
        set_field(field->type(), item, rest);
    else if (field_is_number(field))
        field_set_number(field, item,
                         strcmp(rest, "last") == 0 ? last_session_id : strtoll(rest, NULL, 10));
    else
        *(struct slice *)item =
            field->kind == WIRE_records ? make_batch(slice_text(rest)) : slice_text(rest);
}

static void add_request(const struct wire_api *api, char *words)
{
    struct request_header header = {api->key, (int16_t)strtol(strsep(&words, " "), NULL, 10),
                                    due.count, slice_text("prober")};
    void *body = wire_allocate(api->request(), 1, &arena);
    for (char *word; (word = strsep(&words, " "));) {
        if (word[0] == '@') {
            long at = strtol(word + 1, &word, 10);
            put_hex(last_batch.bytes.data + at, word + 1);
        } else if (strcmp(word, "seal") == 0) {
            batch_parse(buffer_slice(&last_batch.bytes), &last_batch.batch);
            batch_seal(&last_batch.batch, last_batch.bytes.data);
        } else if (word[0] != '\0') {
            set_field(api->request(), body, word);
        }
    }
    message_write_request(&unsent, api, header, body);
    if (probe_gets_answer(api, body))
        *ARRAY_PUSH(due) = header;
}

/* As OFFSET:VALUE,... */
static void print_records(struct slice batches)
{
    struct record_reader reader = {0};
    struct error error;
    const char *comma = "";
    for (struct batch batch;
         batch_next(&batches, &batch) && record_reader_open(&reader, &batch, &error);)
        for (struct record record; record_next(&reader, &record); comma = ",")
            printf("%s%" PRId64 ":%.*s", comma, record.offset, SLICE_PRINT(record.value));
    record_reader_free(&reader);
}

static void print_item(void *owner, const struct wire_field *field, void *item)
{
    (void)owner;
    printf(" %s=", field->name);
    if (field_is_number(field))
        printf("%" PRId64, field_get_number(field, item));
    else if (field->kind == WIRE_records)
        print_records(*(struct slice *)item);
    else if ((field->kind == WIRE_string || strcmp(field->name, "auth_bytes") == 0) &&
             ((struct slice *)item)->data)
        printf("%.*s", SLICE_PRINT(*(struct slice *)item));
    if (strcmp(field->name, "session_id") == 0)
        last_session_id = *(int32_t *)item;
}

static void send_all(int fd)
{
    probe_send(fd, buffer_slice(&unsent.bytes));
    wire_output_free(&unsent);
}

static void print_answer(int fd)
{
    send_all(fd);
    struct slice frame = probe_receive(fd, &arena);
    if (frame.data == NULL) {
        puts("closed");
        exit(EXIT_SUCCESS);
    }
    if (answered == due.count)
        probe_fail("an answer came that was not due");
    struct request_header header = due.items[answered++];
    const struct wire_api *api = handlers_find(header.key)->api;
    if (header.version > api->max_version)
        header.version = 0;
    fputs(api->name, stdout);
    probe_visit(api->response(), probe_decode(frame, api, header, &arena), print_item, NULL);
    puts(" ");
}

int main(int argc, char **argv)
{
    if (argc < 3)
        probe_fail("usage: prober PORT STEP...");
    setlinebuf(stdout);
    int fd = probe_connect(argv[1]);
    for (int i = 2; i < argc; i++) {
        char *words = argv[i];
        const char *verb = strsep(&words, " ");
        if (strcmp(verb, "read") == 0) {
            print_answer(fd);
        } else if (strcmp(verb, "leave") == 0) {
            send_all(fd);
            return EXIT_SUCCESS;
        } else if (strcmp(verb, "stall") == 0) {
            send_all(fd);
            puts("stalled");
            pause();
        } else if (words == NULL) {
            probe_fail("%s needs more words", verb);
        } else if (strcmp(verb, "hex") == 0) {
            put_hex(buffer_extend(&unsent.bytes, strlen(words) / 2), words);
        } else {
            add_request(find_api(verb), words);
        }
    }
    while (answered < due.count)
        print_answer(fd);
    return EXIT_SUCCESS;
}
