#include "cli/ship/tenure.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

/* A process that has just been killed takes a moment to go. */
#define DYING_MS 200

/* Two that start at once fence each other, until one of them waits longer. */
#define JOSTLE_MS 200

/* One that is fenced gives the other time to put its name down. */
#define GIVE_WAY_MS 500

/* In /proc/PID/stat, counted from the state. */
#define START_TIME_FIELD 19

struct slice tenure_parse_start_time(struct slice status)
{
    /* The program's name stands in parentheses, and may hold any. */
    const uint8_t *name_end = memrchr(status.data, ')', status.size);
    if (name_end == NULL)
        return SLICE_NULL;
    struct slice rest = slice_trim(slice_after(status, (size_t)(name_end + 1 - status.data)));
    struct slice word;
    for (int field = 0; field <= START_TIME_FIELD; field++)
        if (!slice_split(&rest, ' ', &word) || (field == 0 && slice_is(word, "Z")))
            return SLICE_NULL;
    return word;
}

/* "PID START BOOT", which no other process has had or will have. Empty if it has ended. */
static char *describe_process(long pid)
{
    char status[1024];
    char boot[64];
    struct slice start = tenure_parse_start_time(
        file_read_fact(path_format("/proc/%ld/stat", pid).text, status, sizeof status));
    if (start.size == 0)
        return slice_to_string(slice_text(""));
    struct slice id = file_read_fact("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    return memory_printf("%ld %.*s %.*s", pid, SLICE_PRINT(start), SLICE_PRINT(id));
}

/* Its id, or 0 if it has ended or is out of our sight. Fencing makes a mistake harmless. */
static long find_process(struct slice process)
{
    char *recorded = slice_to_string(process);
    long pid = strtol(recorded, NULL, 10);
    char *now = describe_process(pid);
    bool runs = now[0] != '\0' && strcmp(now, recorded) == 0;
    memory_free(recorded);
    memory_free(now);
    return runs ? pid : 0;
}

void tenure_start(struct tenure *tenure, struct client *client, const char *topic, const char *name,
                  bool takeover, const struct producer_options *options)
{
    char *quoted = text_percent(slice_text(name));
    char *id = memory_printf(SHIPPERS_ID_PREFIX "%s/%s", quoted, topic);
    memory_free(quoted);
    *tenure = (struct tenure){.ledger = {.client = client, .topic = topic, .name = name},
                              .transaction =
                                  transaction_create(client, id, TENURE_TRANSACTION_MS, options),
                              .process = describe_process(getpid()),
                              .takeover = takeover};
    gethostname(tenure->host, sizeof tenure->host - 1);
    memory_free(id);
}

void tenure_free(struct tenure *tenure)
{
    transaction_destroy(tenure->transaction);
    ledger_shipper_free(&tenure->stored);
    ledger_free(&tenure->ledger);
    memory_free(tenure->process);
}

static bool check_holder(struct tenure *tenure, struct error *error)
{
    const struct trail_shipper *holder = &tenure->stored.self;
    const char *name = tenure->ledger.name;
    bool here = slice_is(holder->host, tenure->host);
    if (here && slice_is(holder->process, tenure->process))
        return true;
    if (tenure->held && holder->host.data == NULL)
        return error_set(error, ERROR_FAILED, "fenced: the position of %s was forgotten", name);
    if (tenure->held)
        return error_set(error, ERROR_FAILED, "fenced: a run on %.*s has taken over as %s",
                         SLICE_PRINT(holder->host), name);
    if (holder->host.data && !here)
        return tenure->takeover ||
               error_set(error, ERROR_FAILED,
                         "%s ships from the host %.*s; choose another name, or add --takeover",
                         name, SLICE_PRINT(holder->host));
    long pid = find_process(holder->process);
    for (int waited_ms = 0; pid != 0 && waited_ms < DYING_MS; waited_ms += DYING_MS / 10) {
        client_rest(tenure->ledger.client, DYING_MS / 10);
        pid = find_process(holder->process);
    }
    return pid == 0 ||
           error_set(error, ERROR_RETRY, "another run ships as %s, with process id %ld", name, pid);
}

static bool catch_up(struct tenure *tenure, int64_t to, struct error *error)
{
    ledger_shipper_free(&tenure->stored);
    return ledger_read(&tenure->ledger, to, error) &&
           ledger_load(&tenure->ledger, slice_text(tenure->ledger.name), &tenure->stored, error) &&
           check_holder(tenure, error);
}

bool tenure_write_self(struct tenure *tenure, struct error *error)
{
    struct trail_shipper self = tenure->stored.self;
    self.host = slice_text(tenure->host);
    self.process = slice_text(tenure->process);
    return ledger_write(&tenure->ledger, tenure->positions, 0, &self, error);
}

/* It reads up to a record of its own, since a deposed leader may tell of an end too early. */
static bool take_name(struct tenure *tenure, struct error *error)
{
    struct transaction *transaction = tenure->transaction;
    if (transaction_start(transaction, error) && transaction_begin(transaction, error) &&
        tenure_write_self(tenure, error) &&
        producer_flush(transaction_producer(transaction), error) &&
        catch_up(tenure, transaction_latest_offset(transaction), error) &&
        tenure_write_self(tenure, error))
        return tenure_commit(tenure, error);
    if (transaction_trouble(transaction) == TRANSACTION_SOUND)
        transaction_abort(transaction, &(struct error){0});
    return false;
}

bool tenure_claim(struct tenure *tenure, struct error *error)
{
    struct client *client = tenure->ledger.client;
    struct transaction *transaction = tenure->transaction;
    bool found;
    if (tenure->positions == NULL && ledger_find(&tenure->ledger, true, &found, error))
        tenure->positions = producer_open(transaction_producer(transaction), SHIPPERS_TOPIC, error);
    if (tenure->positions == NULL)
        return false;
    if (transaction_trouble(transaction) == TRANSACTION_FENCED)
        client_rest(client, GIVE_WAY_MS);
    ledger_free(&tenure->ledger); /* by now, compaction may have removed what it would need next */

    /* A look before the fence keeps a run that will be refused from disturbing the holder. */
    for (int64_t began_ms = clock_steady_ms(); catch_up(tenure, -1, error);) {
        if (take_name(tenure, error)) {
            tenure->held = true;
            return true;
        }
        if (transaction_trouble(transaction) == TRANSACTION_SOUND ||
            (!client->outlast && clock_steady_ms() - began_ms > client->timeout_ms))
            return false;
        uint8_t share;
        random_fill(&share, sizeof share);
        client_rest(client, JOSTLE_MS * share / UINT8_MAX);
    }
    return false;
}

bool tenure_write_tracks(struct tenure *tenure, struct tracks *tracks, struct error *error)
{
    ARRAY_EACH (each, tracks->list) {
        const struct track *track = *each;
        if (track->dirty && !ledger_write(&tenure->ledger, tenure->positions, track->number,
                                          track->dropped ? NULL : &track->trail, error))
            return false;
    }
    tracks_settle(tracks);
    return true;
}

bool tenure_commit(struct tenure *tenure, struct error *error)
{
    return transaction_commit(tenure->transaction, error) == TRANSACTION_COMMITTED &&
           transaction_begin(tenure->transaction, error);
}
