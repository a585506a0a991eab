/* Sends a script of requests to brokers on loopback, and prints each field of each answer as
 * STEP, REQUEST:VERSION, PATH and VALUE, with tabs between. transcript.h says how.
 *
 *     reciter SCRIPT RISE PORT...
 *
 * Each request goes at RISE versions above its oldest, or at its newest. A script has one step a
 * line; an indented line continues it, and # starts a comment line.
 *
 *   NAME REQUEST[:VERSIONS] WORD...   VERSIONS is N, N- or -N, and narrows the choice
 *   NAME STEP[:VERSIONS] WORD...      an earlier step again, with more words
 *   NAME await STEP                   reads the answer that STEP left
 *
 * The words are those of words.h, where % stands for RISE, to make names that no other run has,
 * and a value $STEP.FIELD for the last such field in an earlier answer. Besides them:
 *
 *   @2, @2b        go over the connection of that name, to the second PORT; the default is @1
 *   &              leave the answer unread
 *   ?FIELD=VALUE   repeat the request until the answer has that field, and each has that value
 *   ~TEXT          print only the paths that have TEXT; if there are several, any of them
 *
 * A step that builds on another takes over its connection, and none of the other three. */
#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "fault/probe/probe.h"
#include "fault/probe/transcript.h"
#include "fault/probe/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_MS (30 * SECOND_MS)
#define PAUSE_MICROSECONDS 10000

struct step {
    const char *name;
    const struct wire_api *api;
    int lowest_version;
    int highest_version;
    const char *connection;
    ARRAY(const char *) words;

    bool leaves_answer;
    const char *awaited_field;
    const char *awaited_value;
    ARRAY(const char *) filters;

    struct request_header header;
    struct transcript answer;
};

static struct arena arena;
static struct table steps;
static struct table connections;
static const char *rise;
static ARRAY(char *) ports;

static struct step *find_step(const char *name)
{
    struct step *step = table_get(&steps, slice_text(name));
    if (step == NULL)
        probe_fail("no request or step is named %s", name);
    return step;
}

static int *connection_of(const struct step *step)
{
    int *fd = table_get(&connections, slice_text(step->connection));
    long broker = strtol(step->connection, NULL, 10);
    if (broker < 1 || broker > ports.count)
        probe_fail("%s: there is no port for @%s", step->name, step->connection);
    if (fd == NULL) {
        fd = ARENA_NEW(&arena, int);
        *fd = -1;
        table_put(&connections, slice_text(step->connection), fd);
    }
    if (*fd < 0)
        *fd = probe_connect(ports.items[broker - 1]);
    return fd;
}

/* Null if that answer lacks it, so that a difference there shows in the steps that follow. */
static const char *recall(char *field)
{
    const struct step *step = find_step(strsep(&field, "."));
    const char *value = "null";
    ARRAY_EACH (line, step->answer.lines)
        if (field && strcmp(line->name, field) == 0)
            value = line->value;
    return value;
}

static const char *expand(const char *word)
{
    char *rest = (char *)arena_copy(&arena, slice_text(word)).data;
    const char *front = strsep(&rest, "$");
    return rest ? (const char *)arena_printf(&arena, "%s%s", front, recall(rest)).data : word;
}

/* Whether an answer is due. */
static bool send_request(struct step *step)
{
    static int32_t sent;
    long version = step->api->min_version + strtol(rise, NULL, 10);
    version = MIN(version, step->api->max_version);
    version = MAX(MIN(version, step->highest_version), step->lowest_version);
    step->header =
        (struct request_header){step->api->key, (int16_t)version, ++sent, slice_text("reciter")};
    void *body = wire_allocate(step->api->request(), 1, &arena);
    ARRAY_EACH (word, step->words)
        words_apply(step->api, step->header.version, body, expand(*word), &arena);
    struct wire_output output = {0};
    message_write_request(&output, step->api, step->header, body);
    probe_send(*connection_of(step), buffer_slice(&output.bytes));
    wire_output_free(&output);
    return probe_gets_answer(step->api, body);
}

static void read_answer(struct step *step)
{
    static struct transcript_line closed = {"connection", "connection", "closed", "closed"};
    int *fd = connection_of(step);
    struct slice frame = probe_receive(*fd, &arena);
    struct request_header header = step->header;
    if (header.version > step->api->max_version)
        header.version = 0;
    if (frame.data) {
        step->answer = transcript_make(step->name, step->api, header.version,
                                       probe_decode(frame, step->api, header, &arena), &arena);
    } else {
        step->answer = (struct transcript){{&closed, 1, 0}};
        close(*fd);
        *fd = -1;
    }
}

static bool is_as_awaited(const struct step *step)
{
    int32_t matching = 0;
    ARRAY_EACH (line, step->answer.lines) {
        if (strcmp(line->name, step->awaited_field) != 0)
            continue;
        if (strcmp(line->value, step->awaited_value) != 0)
            return false;
        matching++;
    }
    return matching > 0;
}

static void print_answer(const struct step *step)
{
    ARRAY_EACH (line, step->answer.lines) {
        bool wanted = step->filters.count == 0 || strcmp(line->name, "connection") == 0;
        ARRAY_EACH (filter, step->filters)
            wanted |= strstr(line->path, *filter) != NULL;
        if (wanted)
            printf("%s\t%s:%d\t%s\t%s\n", step->name, step->api->name, step->header.version,
                   line->path, line->shown);
    }
}

static void perform(struct step *step)
{
    int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS;
    while (send_request(step) && !step->leaves_answer) {
        read_answer(step);
        if (step->awaited_field == NULL || is_as_awaited(step))
            break;
        if (clock_steady_ms() > deadline_ms) {
            print_answer(step);
            probe_fail("%s: %s does not become %s", step->name, step->awaited_field,
                       step->awaited_value);
        }
        usleep(PAUSE_MICROSECONDS);
    }
}

static void take_origin(struct step *step, char *versions)
{
    const char *origin = strsep(&versions, ":");
    step->api = words_find_api(origin);
    if (step->api == NULL) {
        const struct step *parent = find_step(origin);
        step->api = parent->api;
        step->connection = parent->connection;
        step->lowest_version = parent->lowest_version;
        step->highest_version = parent->highest_version;
        ARRAY_EACH (word, parent->words)
            WIRE_PUSH_VALUE(&arena, step->words, *word);
    }
    if (versions == NULL)
        return;
    const char *lowest = strsep(&versions, "-");
    const char *highest = versions ? versions : lowest;
    step->lowest_version = (int)strtol(lowest, NULL, 10);
    step->highest_version = highest[0] ? (int)strtol(highest, NULL, 10) : INT16_MAX;
}

static void take_word(struct step *step, char *word)
{
    if (word[0] == '@') {
        step->connection = word + 1;
    } else if (word[0] == '&') {
        step->leaves_answer = true;
    } else if (word[0] == '~') {
        WIRE_PUSH_VALUE(&arena, step->filters, word + 1);
    } else if (word[0] == '?' && strchr(word, '=')) {
        step->awaited_field = strsep(&word, "=") + 1;
        step->awaited_value = word;
    } else {
        WIRE_PUSH_VALUE(&arena, step->words, word);
    }
}

static void take_step(char *line)
{
    char *rest;
    struct step *step = ARENA_NEW(&arena, struct step);
    *step = (struct step){
        .name = strtok_r(line, " ", &rest), .highest_version = INT16_MAX, .connection = "1"};
    char *origin = strtok_r(NULL, " ", &rest);
    if (origin == NULL || table_get(&steps, slice_text(step->name)))
        probe_fail("%s: a step needs a name of its own and a request", step->name);
    if (strcmp(origin, "await") == 0) {
        const char *name = step->name;
        *step = *find_step(rest);
        step->name = name;
        read_answer(step);
    } else {
        take_origin(step, origin);
        for (char *word; (word = strtok_r(NULL, " ", &rest));)
            take_word(step, word);
        perform(step);
    }
    table_put(&steps, slice_text(step->name), step);
    print_answer(step);
}

/* With its continued lines joined, and % replaced. */
static char *read_script(const char *path)
{
    struct buffer raw = {0};
    struct buffer script = {0};
    struct error error;
    if (!file_read(path, MIB, &raw, &error))
        probe_fail("%s", error.message);
    for (const char *at = buffer_text(&raw); *at; at++)
        if (*at == '%')
            buffer_append(&script, slice_text(rise));
        else if (at[0] != '\n' || at[1] != ' ')
            buffer_put_byte(&script, (uint8_t)*at);
    char *text = (char *)arena_copy(&arena, buffer_slice(&script)).data;
    buffer_free(&raw);
    buffer_free(&script);
    return text;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        probe_fail("usage: reciter SCRIPT RISE PORT...");
    rise = argv[2];
    ports.items = argv + 3;
    ports.count = argc - 3;
    char *script = read_script(argv[1]);
    for (char *line; (line = strsep(&script, "\n"));)
        if (line[0] != '\0' && line[0] != '#')
            take_step(line);
    return EXIT_SUCCESS;
}
