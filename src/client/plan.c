#include "client/plan.h"

void plan_free(struct plan *plan)
{
    ARRAY_FREE(plan->moves);
    arena_free(&plan->arena);
}

bool plan_starts_topic(const struct plan *plan, const struct move *move)
{
    return move == plan->moves.items || strcmp(move[-1].topic, move->topic) != 0;
}

void plan_drop_idle(struct plan *plan)
{
    int32_t kept = 0;
    ARRAY_EACH (move, plan->moves)
        if (!broker_set_equal(&move->from, &move->to))
            plan->moves.items[kept++] = *move;
    plan->moves.count = kept;
}
