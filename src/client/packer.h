/* Compressing batches on worker threads. A zeroed packer is ready. */
#pragma once

#include "base/array.h"
#include "base/loop.h"
#include "record/builder.h"

struct packer_job {
    struct builder builder; /* not to be touched while pending */
    bool pending;
    enum codec_kind kind;
    struct list_link link;
};

struct packer {
    struct list waiting;
    ARRAY(struct bench *) free_benches;
    int busy_benches;
};

/* Stops the loop when the job is no longer pending. */
void packer_submit(struct packer *packer, struct loop *loop, enum codec_kind kind,
                   struct packer_job *job);

/* Runs the loop until the work under way has ended, and forgets the rest. */
void packer_free(struct packer *packer, struct loop *loop);
