/* The records lie end to end in an endless stream of bytes:
 *
 *   PREFIX:holder           see etcd_lease.h
 *   PREFIX:head             "FORMAT START END": the stretch of the stream that counts
 *   PREFIX:data:POSITION    a piece of the stream
 *
 * A write of any size puts its pieces after the end, a transaction each, and the
 * last of them moves the head. Until then they count for nothing. */
#include "coord/etcd_store.h"

#include "base/memory.h"
#include "coord/etcd_lease.h"

#include <inttypes.h>

#define FORMAT 1

/* etcd takes 1.5 MiB in a request. These are far below it to keep mq-coordd small. */
#define PIECE_BYTES (64 * KIB)
#define PAGE_BYTES (128 * KIB)
#define PAGE_KEYS 256

/* With no colon in it, one cluster's keys never lie among another's. */
#define PREFIX_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
#define PREFIX_MAX 200

struct etcd_store {
    struct state_store store;
    struct etcd_lease lease;
    char *prefix;
    bool loaded; /* since the lease was taken; else the head may have moved */
    int64_t start;
    int64_t end;
    int64_t snapshot_revision;
};

/* Frees `text`. */
static json_t *bytes_from(char *text)
{
    json_t *bytes = etcd_bytes(slice_text(text));
    memory_free(text);
    return bytes;
}

static json_t *named_key(const struct etcd_store *etcd, const char *name)
{
    return bytes_from(memory_printf("%s:%s", etcd->prefix, name));
}

static json_t *data_key(const struct etcd_store *etcd, int64_t position)
{
    return bytes_from(memory_printf("%s:data:%019" PRId64, etcd->prefix, position));
}

static json_t *data_range(const struct etcd_store *etcd, int64_t from, int64_t to)
{
    return json_pack("{s:o, s:o}", "key", data_key(etcd, from), "range_end", data_key(etcd, to));
}

static json_t *put(json_t *key, json_t *value)
{
    return json_pack("{s:{s:o, s:o}}", "request_put", "key", key, "value", value);
}

static json_t *delete_data(const struct etcd_store *etcd, int64_t from, int64_t to)
{
    return json_pack("{s:o}", "request_delete_range", data_range(etcd, from, to));
}

static bool hold(struct state_store *store, int64_t *lease_ms, struct error *error)
{
    struct etcd_store *etcd = (struct etcd_store *)store;
    etcd->loaded &= etcd->lease.revision != 0;
    return etcd_lease_hold(&etcd->lease, lease_ms, error);
}

static bool damaged(const struct etcd_store *etcd, const char *what, struct error *error)
{
    return error_set(error, ERROR_DATA, "the store in etcd under %s is damaged: %s", etcd->prefix,
                     what);
}

static bool take_number(struct slice *rest, int64_t *number)
{
    struct slice word;
    return slice_split(rest, ' ', &word) && slice_to_int64(word, number) && *number >= 0 &&
           *number < INT64_MAX / 2;
}

static bool parse_head(struct etcd_store *etcd, struct slice text, struct error *error)
{
    int64_t format = 0;
    if (take_number(&text, &format) && format > FORMAT)
        return error_set(error, ERROR_FAILED,
                         "the store in etcd under %s is in a later format; use a newer mq",
                         etcd->prefix);
    return (format == FORMAT && take_number(&text, &etcd->start) &&
            take_number(&text, &etcd->end) && etcd->start < etcd->end) ||
           damaged(etcd, "its head is malformed", error);
}

static bool load_head(struct etcd_store *etcd, struct error *error)
{
    json_t *found =
        etcd_lease_read(&etcd->lease, json_pack("{s:o}", "key", named_key(etcd, "head")), error);
    if (found == NULL)
        return false;
    struct buffer text = {0};
    etcd_get_bytes(json_array_get(found, 0), "value", &text);
    etcd->start = etcd->end = 0;
    bool valid = json_array_size(found) == 0 || parse_head(etcd, buffer_slice(&text), error);
    buffer_free(&text);
    json_decref(found);
    return valid;
}

static bool load_page(struct etcd_store *etcd, int64_t *position, struct buffer *records,
                      struct error *error)
{
    json_t *range = data_range(etcd, *position, MIN(*position + PAGE_BYTES, etcd->end));
    json_object_set_new(range, "limit", etcd_number(PAGE_KEYS));
    json_t *pieces = etcd_lease_read(&etcd->lease, range, error);
    if (pieces == NULL)
        return false;
    bool sound = json_array_size(pieces) > 0;
    for (size_t i = 0; sound && i < json_array_size(pieces); i++) {
        const json_t *piece = json_array_get(pieces, i);
        json_t *expected = data_key(etcd, *position);
        size_t before = records->size;
        etcd_get_bytes(piece, "value", records);
        sound = json_equal(json_object_get(piece, "key"), expected) && records->size > before;
        *position += (int64_t)(records->size - before);
        json_decref(expected);
    }
    json_decref(pieces);
    return (sound && *position <= etcd->end) || damaged(etcd, "a piece is missing", error);
}

static bool load(struct state_store *store, struct buffer *records, struct error *error)
{
    struct etcd_store *etcd = (struct etcd_store *)store;
    etcd->loaded = false;
    if (!load_head(etcd, error))
        return false;
    for (int64_t position = etcd->start; position < etcd->end;)
        if (!load_page(etcd, &position, records, error))
            return false;
    /* What an unfinished write left would lie among the next one's pieces. */
    etcd->loaded = etcd_lease_write(
        &etcd->lease, json_pack("[o]", delete_data(etcd, etcd->end, INT64_MAX)), error);
    etcd->snapshot_revision = etcd->lease.revision;
    return etcd->loaded;
}

/* Adds `bytes` to the stream, which then begins at `start`. */
static bool extend(struct etcd_store *etcd, struct slice bytes, int64_t start, struct error *error)
{
    if (!etcd->loaded)
        return error_set(error, ERROR_RETRY, "another coordinator may have written to etcd");
    while (bytes.size > 0) {
        struct slice piece = slice_make(bytes.data, MIN(bytes.size, (size_t)PIECE_BYTES));
        json_t *operations = json_pack("[o]", put(data_key(etcd, etcd->end), etcd_bytes(piece)));
        bytes = slice_after(bytes, piece.size);
        etcd->end += (int64_t)piece.size;
        if (bytes.size == 0) {
            char *head = memory_printf("%d %" PRId64 " %" PRId64, FORMAT, start, etcd->end);
            json_array_append_new(operations, put(named_key(etcd, "head"), bytes_from(head)));
            if (start > etcd->start)
                json_array_append_new(operations, delete_data(etcd, 0, start));
        }
        if (!etcd_lease_write(&etcd->lease, operations, error))
            return false;
    }
    etcd->start = start;
    return true;
}

static bool append(struct state_store *store, struct slice records, struct error *error)
{
    struct etcd_store *etcd = (struct etcd_store *)store;
    return extend(etcd, records, etcd->start, error);
}

static bool compact(struct state_store *store, struct slice record, struct error *error)
{
    struct etcd_store *etcd = (struct etcd_store *)store;
    if (!extend(etcd, record, etcd->end, error))
        return false;
    /* Left alone, etcd keeps every old value until it is full. Its history is common to all its
     * users, so the latest stretch is spared. A refusal means that someone else was first. */
    json_decref(etcd_call(etcd->lease.client, "kv/compaction",
                          json_pack("{s:o}", "revision", etcd_number(etcd->snapshot_revision)), 0,
                          &(struct error){0}));
    etcd->snapshot_revision = etcd->lease.revision;
    return true;
}

static void close_store(struct state_store *store)
{
    struct etcd_store *etcd = (struct etcd_store *)store;
    etcd_lease_free(&etcd->lease);
    memory_free(etcd->prefix);
    memory_free(etcd);
}

struct state_store *etcd_store_open(const struct etcd_access *access, const char *prefix,
                                    const char *name, struct error *error)
{
    size_t size = strspn(prefix, PREFIX_CHARACTERS);
    if (size == 0 || size > PREFIX_MAX || prefix[size] != '\0') {
        error_format(error, ERROR_USAGE, "a prefix is 1 to %d letters, digits and marks of / . _ -",
                     PREFIX_MAX);
        return NULL;
    }
    struct etcd_client *client = etcd_client_create(access, error);
    if (client == NULL)
        return NULL;
    struct etcd_store *etcd = MEMORY_NEW(struct etcd_store);
    etcd->store = (struct state_store){hold, load, append, compact, close_store};
    etcd->prefix = memory_printf("%s", prefix);
    etcd->lease = (struct etcd_lease){
        .client = client, .key = named_key(etcd, "holder"), .name = memory_printf("%s", name)};
    return &etcd->store;
}
