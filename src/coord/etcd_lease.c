#include "coord/etcd_lease.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/notice.h"

#include <inttypes.h>

/* Long enough for etcd to elect a leader, which takes it one to two seconds. */
#define LEASE_SECONDS 3
#define RENEW_MS 500

static bool deposed(struct etcd_lease *lease, struct error *error)
{
    lease->revision = 0;
    return error_set(error, ERROR_RETRY, "this coordinator no longer holds the lease in etcd");
}

static json_t *call_on_lease(struct etcd_lease *lease, const char *method, int64_t until_ms,
                             struct error *error)
{
    return etcd_call(lease->client, method, json_pack("{s:o}", "ID", etcd_number(lease->id)),
                     until_ms, error);
}

/* If this fails, the lease runs out by itself. */
static void revoke_lease(struct etcd_lease *lease)
{
    if (lease->id != 0)
        json_decref(call_on_lease(lease, "lease/revoke", 0, &(struct error){0}));
    lease->id = lease->revision = 0;
}

/* Takes over an answer with a TTL, which a lease that has run out lacks. */
static void note_renewal(struct etcd_lease *lease, json_t *answer, int64_t asked_ms)
{
    int64_t seconds = MIN(etcd_get_number(answer, "TTL"), INT32_MAX);
    json_decref(answer);
    lease->renewed_ms = asked_ms;
    lease->until_ms = asked_ms + seconds * SECOND_MS;
    if (seconds <= 0)
        lease->id = lease->revision = 0;
}

static bool renew(struct etcd_lease *lease, struct error *error)
{
    /* Each round is timed by itself, or a lease renewed after an outage would seem all but over. */
    for (;;) {
        int64_t asked_ms = clock_steady_ms();
        json_t *answer = call_on_lease(lease, "lease/keepalive",
                                       MIN(asked_ms + RENEW_MS, lease->until_ms), error);
        if (answer) {
            note_renewal(lease, answer, asked_ms);
            return true;
        }
        if (clock_steady_ms() >= lease->until_ms)
            return false;
    }
}

static json_t *first_range(const json_t *answer)
{
    json_t *response = json_array_get(json_object_get(answer, "responses"), 0);
    return json_object_get(json_object_get(response, "response_range"), "kvs");
}

static bool succeeded(const json_t *answer)
{
    return json_is_true(json_object_get(answer, "succeeded"));
}

/* If the fence does not hold, the answer has the holder key in place of the results. */
static json_t *transact(struct etcd_lease *lease, json_t *operations, struct error *error)
{
    json_t *request =
        json_pack("{s:[{s:O, s:s, s:s, s:o}], s:o, s:[{s:{s:O}}]}", "compare", "key", lease->key,
                  "target", "MOD", "result", "EQUAL", "mod_revision", etcd_number(lease->revision),
                  "success", operations, "failure", "request_range", "key", lease->key);
    return etcd_call(lease->client, "kv/txn", request, lease->until_ms, error);
}

/* Fails only if the outcome is unknown. The revision is 0 afterwards unless it was written. */
static bool write_fenced(struct etcd_lease *lease, json_t *operations, struct error *error)
{
    char *text = memory_printf("%s (write %" PRId64 ")", lease->name, ++lease->write_count);
    json_t *mark = etcd_bytes(slice_text(text));
    memory_free(text);
    json_array_append_new(operations,
                          json_pack("{s:{s:O, s:O, s:o}}", "request_put", "key", lease->key,
                                    "value", mark, "lease", etcd_number(lease->id)));
    json_t *answer = transact(lease, operations, error);
    json_t *holder = json_array_get(first_range(answer), 0);
    bool written_by_earlier_try = etcd_get_number(holder, "lease") == lease->id &&
                                  json_equal(json_object_get(holder, "value"), mark);
    if (succeeded(answer))
        lease->revision = etcd_get_number(json_object_get(answer, "header"), "revision");
    else
        lease->revision = written_by_earlier_try ? etcd_get_number(holder, "mod_revision") : 0;
    bool known = answer != NULL;
    json_decref(mark);
    json_decref(answer);
    return known;
}

static void tell_of_other(struct etcd_lease *lease, const json_t *holder)
{
    struct buffer value = {0};
    etcd_get_bytes(holder, "value", &value);
    const char *text = buffer_text(&value);
    if (!lease->told_of_other)
        notice("standing by, while the coordinator at %.*s holds the lease",
               (int)strcspn(text, " "), text);
    lease->told_of_other = true;
    buffer_free(&value);
}

static bool take(struct etcd_lease *lease, struct error *error)
{
    json_t *answer =
        etcd_call(lease->client, "kv/range", json_pack("{s:O}", "key", lease->key), 0, error);
    if (answer == NULL)
        return false;
    json_t *holder = json_array_get(json_object_get(answer, "kvs"), 0);
    bool is_others = holder && (lease->id == 0 || etcd_get_number(holder, "lease") != lease->id);
    if (is_others)
        tell_of_other(lease, holder);
    json_decref(answer);

    /* A write whose outcome was left unknown cannot land once the key that it names is gone. */
    revoke_lease(lease);
    if (is_others)
        return true;
    int64_t asked_ms = clock_steady_ms();
    answer = etcd_call(lease->client, "lease/grant",
                       json_pack("{s:o}", "TTL", etcd_number(LEASE_SECONDS)), 0, error);
    if (answer == NULL)
        return false;
    lease->id = etcd_get_number(answer, "ID");
    lease->told_of_other = false;
    note_renewal(lease, answer, asked_ms);
    return lease->id == 0 || write_fenced(lease, json_array(), error);
}

/* The lease may be alive and the key gone all the same, if someone has deleted it. */
static bool confirm(struct etcd_lease *lease, struct error *error)
{
    if (!renew(lease, error))
        return false;
    if (lease->revision == 0)
        return true;
    json_t *answer =
        transact(lease, json_pack("[{s:{s:O}}]", "request_range", "key", lease->key), error);
    if (answer == NULL)
        return false;
    if (!succeeded(answer))
        lease->revision = 0;
    json_decref(answer);
    return true;
}

bool etcd_lease_hold(struct etcd_lease *lease, int64_t *lease_ms, struct error *error)
{
    int64_t began_ms = clock_steady_ms();
    bool known = lease->revision == 0 ? take(lease, error) : confirm(lease, error);
    *lease_ms = known && lease->revision != 0 ? lease->until_ms - began_ms : 0;
    return known;
}

static bool keep_alive(struct etcd_lease *lease, struct error *error)
{
    if (lease->revision != 0 && clock_steady_ms() - lease->renewed_ms >= RENEW_MS &&
        !renew(lease, error)) {
        lease->revision = 0;
        return false;
    }
    return lease->revision != 0 || deposed(lease, error);
}

bool etcd_lease_write(struct etcd_lease *lease, json_t *operations, struct error *error)
{
    if (!keep_alive(lease, error)) {
        json_decref(operations);
        return false;
    }
    return write_fenced(lease, operations, error) &&
           (lease->revision != 0 || deposed(lease, error));
}

json_t *etcd_lease_read(struct etcd_lease *lease, json_t *range, struct error *error)
{
    json_t *answer = keep_alive(lease, error)
                         ? transact(lease, json_pack("[{s:O}]", "request_range", range), error)
                         : NULL;
    json_t *found = NULL;
    if (succeeded(answer))
        found = first_range(answer) ? json_incref(first_range(answer)) : json_array();
    else if (answer)
        deposed(lease, error);
    else
        lease->revision = 0;
    json_decref(range);
    json_decref(answer);
    return found;
}

void etcd_lease_free(struct etcd_lease *lease)
{
    revoke_lease(lease);
    etcd_client_destroy(lease->client);
    json_decref(lease->key);
    memory_free(lease->name);
}
