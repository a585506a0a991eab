/* Drives the etcd store by hand, so that a test chooses what happens between its calls.
 *
 *     etcd-store URL[,...] PREFIX
 *
 * It answers each line of its input with one line, "ok", "other" or the error:
 *
 *   hold            tries for the lease, once
 *   load FILE       writes all that is stored to FILE
 *   append FILE
 *   compact FILE
 */
#include "base/file.h"
#include "base/memory.h"
#include "coord/etcd_store.h"

#include <stdio.h>

static const char *obey(struct state_store *store, const char *verb, const char *path,
                        struct error *error)
{
    if (strcmp(verb, "hold") == 0) {
        int64_t lease_ms;
        return !store->hold(store, &lease_ms, error) ? error->message
               : lease_ms > 0                        ? "ok"
                                                     : "other";
    }
    struct buffer bytes = {0};
    bool done;
    if (strcmp(verb, "load") == 0)
        done = store->load(store, &bytes, error) && file_write(path, buffer_slice(&bytes), error);
    else
        done = file_read(path, GIB, &bytes, error) &&
               (strcmp(verb, "append") == 0 ? store->append
                                            : store->compact)(store, buffer_slice(&bytes), error);
    buffer_free(&bytes);
    return done ? "ok" : error->message;
}

int main(int argc, char **argv)
{
    struct error error = {.message = "usage: etcd-store URL[,...] PREFIX"};
    struct state_store *store =
        argc == 3 ? etcd_store_open(&(struct etcd_access){.urls = argv[1]}, argv[2], "test", &error)
                  : NULL;
    if (store == NULL) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        char *rest = line;
        const char *verb = strsep(&rest, " \n");
        printf("%s\n", obey(store, verb, strsep(&rest, "\n"), &error));
        fflush(stdout);
    }
    store->close(store);
    return 0;
}
