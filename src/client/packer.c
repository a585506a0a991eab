#include "client/packer.h"

/* As many as the loop has threads for computing. */
#define BENCHES_MAX 4

#define SCRATCH_KEPT_BYTES (2 * MIB)

/* What one worker needs, kept from batch to batch. */
struct bench {
    struct packer *packer;
    struct loop *loop;
    struct packer_job *job;
    struct codec codec;
    struct buffer scratch;
};

static void start_next(struct packer *packer, struct loop *loop);

static void pack(void *owner)
{
    struct bench *bench = owner;
    builder_compress(&bench->job->builder, bench->job->kind, &bench->codec, &bench->scratch);
    if (bench->scratch.capacity > SCRATCH_KEPT_BYTES)
        buffer_free(&bench->scratch);
}

static void on_packed(void *owner)
{
    struct bench *bench = owner;
    struct packer *packer = bench->packer;
    bench->job->pending = false;
    packer->busy_benches--;
    *ARRAY_PUSH(packer->free_benches) = bench;
    start_next(packer, bench->loop);
    loop_stop(bench->loop);
}

static void start_next(struct packer *packer, struct loop *loop)
{
    if (packer->waiting.count == 0 || packer->busy_benches == BENCHES_MAX)
        return;
    struct bench *bench = packer->free_benches.count > 0
                              ? packer->free_benches.items[--packer->free_benches.count]
                              : MEMORY_NEW(struct bench);
    bench->packer = packer;
    bench->loop = loop;
    bench->job = LIST_SHIFT(&packer->waiting, struct packer_job, link);
    packer->busy_benches++;
    job_submit(loop, LANE_COMPUTE, pack, on_packed, bench);
}

void packer_submit(struct packer *packer, struct loop *loop, enum codec_kind kind,
                   struct packer_job *job)
{
    job->pending = true;
    job->kind = kind;
    list_append(&packer->waiting, &job->link);
    start_next(packer, loop);
}

void packer_free(struct packer *packer, struct loop *loop)
{
    packer->waiting = (struct list){0};
    while (packer->busy_benches > 0)
        loop_run(loop);
    ARRAY_EACH (bench, packer->free_benches) {
        codec_free(&(*bench)->codec);
        buffer_free(&(*bench)->scratch);
        memory_free(*bench);
    }
    ARRAY_FREE(packer->free_benches);
}
