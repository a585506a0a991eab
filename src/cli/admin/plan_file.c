#include "cli/admin/plan_file.h"

#include "cli/report.h"
#include "wire/kafka.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { TOPIC, PARTITION, FROM, TO, FIELDS };

bool plan_file_print(const struct plan *plan, bool json, struct error *error)
{
    struct report report;
    report_start(&report, "topic partition from to", json);
    ARRAY_EACH (move, plan->moves) {
        report_text(&report, slice_text(move->topic));
        report_number(&report, move->partition);
        report_numbers(&report, move->from.ids, move->from.count);
        report_numbers(&report, move->to.ids, move->to.count);
    }
    return report_finish(&report, error);
}

/* Takes the next word off `rest`, without the quotes that a spreadsheet may put around it. */
static bool next_word(struct slice *rest, struct slice *word)
{
    *rest = slice_trim(*rest);
    *word = slice_make(rest->data, 0);
    while (word->size < rest->size && !isspace(rest->data[word->size]))
        word->size++;
    *rest = slice_after(*rest, word->size);
    if (word->size > 2 && word->data[0] == '"' && word->data[word->size - 1] == '"')
        *word = slice_make(word->data + 1, word->size - 2);
    return word->size > 0;
}

static bool parse_number(struct slice word, int32_t *number)
{
    int64_t value;
    if (!slice_to_int64(word, &value) || value < 0 || value > INT32_MAX)
        return false;
    *number = (int32_t)value;
    return true;
}

static bool parse_brokers(struct slice word, struct broker_set *set, struct error *error)
{
    int32_t id;
    for (struct slice rest = word, part; slice_split(&rest, ',', &part);) {
        if (!parse_number(part, &id))
            return error_set(error, ERROR_USAGE, "'%.*s' is not a list of broker ids, as 1,2,3 is",
                             SLICE_PRINT(word));
        if (broker_set_has(set, id))
            return error_set(error, ERROR_USAGE, "'%.*s' names broker %d twice", SLICE_PRINT(word),
                             id);
        if (set->count == REPLICAS_MAX)
            return error_set(error, ERROR_USAGE, "a partition can have %d replicas at most",
                             REPLICAS_MAX);
        broker_set_add(set, id);
    }
    return true;
}

/* As a terminal shows it. */
static bool is_header(const struct slice words[FIELDS])
{
    static const char *const names[FIELDS] = {"topic", "partition", "from", "to"};
    for (int i = 0; i < FIELDS; i++)
        if (words[i].size != strlen(names[i]) ||
            strncasecmp((const char *)words[i].data, names[i], words[i].size) != 0)
            return false;
    return true;
}

static bool parse_line(struct slice line, int32_t number, struct plan *plan, struct error *error)
{
    struct slice rest;
    slice_split(&line, '#', &rest);
    struct slice words[FIELDS + 1];
    int count = 0;
    while (count <= FIELDS && next_word(&rest, &words[count]))
        count++;
    if (count == 0 || (count == FIELDS && is_header(words)))
        return true;
    if (count != FIELDS)
        return error_set(error, ERROR_USAGE,
                         "expected TOPIC PARTITION FROM TO with blanks between, as in "
                         "'access 0 1,2 1,3'");
    struct move move = {.line = number};
    if (!kafka_topic_name_check(words[TOPIC], error))
        return false;
    if (!parse_number(words[PARTITION], &move.partition))
        return error_set(error, ERROR_USAGE, "'%.*s' is not a partition's number",
                         SLICE_PRINT(words[PARTITION]));
    if (!parse_brokers(words[FROM], &move.from, error) ||
        !parse_brokers(words[TO], &move.to, error))
        return false;
    move.topic = (const char *)arena_copy(&plan->arena, words[TOPIC]).data;
    *ARRAY_PUSH(plan->moves) = move;
    return true;
}

static int compare_moves(const void *left, const void *right)
{
    const struct move *a = left;
    const struct move *b = right;
    int order = strcmp(a->topic, b->topic);
    return order != 0                     ? order
           : a->partition != b->partition ? a->partition - b->partition
                                          : a->line - b->line;
}

bool plan_file_parse(struct slice text, struct plan *plan, struct error *error)
{
    int32_t number = 1;
    for (struct slice line; slice_split(&text, '\n', &line); number++)
        if (!parse_line(line, number, plan, error))
            return error_wrap(error, "line %d", number);
    if (plan->moves.count > 1)
        qsort(plan->moves.items, (size_t)plan->moves.count, sizeof *plan->moves.items,
              compare_moves);
    ARRAY_EACH (move, plan->moves)
        if (!plan_starts_topic(plan, move) && move[-1].partition == move->partition)
            return error_set(error, ERROR_USAGE, "line %d: %s-%d is on line %d too", move->line,
                             move->topic, move->partition, move[-1].line);
    return true;
}
