/* The simulated disks, which keep what Linux promises and no more.
 *
 * A file's bytes and size last once it is flushed. A creation, rename or removal lasts once its
 * directory is flushed. At a power loss each other change is kept or dropped on its own, and a
 * write may be torn into any set of its 512-byte sectors. A rename is never torn.
 *
 * Using a descriptor that is closed, or is another process's, fails the test. */
#pragma once

#include "fault/world/world.h"

/* Set them at any time; zero is none. A countdown strikes once, at the Nth such call from now. */
struct storage_faults {
    int64_t space_bytes;     /* ENOSPC beyond it; overwrites and allocated space still succeed */
    int64_t descriptors_max; /* EMFILE beyond it */
    int64_t read_fails_in;   /* EIO */
    int64_t write_fails_in;  /* EIO, after some of the bytes */
    int64_t flush_fails_in;  /* EIO; the unflushed bytes are lost, and a retry succeeds */
    int64_t power_fails_in;  /* counts every disk call made inside world_call() or a callback */
    int64_t process_dies_in; /* likewise */
    int cache_miss_percent;  /* of disk_read_cached() */
};

/* A test may reset all but `descriptors`. */
struct storage_counts {
    int64_t calls;
    int64_t read_bytes;
    int64_t written_bytes;
    int64_t flushes;         /* of files and directories */
    int64_t flushes_on_loop; /* those of them made outside a job */
    int64_t descriptors;
    int64_t descriptors_peak;
};

struct storage_faults *storage_faults(struct machine *machine);
struct storage_counts *storage_counts(struct machine *machine);

/* In whole pages. A removed file counts until it is closed. */
int64_t storage_used_bytes(const struct machine *machine);

/* Makes everything last, as sync(1) does. */
void storage_flush_all(struct machine *machine);

/* Damage behind the processes' backs. The file is flushed first. */
void storage_flip_bit(const char *path, int64_t position, int bit);
void storage_cut(const char *path, int64_t size);

/* Puts in an empty disk. No file may be open. */
void storage_wipe(struct machine *machine);
