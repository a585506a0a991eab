/* Sends crafted requests over one connection to a broker on loopback.
 *
 *     prober PORT STEP...
 *
 * Requests gather, and leave in one write at the next step that waits, or at the end. There it
 * reads the answers that are due. An answer is one line of its fields, or "closed". A step is:
 *
 *   API VERSION WORD...  a request, whose fields have their defaults but for the words of words.h
 *                        and these:
 *       session_id=last  the last session id that came
 *       @BYTE=HEX        overwrites bytes of the last batch
 *       seal             gives it a right checksum again
 *       stray=HEX        adds bytes after the request, within its frame
 *   hex HEX              any bytes
 *   read                 waits for one answer, which need not be due
 *   stall                says so, and reads nothing until it is killed
 *   leave                exits without reading
 */
#include "broker/request.h"
#include "fault/probe/probe.h"
#include "fault/probe/words.h"
#include "record/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct arena arena;
static struct wire_output unsent;
static ARRAY(struct request_header) due;
static int32_t answered;
static int32_t last_session_id;

static void add_hex(const char *hex)
{
    words_put_hex(buffer_extend(&unsent.bytes, strlen(hex) / 2), hex);
}

static void add_request(const struct wire_api *api, char *words)
{
    struct request_header header = {api->key, (int16_t)strtol(strsep(&words, " "), NULL, 10),
                                    due.count, slice_text("prober")};
    void *body = wire_allocate(api->request(), 1, &arena);
    const char *stray = "";
    for (char *word; (word = strsep(&words, " "));) {
        if (word[0] == '@') {
            long at = strtol(word + 1, &word, 10);
            words_put_hex(words_last_batch() + at, word + 1);
        } else if (strcmp(word, "seal") == 0) {
            words_seal_batch();
        } else if (strcmp(word, "session_id=last") == 0) {
            ((struct fetch_request *)body)->session_id = last_session_id;
        } else if (strncmp(word, "stray=", 6) == 0) {
            stray = word + 6;
        } else if (word[0] != '\0') {
            words_apply(api, header.version, body, word, &arena);
        }
    }
    size_t start = unsent.bytes.size;
    message_write_request(&unsent, api, header, body);
    add_hex(stray);
    bytes_store32(unsent.bytes.data + start, (int32_t)(unsent.bytes.size - start - 4));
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
            add_hex(words);
        } else if (words_find_api(verb)) {
            add_request(words_find_api(verb), words);
        } else {
            probe_fail("no request is named %s", verb);
        }
    }
    while (answered < due.count)
        print_answer(fd);
    return EXIT_SUCCESS;
}
