/* mq-produce --resume --cursor-field. */
#include "cli/produce/pump.h"
#include "cli/scanner.h"
#include "cli/ship/ship.h"
#include "cli/ship/tenure.h"

#define CURSOR_MAX_BYTES (64 * KIB)

/* The field may stand anywhere in a line, so one that is to be split is held whole. */
#define LINE_MAX_BYTES (64 * MIB)

struct shipping {
    struct client *client;
    const struct ship_plan *plan;
    struct tenure tenure;
    struct buffer quoted_field;
    struct buffer cursor;  /* of the last line that has been handed over */
    struct buffer pending; /* of the one that is being handed over, if not empty */
    bool dirty;
    bool commit_failed;
    int64_t committed_ms;
};

static void confirm(struct shipping *shipping)
{
    if (shipping->pending.size == 0)
        return;
    struct buffer earlier = shipping->cursor;
    shipping->cursor = shipping->pending;
    shipping->pending = earlier;
    shipping->pending.size = 0;
}

/* It reads on to the end: a line that a dying writer has cut short must come again, whole. */
static struct slice find_field(struct slice line, struct slice quoted_name)
{
    struct slice found = SLICE_NULL;
    struct cursor json = cursor_over(line);
    for (bool first = true; scanner_member(&json, "{}", &first);) {
        bool wanted = slice_equal(scanner_value(&json), quoted_name);
        scanner_expect(&json, ':');
        struct slice value = scanner_value(&json);
        if (wanted && found.data == NULL)
            found = value;
    }
    scanner_peek(&json);
    return json.failed || cursor_rest(&json).size > 0 ? SLICE_NULL : found;
}

bool ship_find_cursor(struct slice line, struct slice quoted_name, struct buffer *cursor)
{
    cursor->size = 0;
    struct slice value = find_field(line, quoted_name);
    if (value.size > 0 && value.size <= CURSOR_MAX_BYTES && strchr("\"-0123456789", value.data[0]))
        buffer_append(cursor, value);
    if (cursor->size > 0 && cursor->data[0] == '"') {
        struct cursor string = cursor_over(buffer_slice(cursor));
        struct slice text = scanner_string(&string);
        cursor->size = text.size;
        if (text.size > 0)
            memmove(cursor->data, text.data, text.size);
    }
    return cursor->size > 0;
}

/* A line with no cursor could not be told from the one before it, and would come twice. */
static bool inspect(void *owner, struct slice line, bool whole, struct error *error)
{
    struct shipping *shipping = owner;
    confirm(shipping);
    if (!whole)
        return error_set(error, ERROR_FAILED, "it is longer than %ld MiB", LINE_MAX_BYTES / MIB);
    shipping->dirty = true;
    if (slice_trim(line).size == 0)
        return true;
    return ship_find_cursor(line, buffer_slice(&shipping->quoted_field), &shipping->pending) ||
           error_set(error, ERROR_FAILED, "it is not a JSON object with a string or number as %s",
                     shipping->plan->cursor_field);
}

static bool commit(struct shipping *shipping, struct error *error)
{
    if (shipping->cursor.size > 0)
        shipping->tenure.stored.self.cursor = buffer_slice(&shipping->cursor);
    shipping->commit_failed =
        !tenure_write_self(&shipping->tenure, error) || !tenure_commit(&shipping->tenure, error);
    shipping->committed_ms = clock_steady_ms();
    shipping->dirty = false;
    return !shipping->commit_failed;
}

static int64_t due_ms(const struct shipping *shipping, bool idle)
{
    return shipping->committed_ms + (!shipping->dirty ? SHIP_HEARTBEAT_MS
                                     : idle           ? SHIP_GATHER_MS
                                                      : SHIP_COMMIT_EVERY_MS);
}

static bool tend(void *owner, bool idle, struct error *error)
{
    struct shipping *shipping = owner;
    confirm(shipping);
    bool due = clock_steady_ms() >= due_ms(shipping, idle);
    if (due && !commit(shipping, error))
        return false;
    /* The commit's own waiting may have used up the news that the pipe has more. */
    client_wake_by(shipping->client, due ? 0 : due_ms(shipping, idle));
    return true;
}

static bool ship(struct shipping *shipping, struct ship_plan *plan, struct error *error)
{
    struct tenure *tenure = &shipping->tenure;
    struct pump pump = {shipping->client,
                        transaction_producer(tenure->transaction),
                        &plan->feed,
                        LINE_MAX_BYTES,
                        tend,
                        shipping};
    if (!ship_open(shipping->client, pump.producer, plan, error) || !tenure_claim(tenure, error))
        return false;
    shipping->committed_ms = clock_steady_ms();
    if (pump_file(&pump, plan->files.items[0], error)) {
        confirm(shipping);
        return commit(shipping, error);
    }
    /* What came before a bad line is still delivered. */
    struct error ignored;
    if (shipping->commit_failed || !commit(shipping, &ignored))
        transaction_abort(tenure->transaction, &ignored);
    return false;
}

bool ship_with_cursor(struct client *client, struct ship_plan *plan, struct error *error)
{
    struct shipping shipping = {client, .plan = plan};
    tenure_start(&shipping.tenure, client, plan->topic, plan->name, plan->takeover,
                 &plan->producer);
    buffer_printf(&shipping.quoted_field, "\"%s\"", plan->cursor_field);
    plan->feed.inspect = inspect;
    plan->feed.owner = &shipping;
    bool done = ship(&shipping, plan, error);
    plan->feed.owner = NULL;
    tenure_free(&shipping.tenure);
    buffer_free(&shipping.quoted_field);
    buffer_free(&shipping.cursor);
    buffer_free(&shipping.pending);
    return done;
}
