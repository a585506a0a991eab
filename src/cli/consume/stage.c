#include "cli/consume/stage.h"

#include "cli/consume/child.h"
#include "cli/consume/receipt.h"

#include <inttypes.h>
#include <sysexits.h>

struct stage {
    struct outlet outlet;
    struct share *share;
    const char *command;
    struct onward onward;
};

/* A bundle's records from `first` to before `end`. */
struct slab {
    const struct bundle *bundle;
    int64_t first;
    int64_t end;
};

static struct stage *stage_of(struct outlet *outlet)
{
    return CONTAINER_OF(outlet, struct stage, outlet);
}

static bool run_command(const struct stage *stage, struct slab slab, struct child *child,
                        struct error *error)
{
    const struct span *span = &slab.bundle->claim->span;
    char *variables[] = {
        memory_printf("MQ_TOPIC=%s", span->topic),
        memory_printf("MQ_PARTITION=%d", span->partition),
        memory_printf("MQ_FIRST_OFFSET=%" PRId64, bundle_offset(slab.bundle, slab.first)),
        memory_printf("MQ_LAST_OFFSET=%" PRId64, bundle_offset(slab.bundle, slab.end - 1)), NULL};
    child->command = stage->command;
    child->variables = variables;
    child->input = bundle_text(slab.bundle, slab.first, slab.end);
    bool ran = child_run(child, stage->share->client->loop, error);
    child->variables = NULL;
    for (char **each = variables; *each; each++)
        memory_free(*each);
    return ran;
}

static bool blame(struct slab slab, struct error *error)
{
    const struct span *span = &slab.bundle->claim->span;
    return error_wrap(error, "topic %s, partition %d, offsets %" PRId64 " to %" PRId64, span->topic,
                      span->partition, bundle_offset(slab.bundle, slab.first),
                      bundle_offset(slab.bundle, slab.end - 1));
}

static bool report(const struct stage *stage, struct slab slab, const struct child *child,
                   struct error *error)
{
    const char *outcome = stage->share->commit == SHARE_BEFORE  ? "; they will not come again"
                          : stage->share->commit == SHARE_AFTER ? "; they are not committed"
                                                                : "";
    error_format(error, ERROR_RETRY, "the command %s %d%s",
                 child->signal_number ? "was ended by signal" : "exited with status",
                 child->signal_number ? child->signal_number : child->exit_status, outcome);
    return blame(slab, error);
}

/* `output` is the command's, or NULL if it has rejected the slab's one record. */
static bool complete(struct stage *stage, struct slab slab, struct spool *output,
                     struct error *error)
{
    struct onward *onward = &stage->onward;
    struct claim *claim = slab.bundle->claim;
    if (stage->share->commit == SHARE_AFTER && onward->into == NULL &&
        !receipt_flush(stage->share->client->loop, error))
        return false;
    if (stage->share->commit != SHARE_BEFORE) {
        if (!share_confirm(stage->share, error))
            return false;
        if (share_is_lost(stage->share))
            return true;
        claim->done =
            slab.end < slab.bundle->count ? bundle_offset(slab.bundle, slab.end) : claim->taken;
    }
    bool sound = onward_begin(onward, error);
    if (sound && output == NULL)
        sound = onward_reject(onward, &claim->span, bundle_record(slab.bundle, slab.first), error);
    else if (sound && onward->into)
        sound = onward_feed(onward, &claim->span, output, error) || blame(slab, error);
    return onward_commit(onward, sound, error);
}

static bool process(struct stage *stage, struct slab slab, struct error *error)
{
    if (stage->share->commit != SHARE_BEFORE) {
        if (!share_confirm(stage->share, error))
            return false;
        if (share_must_stop(stage->share))
            return true;
    }
    struct spool output = {0};
    struct child child = {.output = stage->onward.into ? &output : NULL};
    bool sound = run_command(stage, slab, &child, error);
    bool accepted = child.signal_number == 0 && child.exit_status == 0;
    sound = sound && (!accepted || complete(stage, slab, &output, error));
    spool_free(&output);
    if (!sound || accepted)
        return sound;
    if (child.exit_status != EX_DATAERR || stage->onward.dead_letter == NULL)
        return report(stage, slab, &child, error);
    if (slab.end - slab.first == 1)
        return complete(stage, slab, NULL, error);
    int64_t middle = slab.first + (slab.end - slab.first) / 2;
    return process(stage, (struct slab){slab.bundle, slab.first, middle}, error) &&
           process(stage, (struct slab){slab.bundle, middle, slab.end}, error);
}

static bool run_each(struct outlet *outlet, struct list *bundles, struct error *error)
{
    struct stage *stage = stage_of(outlet);
    struct share *share = stage->share;
    LIST_EACH (bundle, bundles, struct bundle, link) {
        if (share_must_stop(share))
            break;
        if (share->commit == SHARE_BEFORE) {
            bundle->claim->done = bundle->claim->taken;
            if (!share_commit(share, error))
                return false;
            if (bundle->claim->committed != bundle->claim->done) {
                bundle->claim->done = bundle->claim->committed;
                break;
            }
        }
        if (!process(stage, (struct slab){bundle, 0, bundle->count}, error))
            return false;
    }
    return true;
}

static bool prepare(struct outlet *outlet, const struct bookmarks *bookmarks, struct error *error)
{
    (void)bookmarks;
    return onward_open(&stage_of(outlet)->onward, error);
}

static void close_stage(struct outlet *outlet)
{
    onward_close(&stage_of(outlet)->onward);
    memory_free(stage_of(outlet));
}

struct outlet *stage_open(const struct onward *onward, const char *command, int64_t batch_records)
{
    struct stage *stage = MEMORY_NEW(struct stage);
    *stage = (struct stage){.share = onward->share, .command = command, .onward = *onward};
    stage->outlet = (struct outlet){.batch_records = batch_records,
                                    .keeps_records = onward->dead_letter != NULL,
                                    .prepare = prepare,
                                    .deliver = run_each,
                                    .close = close_stage};
    return &stage->outlet;
}
