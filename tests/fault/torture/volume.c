#include "fault/torture/volume.h"

#include "base/clock.h"

#include <errno.h>

/* Nothing changes behind the kernel's back, but for what a failed flush loses. That stays in the
 * page cache here as it does on a real disk. */
#define CACHE_SECONDS 1e6

struct volume volume;

static struct node *node_of(fuse_ino_t inode)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return inode == FUSE_ROOT_ID ? volume.tree->root : (struct node *)inode;
}

static struct place place_of(fuse_ino_t parent, const char *name)
{
    return (struct place){node_of(parent), slice_text(name)};
}

static struct fuse_entry_param describe(const struct node *node)
{
    fuse_ino_t inode = node == volume.tree->root ? FUSE_ROOT_ID : (fuse_ino_t)node;
    return (struct fuse_entry_param){
        .ino = inode,
        .attr.st_ino = inode,
        .attr.st_mode = node->is_directory ? S_IFDIR | 0700 : S_IFREG | 0600,
        .attr.st_nlink = node->linked,
        .attr.st_size = node->content.cached.size,
        .attr.st_blocks = node->content.cached.used * (PAGE_BYTES / SECTOR_BYTES),
        .attr_timeout = CACHE_SECONDS,
        .entry_timeout = CACHE_SECONDS,
    };
}

/* Whether the disk stops at this call, which then has no effect and gets no answer. */
static bool stops_at(fuse_req_t request)
{
    if (volume.stops_in == 0 || --volume.stops_in > 0)
        return false;
    volume.stopped = true;
    *ARRAY_PUSH(volume.held) = (struct held){.request = request};
    return true;
}

static void refuse(fuse_req_t request, int number)
{
    volume.errors++;
    fuse_reply_err(request, number);
}

static int64_t free_pages(void)
{
    return volume.capacity_pages ? volume.capacity_pages - tree_used_pages(volume.tree) : INT64_MAX;
}

static void begin(void *unused, struct fuse_conn_info *connection)
{
    (void)unused;
    connection->want &= ~(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_AUTO_INVAL_DATA);
}

static void look_up(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    const struct node *node = tree_get(place_of(parent, name));
    if (node == NULL) {
        fuse_reply_err(request, ENOENT);
        return;
    }
    struct fuse_entry_param entry = describe(node);
    fuse_reply_entry(request, &entry);
}

static void get_status(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    (void)file;
    struct fuse_entry_param entry = describe(node_of(inode));
    fuse_reply_attr(request, &entry.attr, CACHE_SECONDS);
}

static void set_status(fuse_req_t request, fuse_ino_t inode, struct stat *status, int fields,
                       struct fuse_file_info *file)
{
    if (stops_at(request))
        return;
    if (fields & FUSE_SET_ATTR_SIZE)
        content_truncate(&node_of(inode)->content, status->st_size);
    get_status(request, inode, file);
}

/* NULL if the request has been dealt with. */
static struct node *add(fuse_req_t request, struct place place, bool is_directory)
{
    if (stops_at(request))
        return NULL;
    if (free_pages() > 0)
        return tree_add(volume.tree, place, is_directory);
    refuse(request, ENOSPC);
    return NULL;
}

static void make_directory(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    (void)mode;
    if (add(request, place_of(parent, name), true))
        look_up(request, parent, name);
}

static void create_file(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                        struct fuse_file_info *file)
{
    (void)mode;
    struct node *node = add(request, place_of(parent, name), false);
    if (node == NULL)
        return;
    node->opened++;
    file->keep_cache = true;
    struct fuse_entry_param entry = describe(node);
    fuse_reply_create(request, &entry, file);
}

static bool is_occupied(struct place place)
{
    const struct node *node = tree_get(place);
    return node && node->cached.count > 0;
}

static void remove_name(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    if (stops_at(request))
        return;
    bool occupied = is_occupied(place_of(parent, name));
    if (!occupied)
        tree_remove(volume.tree, place_of(parent, name));
    fuse_reply_err(request, occupied ? ENOTEMPTY : 0);
}

static void move_name(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
    if (stops_at(request))
        return;
    struct place to = place_of(new_parent, new_name);
    int number = flags ? EINVAL : is_occupied(to) ? ENOTEMPTY : 0;
    if (number == 0)
        tree_rename(volume.tree, place_of(parent, name), to);
    fuse_reply_err(request, number);
}

static void open_file(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    node_of(inode)->opened++;
    file->keep_cache = true;
    for (int32_t i = volume.miscached.count - 1; i >= 0; i--) {
        if (volume.miscached.items[i] == node_of(inode)) {
            ARRAY_REMOVE(volume.miscached, i, 1);
            file->keep_cache = false;
        }
    }
    fuse_reply_open(request, file);
}

static void close_file(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    (void)file;
    node_of(inode)->opened--;
    tree_release(node_of(inode));
    fuse_reply_err(request, 0);
}

static void read_file(fuse_req_t request, fuse_ino_t inode, size_t size, off_t position,
                      struct fuse_file_info *file)
{
    (void)file;
    char *bytes = memory_zeroed(size, 1);
    fuse_reply_buf(request, bytes,
                   content_copy_out(&node_of(inode)->content, bytes, size, position));
    memory_free(bytes);
}

/* A write that is cut short succeeds, and the error comes with the rest of it. */
static void write_file(fuse_req_t request, fuse_ino_t inode, const char *bytes, size_t size,
                       off_t position, struct fuse_file_info *file)
{
    (void)file;
    if (stops_at(request))
        return;
    struct content *content = &node_of(inode)->content;
    int64_t count = content_room(content, position, (int64_t)size, free_pages());
    if (volume.fails_writes)
        count = dice_one_in(&volume.dice, 2) ? 0 : dice_between(&volume.dice, 0, count);
    content_write(content, slice_make(bytes, (size_t)count), position);
    if (count < (int64_t)size)
        *ARRAY_PUSH(volume.miscached) = node_of(inode);
    if (count > 0)
        fuse_reply_write(request, (size_t)count);
    else
        refuse(request, volume.fails_writes ? EIO : ENOSPC);
}

static void allocate(fuse_req_t request, fuse_ino_t inode, int mode, off_t position, off_t size,
                     struct fuse_file_info *file)
{
    (void)file;
    if (stops_at(request))
        return;
    struct content *content = &node_of(inode)->content;
    if (mode != 0) {
        fuse_reply_err(request, EOPNOTSUPP);
    } else if (content_room(content, 0, position + size, free_pages()) < position + size) {
        refuse(request, ENOSPC);
    } else {
        content_allocate(content, position + size);
        fuse_reply_err(request, 0);
    }
}

/* It takes a while, so that what is acknowledged too early can be caught unflushed. */
static void start_flush(fuse_req_t request, fuse_ino_t inode, int data_only,
                        struct fuse_file_info *file)
{
    (void)data_only;
    (void)file;
    int64_t due_ms = clock_steady_ms() + dice_between(&volume.dice, 0, volume.slowest_flush_ms);
    if (!stops_at(request))
        *ARRAY_PUSH(volume.held) = (struct held){request, node_of(inode), due_ms};
}

static void finish_flush(struct held flush)
{
    if (volume.fails_flush) {
        volume.fails_flush = false;
        content_fail_flush(&flush.node->content);
        refuse(flush.request, EIO);
        return;
    }
    if (flush.node->is_directory)
        tree_flush(volume.tree, flush.node);
    else
        content_flush(&flush.node->content);
    fuse_reply_err(flush.request, 0);
}

int volume_finish_flushes(void)
{
    int64_t now_ms = clock_steady_ms();
    int64_t next_ms = INT64_MAX;
    for (int32_t i = volume.held.count - 1; i >= 0 && !volume.stopped; i--) {
        struct held flush = volume.held.items[i];
        if (flush.due_ms > now_ms) {
            next_ms = MIN(next_ms, flush.due_ms);
        } else {
            ARRAY_REMOVE(volume.held, i, 1);
            finish_flush(flush);
        }
    }
    return next_ms == INT64_MAX ? -1 : (int)(next_ms - now_ms);
}

static struct buffer *listing_of(const struct fuse_file_info *file)
{
    return (struct buffer *)file->fh; /* NOLINT(performance-no-int-to-ptr) */
}

/* It is listed at once, so that names which go meanwhile hide no others. */
static void open_directory(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    struct buffer *listing = MEMORY_NEW(struct buffer);
    ARRAY_EACH (entry, node_of(inode)->cached) {
        struct stat status = describe(entry->node).attr;
        size_t size = fuse_add_direntry(request, NULL, 0, entry->name, NULL, 0);
        char *bytes = (char *)buffer_extend(listing, size);
        fuse_add_direntry(request, bytes, size, entry->name, &status, (off_t)listing->size);
    }
    file->fh = (uint64_t)listing;
    fuse_reply_open(request, file);
}

static void read_directory(fuse_req_t request, fuse_ino_t inode, size_t size, off_t position,
                           struct fuse_file_info *file)
{
    (void)inode;
    struct slice rest = slice_after(buffer_slice(listing_of(file)), (size_t)position);
    fuse_reply_buf(request, (const char *)rest.data, MIN(rest.size, size));
}

static void close_directory(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    (void)inode;
    buffer_free(listing_of(file));
    memory_free(listing_of(file));
    fuse_reply_err(request, 0);
}

const struct fuse_lowlevel_ops volume_operations = {
    .init = begin,
    .lookup = look_up,
    .getattr = get_status,
    .setattr = set_status,
    .mkdir = make_directory,
    .create = create_file,
    .unlink = remove_name,
    .rmdir = remove_name,
    .rename = move_name,
    .open = open_file,
    .release = close_file,
    .read = read_file,
    .write = write_file,
    .fallocate = allocate,
    .fsync = start_flush,
    .fsyncdir = start_flush,
    .opendir = open_directory,
    .readdir = read_directory,
    .releasedir = close_directory,
};
