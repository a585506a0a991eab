/* A coordinator's own directory: the state file, under a lock. */
#include "base/file.h"
#include "coord/service.h"

struct state_store *service_open_directory(const char *directory, struct error *error)
{
    if (!file_check_root(directory, error) || !file_make_directories(directory, error))
        return NULL;
    int lock = file_lock_directory(directory, error);
    return lock < 0 ? NULL : state_file_open(path_format("%s/state", directory).text, lock);
}
