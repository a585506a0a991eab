/* A coordinator's own directory: the state file, under a lock, and once the state has
 * gone to etcd a note that says so. */
#include "base/file.h"
#include "cluster/cluster.h"
#include "coord/service.h"

#include <errno.h>

static struct path note_path(const char *directory)
{
    return path_format("%s/imported", directory);
}

static bool check_not_imported(const char *directory, struct error *error)
{
    struct buffer note = {0};
    bool found = file_read(note_path(directory).text, MIB, &note, error);
    buffer_free(&note);
    if (!found)
        return error->number == ENOENT;
    return error_set(error, ERROR_FAILED,
                     "the store in %s has been imported into etcd, and is out of date; run "
                     "mq-coordd with --etcd and no --import, and brokers with --coord",
                     directory);
}

struct state_store *service_open_directory(const char *directory, struct error *error)
{
    if (!file_check_root(directory, error) || !file_make_directories(directory, error))
        return NULL;
    int lock = file_lock_directory(directory, error);
    if (lock < 0)
        return NULL;
    struct state_store *store = state_file_open(path_format("%s/state", directory).text, lock);
    if (check_not_imported(directory, error))
        return store;
    store->close(store);
    return NULL;
}

static bool load_checked(struct state_store *store, struct buffer *records, struct error *error)
{
    struct cluster cluster = {0};
    cluster_init(&cluster);
    bool loaded =
        store->load(store, records, error) && cluster_load(&cluster, buffer_slice(records), error);
    cluster_free(&cluster);
    return loaded;
}

static bool fill(struct state_store *target, struct slice records, struct error *error)
{
    int64_t lease_ms;
    if (!target->hold(target, &lease_ms, error))
        return false;
    if (lease_ms == 0)
        return error_set(error, ERROR_RETRY, "another coordinator is using etcd; stop it first");
    struct buffer present = {0};
    bool filled = target->load(target, &present, error);
    /* The very same is there if an import was cut short before it could leave its note. */
    if (filled && present.size == 0)
        filled = target->compact(target, records, error);
    else if (filled && !slice_equal(buffer_slice(&present), records))
        filled = error_set(error, ERROR_FAILED,
                           "etcd already holds a cluster under this prefix; choose another with "
                           "--etcd-prefix");
    buffer_free(&present);
    return filled;
}

bool service_import_directory(const char *directory, struct state_store *target,
                              struct error *error)
{
    if (!file_check_root(directory, error))
        return false;
    if (!file_flush(path_format("%s/state", directory).text, error))
        return error->number == ENOENT &&
               error_set(error, ERROR_FAILED,
                         "there is no coordinator's store in %s; a lone broker has its own in "
                         "DIR/coord",
                         directory);
    struct state_store *source = service_open_directory(directory, error);
    if (source == NULL)
        return false;
    struct buffer records = {0};
    bool imported =
        load_checked(source, &records, error) && fill(target, buffer_slice(&records), error) &&
        file_replace(note_path(directory).text,
                     slice_text("This store has been imported into etcd, and is out of date.\n"),
                     error);
    buffer_free(&records);
    source->close(source);
    return imported;
}
