#include "cli/produce/expander.h"

#include <errno.h>
#include <unistd.h>

#define PACKED_BYTES (128 * KIB)
#define PLAIN_BYTES MIB

/* While `pending`, all but that belongs to the worker. */
struct expander {
    struct loop *loop;
    bool pending;
    int fd;
    const struct packing *packing;
    void *member; /* the state of the one that is being unpacked, or NULL between two */
    bool had_member;
    bool ended;
    bool failed;
    struct error failure;
    struct packing_flow flow;
    uint8_t packed[PACKED_BYTES];
    uint8_t plain[PLAIN_BYTES];
};

static bool refill(struct expander *expander, struct error *error)
{
    ssize_t count =
        TEMP_FAILURE_RETRY(read(expander->fd, expander->packed, sizeof expander->packed));
    if (count < 0)
        return error_system(error, "read failed");
    expander->flow.in = slice_make(expander->packed, (size_t)count);
    expander->ended = count == 0;
    return count > 0 || (expander->member == NULL && expander->had_member) ||
           error_set(error, ERROR_FAILED, "the %s data is cut short", expander->packing->name);
}

/* A member may be followed by padding, as on a tape. */
static void begin_member(struct expander *expander)
{
    struct slice *in = &expander->flow.in;
    while (expander->had_member && in->size > 0 && in->data[0] == 0)
        *in = slice_after(*in, 1);
    if (in->size > 0)
        expander->member = expander->packing->open();
}

static bool step(struct expander *expander, struct error *error)
{
    const struct packing *packing = expander->packing;
    if (expander->member == NULL) {
        begin_member(expander);
        return true;
    }
    enum packing_result result = packing->step(expander->member, &expander->flow);
    if (result == PACKING_FOREIGN)
        return error_set(error, ERROR_FAILED,
                         expander->had_member ? "other bytes follow the %s data"
                                              : "it is not in %s format",
                         packing->name);
    if (result == PACKING_DAMAGED)
        return error_set(error, ERROR_FAILED, "the %s data is damaged", packing->name);
    if (result == PACKING_GREEDY)
        return error_set(error, ERROR_FAILED, "the %s data needs more than %d MiB to unpack",
                         packing->name, (int)(PACKING_MEMORY_BYTES / MIB));
    if (result == PACKING_ENDED) {
        packing->close(expander->member);
        expander->member = NULL;
        expander->had_member = true;
    }
    return true;
}

static void unpack(void *owner)
{
    struct expander *expander = owner;
    struct packing_flow *flow = &expander->flow;
    struct error *error = &expander->failure;
    flow->out = expander->plain;
    flow->room = sizeof expander->plain;
    /* A library may hold output back, so more input is due only once it has had its turn. */
    while (flow->room > 0 && !expander->ended && !expander->failed)
        expander->failed = !step(expander, error) ||
                           (flow->in.size == 0 && flow->room > 0 && !refill(expander, error));
}

static void on_unpacked(void *owner)
{
    struct expander *expander = owner;
    expander->pending = false;
    loop_stop(expander->loop);
}

static void start(struct expander *expander)
{
    expander->pending = true;
    job_submit(expander->loop, LANE_COMPUTE, unpack, on_unpacked, expander);
}

static void await(struct expander *expander)
{
    while (expander->pending)
        loop_run(expander->loop);
}

struct expander *expander_open(struct loop *loop, int fd, const struct packing *packing)
{
    struct expander *expander = MEMORY_NEW(struct expander);
    expander->loop = loop;
    expander->fd = fd;
    expander->packing = packing;
    start(expander);
    return expander;
}

bool expander_read(struct expander *expander, struct buffer *out, struct error *error)
{
    await(expander);
    size_t size = sizeof expander->plain - expander->flow.room;
    if (size == 0 && expander->failed) {
        *error = expander->failure;
        return false;
    }
    buffer_append(out, slice_make(expander->plain, size));
    start(expander);
    return true;
}

void expander_close(struct expander *expander)
{
    if (expander == NULL)
        return;
    await(expander);
    if (expander->member)
        expander->packing->close(expander->member);
    memory_free(expander);
}
