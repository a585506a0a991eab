#include "broker/identity.h"

#include "base/file.h"
#include "base/notice.h"

#include <errno.h>

#define WIRE_DESCRIPTIONS "broker/identity.def"
#include "wire/define.h"

static const struct stored_kind stored_identity = {"mqID", identity_type};

static struct path path_in(const char *directory)
{
    return path_format("%s/identity", directory);
}

bool identity_save(const struct identity *identity, const char *directory, struct error *error)
{
    struct buffer bytes = {0};
    stored_encode(&stored_identity, identity, &bytes);
    bool saved = file_replace(path_in(directory).text, buffer_slice(&bytes), error);
    buffer_free(&bytes);
    return saved;
}

/* A directory that has lost only this file can still find itself in the cluster's state. */
static struct identity make_identity(int32_t wanted_id, const struct cluster *remembered)
{
    const struct cluster_broker *self = remembered->brokers.count == 1
                                            ? &remembered->brokers.items[0]
                                            : cluster_broker(remembered, wanted_id);
    return self ? (struct identity){self->directory_id, remembered->id, self->id, false}
                : (struct identity){uuid_random(), remembered->id, -1, false};
}

bool identity_open(struct identity *identity, const char *directory, int32_t wanted_id,
                   const struct cluster *remembered, struct error *error)
{
    struct arena arena = {0};
    bool loaded = stored_load(&stored_identity, path_in(directory).text, identity, &arena, error);
    arena_free(&arena);
    if (!loaded) {
        if (error->kind == ERROR_DATA)
            notice("%s; making it again", error->message);
        else if (error->number != ENOENT)
            return false;
        *identity = make_identity(wanted_id, remembered);
        if (!identity_save(identity, directory, error))
            return false;
    }
    return wanted_id < 0 || identity->broker_id < 0 || identity->broker_id == wanted_id ||
           error_set(error, ERROR_FAILED, "%s belongs to broker %d, not %d; leave --id out",
                     directory, identity->broker_id, wanted_id);
}
