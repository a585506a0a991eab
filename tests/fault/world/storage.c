#include "fault/world/inside.h"
#include "fault/world/tree.h"

struct storage_faults *storage_faults(struct machine *machine)
{
    return &machine->faults;
}

struct storage_counts *storage_counts(struct machine *machine)
{
    return &machine->counts;
}

int64_t storage_used_bytes(const struct machine *machine)
{
    return tree_used_pages(machine->tree) * PAGE_BYTES;
}

void storage_flush_all(struct machine *machine)
{
    AS_WORLD;
    tree_flush(machine->tree, NULL);
}

void storage_flip_bit(const char *path, int64_t position, int bit)
{
    AS_WORLD;
    struct content *content = disk_content(path);
    uint8_t byte;
    CHECK(content_copy_out(content, &byte, 1, position) == 1);
    byte ^= (uint8_t)(1 << bit);
    content_write(content, SLICE_OF(byte), position);
    content_flush(content);
}

void storage_cut(const char *path, int64_t size)
{
    AS_WORLD;
    content_truncate(disk_content(path), size);
    content_flush(disk_content(path));
}

void storage_wipe(struct machine *machine)
{
    AS_WORLD;
    CHECK_EQUAL(machine->counts.descriptors, 0);
    tree_free(machine->tree);
    machine->tree = tree_create();
}
