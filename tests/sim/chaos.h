/* Faults at random for a fleet. Each run uses only some kinds, so that none is always drowned out
 * by the others, and each fault ends by itself. A node that is down is started again. */
#pragma once

#include "sim/fleet.h"

/* What a run may destroy, beyond what was never flushed. */
enum chaos_loss {
    LOSE_NOTHING,
    LOSE_ONE_DISK,    /* wipes and flipped bits, which need min.insync.replicas of 2 to bear */
    LOSE_COORDINATOR, /* its file, after which it is started with --recover */
    LOSS_KINDS,
};

struct chaos_plan {
    enum chaos_loss loss;

    /* Only one broker at a time loses unflushed writes, as topics that do not flush need. */
    bool spares_caches;
};

/* After fleet_begin(). */
void chaos_begin(struct chaos_plan plan);

/* Runs the world, with faults. */
void chaos_run(int64_t duration_ms);

/* Ends every fault, starts what is down, and runs the world until the fleet is whole. Damage that
 * no read has found yet is still there. */
void chaos_end(void);

/* The one broker that may have lost what it had acknowledged. */
const struct node *chaos_victim(void);
bool chaos_may_have_damaged(const struct node *node);
