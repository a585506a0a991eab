/* A store on a simulated machine, for the tests of src/log. The test runs as the store's process
 * from rig_open() on, so it can call log.h directly. */
#pragma once

#include "fault/world/storage.h"
#include "log/archive.h"
#include "unit/test.h"

#define RIG_DIRECTORY "/m/data"

struct rig {
    struct machine *machine;
    struct storage_faults *faults;
    struct storage_counts *counts;
    struct process *process;
    struct store *store;
    int open_files_max;
    size_t cleaner_keys_max;
    void (*changed)(struct log *log); /* optional */
    bool failed;
    struct error error; /* of the last call that returned false, or of the store's failure */
};

extern struct rig rig;

/* No limits, and every append flushed. */
extern const struct log_settings rig_settings;

/* Makes a world with an empty data directory, and no process yet. */
void rig_begin(uint64_t seed);

/* Starts a process and recovers the store. False if that fails or the process dies of a fault. */
bool rig_try_open(void);
void rig_open(void);

/* Shuts down in order, and checks that nothing leaks. False if the process died first. */
bool rig_close(void);

/* Closes the store if its process lives, and ends the world. */
void rig_end(void);

/* Cuts the power and recovers. */
void rig_lose_power(void);

/* Runs until the process has nothing left to do but wait for its timers. */
void rig_settle(void);

struct log_id rig_id(int32_t partition);

/* A partition of the topic "t". */
struct log *rig_find(int32_t partition);

/* Ready for appends. */
struct log *rig_create(int32_t partition, const struct log_settings *settings);

/* The usual start: partition 0 in a fresh store. */
struct log *rig_begin_with_log(uint64_t seed, const struct log_settings *settings);

struct path rig_segment_path(int32_t partition, int64_t base_offset);

/* What to put in a batch. Zeroed is one record with an empty value and no producer. */
struct recipe {
    int64_t gap; /* offsets to skip before it */
    int32_t leader_epoch;
    int32_t more_records;
    const char *keys; /* a record for each word: -KEY is a tombstone, and . has no key */
    enum codec_kind codec;
    size_t value_bytes;
    int64_t timestamp_ms; /* of its first record; each next is a millisecond later */
    int64_t producer_id;  /* 0 for none */
    int16_t producer_epoch;
    int32_t sequence;
    enum { RECIPE_PLAIN, RECIPE_IN_TRANSACTION, RECIPE_COMMIT, RECIPE_ABORT } kind;
};

/* A batch unlike any other, to follow `end_offset`. Its bytes last until the next call. */
struct batch rig_batch(int64_t end_offset, struct recipe recipe);

bool rig_try_append(struct log *log, struct recipe recipe);

/* Appends that many batches of one record, waits for their flush and commits them. */
void rig_fill(struct log *log, int count, size_t value_bytes);

typedef void rig_visitor(void *owner, const struct batch *batch);

/* Checks and visits the batches of a finished read, and releases them. `visit` may be NULL. */
void rig_take(struct log_read *read, rig_visitor *visit, void *owner);

/* Reads from `offset` until the log ends or a read fails, and returns how far it got. */
int64_t rig_read(struct log *log, int64_t offset, rig_visitor *visit, void *owner);
