/* Deleting. Files are renamed into the trash, which is quick and atomic, and a worker empties it.
 */
#include "base/disk.h"
#include "base/notice.h"
#include "log/internal.h"

#include <errno.h>

struct removal {
    struct path path;
};

struct log_removal {
    struct log *log;
    struct uuid name;
    bool keep_files;
    bool moved;
    struct error error;
};

struct path trash_path(const struct store *store, struct uuid name)
{
    return path_format("%s/" STORE_TRASH "/%s", store->directory, uuid_format(name).text);
}

static void remove_files(void *owner)
{
    struct removal *removal = owner;
    struct error error;
    if (!file_remove_tree(removal->path.text, &error))
        notice("%s; it will be tried again at the next start", error.message);
}

static void submit_removal(struct store *store, struct path path)
{
    if (store->loop)
        store_submit(store, LANE_DELETE, remove_files, memory_free,
                     memory_copy(&(struct removal){path}, sizeof(struct removal)));
}

void trash_remove(struct store *store, struct uuid name)
{
    if (!store->finished)
        submit_removal(store, trash_path(store, name));
}

bool trash_open(struct store *store, struct error *error)
{
    struct path trash = path_format("%s/" STORE_TRASH, store->directory);
    struct file_names list = {0};
    bool opened = file_make_directories(trash.text, error) && file_list(trash.text, &list, error);
    ARRAY_EACH (name, list.names)
        submit_removal(store, path_format("%s/%s", trash.text, *name));
    file_names_free(&list);
    return opened;
}

bool trash_set_aside(const struct store *store, struct path *path, struct error *error)
{
    *path =
        path_format("%s/" STORE_SET_ASIDE "/%s", store->directory, uuid_format(uuid_random()).text);
    return file_make_directories(path->text, error);
}

bool trash_move_aside(const struct store *store, const char *directory, const char *why,
                      struct error *error)
{
    struct path place;
    if (!trash_set_aside(store, &place, error))
        return false;
    if (!disk_rename(directory, path_format("%s%s", place.text, strrchr(directory, '/')).text))
        return error_system(error, "cannot move %s", directory);
    notice("moved %s to %s: %s", directory, place.text, why);
    return file_flush_directory(place.text, error) && file_flush_directory(store->directory, error);
}

/* In the checkpoints' lane, so that none is still writing into the directory. */
static void move_directory(void *owner)
{
    struct log_removal *removal = owner;
    const struct log *log = removal->log;
    if (removal->keep_files && disk_size_of(log->directory) >= 0)
        removal->moved = trash_move_aside(log->store, log->directory,
                                          "the cluster has no such replica", &removal->error);
    else if (disk_rename(log->directory, trash_path(log->store, removal->name).text))
        removal->moved = file_flush_directory(log->store->directory, &removal->error);
    else if (errno == ENOENT && disk_size_of(log->directory) < 0)
        removal->moved = true;
    else /* a full disk may have no room for one more name in the trash */
        removal->moved = file_remove_tree(log->directory, &removal->error) &&
                         file_flush_directory(log->store->directory, &removal->error);
}

static void after_move(void *owner)
{
    struct log_removal *removal = owner;
    struct log *log = removal->log;
    struct store *store = log->store;
    if (removal->moved) {
        trash_remove(store, removal->name);
        journal_add(&store->journal, JOURNAL_DELETE, log->id, NULL);
        commit_request(store);
    } else {
        store_fail(store, &removal->error);
    }
    store_vacate(log);
    memory_free(removal);
}

void trash_log(struct log *log, bool keep_files)
{
    struct log_removal *removal = MEMORY_NEW(struct log_removal);
    removal->keep_files = keep_files;
    removal->log = log;
    removal->name = uuid_random();
    store_submit(log->store, LANE_CHECKPOINT, move_directory, after_move, removal);
}
