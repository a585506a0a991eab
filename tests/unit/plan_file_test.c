/* Reading plans, however they are laid out or damaged. */
#include "cli/admin/plan_file.h"
#include "unit/dice.h"
#include "unit/test.h"

#define MOVES 20

static const char *one_of(struct dice *dice, const char *a, const char *b, const char *c)
{
    return (const char *[]){a, b, c}[dice_below(dice, 3)];
}

static void write_brokers(struct dice *dice, struct broker_set *set, struct buffer *text)
{
    for (int64_t i = dice_between(dice, 1, REPLICAS_MAX); i > 0; i--)
        broker_set_add(set, (int32_t)dice_skewed(dice, INT32_MAX));
    buffer_printf(text, "%s", one_of(dice, " ", "\t", " \t  "));
    BROKER_SET_EACH (id, *set)
        buffer_printf(text, "%s%d", id_index > 0 ? "," : "", id);
}

/* The last partition comes first. */
static void write_plan(struct dice *dice, struct move moves[MOVES], struct buffer *text)
{
    for (int32_t i = MOVES - 1; i >= 0; i--) {
        buffer_printf(text, "%s%st %d", one_of(dice, "", "\r\n", "# t 0 1 2\n"),
                      one_of(dice, "", " ", "\t"), i);
        write_brokers(dice, &moves[i].from, text);
        write_brokers(dice, &moves[i].to, text);
        buffer_printf(text, "%s", one_of(dice, "\n", " \r\n", " # why\n"));
    }
}

SEEDED_TEST(layout_and_order_make_no_difference, 100)
{
    struct move moves[MOVES] = {0};
    struct buffer text = {0};
    struct plan plan = {0};
    struct error error;
    write_plan(&(struct dice){seed}, moves, &text);
    CHECK_OK(plan_file_parse(buffer_slice(&text), &plan, &error));
    CHECK_EQUAL(plan.moves.count, MOVES);
    for (int32_t i = 0; i < MOVES; i++) {
        const struct move *move = &plan.moves.items[i];
        CHECK(move->partition == i && broker_set_equal(&move->from, &moves[i].from) &&
              broker_set_equal(&move->to, &moves[i].to));
    }
    plan_free(&plan);
    buffer_free(&text);
}

SEEDED_TEST(a_damaged_plan_is_refused_by_line_or_holds_only_possible_moves, 2000)
{
    struct dice dice = {seed};
    struct buffer text = {0};
    struct plan plan = {0};
    struct error error;
    write_plan(&dice, (struct move[MOVES]){0}, &text);
    dice_mutate(&dice, &text);
    if (!plan_file_parse(buffer_slice(&text), &plan, &error))
        CHECK(error.kind == ERROR_USAGE && strncmp(error.message, "line ", 5) == 0);
    ARRAY_EACH (move, plan.moves)
        CHECK(move->partition >= 0 && move->to.count >= 1 && move->to.count <= REPLICAS_MAX);
    plan_free(&plan);
    buffer_free(&text);
}
