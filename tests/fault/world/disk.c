/* disk.h in the simulated world: paths, descriptors and faults. */
#include "base/disk.h"

#include "fault/world/inside.h"
#include "fault/world/tree.h"

#include <errno.h>

/* Far from any real descriptor, so that mixing the two up shows. */
#define FIRST_FD 100000

struct descriptor {
    struct node *node; /* NULL if it is free */
    struct machine *machine;
    struct process *process;
    bool writable;
};

/* What a path names. `node` is NULL if only its directory exists. */
struct target {
    struct machine *machine;
    struct place place;
    struct node *node;
};

static ARRAY(struct descriptor) descriptors;

static bool refuse(int number)
{
    errno = number;
    return false;
}

static bool strikes(int64_t *countdown)
{
    return *countdown > 0 && --*countdown == 0;
}

/* Every call starts here, and may end here. */
static void begin_call(struct machine *machine)
{
    world_yield();
    machine->counts.calls++;
    if (!world_can_unwind() || world.running == NULL)
        return;
    if (strikes(&machine->faults.power_fails_in))
        machine_lose_power(machine);
    if (strikes(&machine->faults.process_dies_in))
        process_kill(world.running);
}

static bool next_name(struct slice *rest, struct slice *name)
{
    while (slice_split(rest, '/', name))
        if (name->size > 0 && !slice_is(*name, "."))
            return true;
    return false;
}

/* Takes the machine's name off the front of a path. */
static struct machine *machine_of(struct slice *path)
{
    struct slice name;
    bool absolute = path->size > 0 && path->data[0] == '/';
    return absolute && next_name(path, &name) ? machine_find(name) : NULL;
}

static bool walk(const char *path, struct target *target)
{
    struct slice rest = slice_text(path);
    struct machine *machine = machine_of(&rest);
    if (machine == NULL)
        return refuse(ENOENT);
    if (world.running && world.running->machine != machine)
        FAIL("a process on %s reached for %s", world.running->machine->name, path);
    *target = (struct target){.machine = machine, .node = machine->tree->root};
    for (struct slice name; next_name(&rest, &name);) {
        if (target->node == NULL || !target->node->is_directory)
            return refuse(target->node ? ENOTDIR : ENOENT);
        if (name.size > NAME_MAX)
            return refuse(ENAMETOOLONG);
        target->place = (struct place){target->node, name};
        target->node = tree_get(target->place);
    }
    return true;
}

static bool resolve(const char *path, struct target *target)
{
    struct slice rest = slice_text(path);
    struct machine *machine = machine_of(&rest);
    if (machine)
        begin_call(machine);
    return walk(path, target);
}

static bool find(const char *path, struct target *target)
{
    return resolve(path, target) && (target->node || refuse(ENOENT));
}

static bool find_directory(const char *path, struct target *target)
{
    return find(path, target) && (target->node->is_directory || refuse(ENOTDIR));
}

struct content *disk_content(const char *path)
{
    struct target target;
    if (!walk(path, &target) || target.node == NULL)
        FAIL("there is no %s", path);
    return &target.node->content;
}

static struct descriptor *look_up(int fd)
{
    int index = fd - FIRST_FD;
    if (index < 0 || index >= descriptors.count || descriptors.items[index].node == NULL ||
        descriptors.items[index].process != world.running)
        FAIL("descriptor %d is not open in this process", fd);
    return &descriptors.items[index];
}

/* Looked up twice, since the loop may close it while a job is on its way here. */
static struct descriptor use(int fd)
{
    begin_call(look_up(fd)->machine);
    return *look_up(fd);
}

static struct descriptor use_to_write(int fd)
{
    struct descriptor file = use(fd);
    CHECK(file.writable);
    return file;
}

static int64_t free_pages(const struct machine *machine)
{
    if (machine->faults.space_bytes == 0)
        return INT64_MAX;
    return machine->faults.space_bytes / PAGE_BYTES - tree_used_pages(machine->tree);
}

static bool prepare_to_open(struct target *target, enum disk_mode mode)
{
    const struct machine *machine = target->machine;
    if (machine->faults.descriptors_max > 0 &&
        machine->counts.descriptors >= machine->faults.descriptors_max)
        return refuse(EMFILE);
    if (target->node == NULL && (mode == DISK_READ || mode == DISK_WRITE))
        return refuse(ENOENT);
    if (target->node == NULL)
        target->node = tree_add(machine->tree, target->place, false);
    else if (target->node->is_directory && mode != DISK_READ)
        return refuse(EISDIR);
    else if (mode == DISK_REPLACE)
        content_truncate(&target->node->content, 0);
    return true;
}

int disk_open(const char *path, enum disk_mode mode)
{
    struct target target;
    if (!resolve(path, &target))
        return -1;
    AS_WORLD;
    if (!prepare_to_open(&target, mode))
        return -1;
    /* The lowest free number, as in Linux, where a stale one soon means another file. */
    int index = 0;
    while (index < descriptors.count && descriptors.items[index].node)
        index++;
    *(index < descriptors.count ? &descriptors.items[index] : ARRAY_PUSH(descriptors)) =
        (struct descriptor){target.node, target.machine, world_caller, mode != DISK_READ};
    target.node->opened++;
    struct storage_counts *counts = &target.machine->counts;
    counts->descriptors++;
    counts->descriptors_peak = MAX(counts->descriptors_peak, counts->descriptors);
    return FIRST_FD + index;
}

static void release(struct descriptor *file)
{
    if (file->node->lock_fd == FIRST_FD + (file - descriptors.items))
        file->node->lock_fd = 0;
    file->node->opened--;
    file->machine->counts.descriptors--;
    tree_release(file->node);
    file->node = NULL;
}

void disk_close(int fd)
{
    release(look_up(fd));
}

size_t disk_forget(struct process *process)
{
    size_t count = 0;
    ARRAY_EACH (file, descriptors) {
        if (file->node && file->process == process) {
            release(file);
            count++;
        }
    }
    return count;
}

void disk_clear(void)
{
    ARRAY_FREE(descriptors);
}

bool disk_lock(int fd)
{
    struct node *node = use(fd).node;
    if (node->lock_fd != 0 && node->lock_fd != fd)
        return refuse(EWOULDBLOCK);
    node->lock_fd = fd;
    return true;
}

int64_t disk_size(int fd)
{
    return use(fd).node->content.cached.size;
}

int64_t disk_size_of(const char *path)
{
    struct target target;
    return find(path, &target) ? target.node->content.cached.size : -1;
}

ssize_t disk_read(int fd, void *bytes, size_t size, int64_t position)
{
    struct descriptor file = use(fd);
    CHECK(position >= 0);
    if (file.node->is_directory || strikes(&file.machine->faults.read_fails_in)) {
        errno = file.node->is_directory ? EISDIR : EIO;
        return -1;
    }
    size_t count = content_copy_out(&file.node->content, bytes, size, position);
    file.machine->counts.read_bytes += (int64_t)count;
    return (ssize_t)count;
}

bool disk_read_cached(int fd, void *bytes, size_t size, int64_t position)
{
    if (dice_below(&world.dice, 100) < look_up(fd)->machine->faults.cache_miss_percent)
        return refuse(EAGAIN);
    return disk_read(fd, bytes, size, position) == (ssize_t)size;
}

bool disk_write(int fd, struct slice bytes, int64_t position)
{
    struct descriptor file = use_to_write(fd);
    AS_WORLD;
    CHECK(position >= 0);
    struct content *content = &file.node->content;
    int64_t count = content_room(content, position, (int64_t)bytes.size, free_pages(file.machine));
    bool broken = strikes(&file.machine->faults.write_fails_in);
    if (broken)
        count = dice_between(&world.dice, 0, count);
    content_write(content, slice_make(bytes.data, (size_t)count), position);
    file.machine->counts.written_bytes += count;
    return broken ? refuse(EIO) : count == (int64_t)bytes.size || refuse(ENOSPC);
}

/* As in ext4, a failure keeps the space that it did get. */
bool disk_allocate(int fd, int64_t size)
{
    struct descriptor file = use_to_write(fd);
    AS_WORLD;
    if (size <= 0)
        return refuse(EINVAL);
    int64_t room = content_room(&file.node->content, 0, size, free_pages(file.machine));
    content_allocate(&file.node->content, room);
    return room == size || refuse(ENOSPC);
}

bool disk_truncate(int fd, int64_t size)
{
    struct descriptor file = use_to_write(fd);
    AS_WORLD;
    CHECK(size >= 0);
    content_truncate(&file.node->content, size);
    return true;
}

/* It promises nothing. */
void disk_start_flush(int fd)
{
    use(fd);
}

static bool flush(struct machine *machine, struct node *node)
{
    AS_WORLD;
    machine->counts.flushes++;
    machine->counts.flushes_on_loop += !world_in_job();
    if (strikes(&machine->faults.flush_fails_in)) {
        content_fail_flush(&node->content);
        return refuse(EIO);
    }
    if (node->is_directory)
        tree_flush(machine->tree, node);
    else
        content_flush(&node->content);
    return true;
}

bool disk_flush(int fd)
{
    struct descriptor file = use(fd);
    return flush(file.machine, file.node);
}

bool disk_flush_directory(const char *path)
{
    struct target target;
    return find_directory(path, &target) && flush(target.machine, target.node);
}

bool disk_make_directory(const char *path)
{
    struct target target;
    if (!resolve(path, &target))
        return false;
    AS_WORLD;
    if (target.node || free_pages(target.machine) <= 0)
        return refuse(target.node ? EEXIST : ENOSPC);
    tree_add(target.machine->tree, target.place, true);
    return true;
}

bool disk_rename(const char *from, const char *to)
{
    struct target source;
    struct target target;
    if (!find(from, &source) || !walk(to, &target))
        return false;
    AS_WORLD;
    if (source.machine != target.machine || !source.place.directory || !target.place.directory)
        return refuse(EXDEV);
    if (source.node == target.node)
        return true;
    if (target.node && target.node->is_directory != source.node->is_directory)
        return refuse(source.node->is_directory ? ENOTDIR : EISDIR);
    if (target.node && target.node->cached.count > 0)
        return refuse(ENOTEMPTY);
    tree_rename(source.machine->tree, source.place, target.place);
    return true;
}

bool disk_remove(const char *path)
{
    struct target target;
    if (!find(path, &target))
        return false;
    AS_WORLD;
    if (target.node->cached.count > 0 || target.place.directory == NULL)
        return refuse(target.node->cached.count > 0 ? ENOTEMPTY : EBUSY);
    tree_remove(target.machine->tree, target.place);
    return true;
}

/* A disk here is full when a fault says so, and has no size. */
bool disk_space(const char *path, int64_t *size_bytes, int64_t *free_bytes)
{
    (void)path;
    *size_bytes = *free_bytes = -1;
    return refuse(ENOSYS);
}

/* In a seeded order, and from a copy, since `visit` may change the directory. */
bool disk_list(const char *path, void (*visit)(void *owner, const char *name), void *owner)
{
    struct target target;
    if (!find_directory(path, &target))
        return false;
    ARRAY(char *) names = {0};
    ARRAY_EACH (entry, target.node->cached) {
        int64_t other = dice_below(&world.dice, names.count + 1);
        *ARRAY_PUSH(names) = NULL;
        ARRAY_LAST(names) = names.items[other];
        names.items[other] = slice_to_string(slice_text(entry->name));
    }
    ARRAY_EACH (name, names) {
        visit(owner, *name);
        memory_free(*name);
    }
    ARRAY_FREE(names);
    return true;
}
