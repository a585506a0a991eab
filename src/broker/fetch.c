/* Fetch, for consumers and followers. A pass goes through the session's partitions
 * that may have changed. If it finds too little, the request waits for the next change. */
#include "broker/fetch_entry.h"
#include "broker/peer.h"

#define RESPONSE_MAX_BYTES (64 * MIB)
#define TIGHT_RESPONSE_MAX_BYTES MIB

struct fetch {
    struct request *request;
    struct fetch_session *session;
    struct timer timer;
    struct task next_pass;
    bool overdue;

    /* The pass under way. */
    bool passing;
    bool woken;
    bool urgent; /* waiting would gain nothing */
    bool full;   /* some records did not fit, so no more are looked for */
    int64_t size_bytes;
    struct list unseen;
    struct list with_news;
    struct list left_out; /* have records that did not fit */
    struct fetch_entry *reading;
    struct log_read read;
    bool covered[THROTTLE_SIDES]; /* the read counts against that throttle */
    bool pinched;                 /* and is shorter for it */
};

static void move_all(struct list *from, struct list *to)
{
    for (struct list_link *link; (link = list_shift(from));)
        list_append(to, link);
}

static void respond(struct fetch *fetch)
{
    struct request *request = fetch->request;
    const struct fetch_request *body = request->body;
    struct fetch_session *session = fetch->session;
    ((struct fetch_response *)request->response)->session_id = session->id;
    bool full = body->session_epoch <= 0;
    if (full)
        LIST_EACH (entry, &session->all, struct fetch_entry, all_link)
            fetch_entry_tell(entry, request);

    /* Those that were left out go first next time, so that none starves. */
    LIST_EACH (entry, &fetch->left_out, struct fetch_entry, queue_link)
        if (!full && fetch_entry_has_news(entry))
            fetch_entry_tell(entry, request);
    move_all(&session->ready, &fetch->left_out);
    move_all(&fetch->left_out, &session->ready);
    for (struct fetch_entry *entry;
         (entry = LIST_SHIFT(&fetch->with_news, struct fetch_entry, queue_link));) {
        if (!full)
            fetch_entry_tell(entry, request);
        if (entry->touched)
            list_append(&session->ready, &entry->queue_link);
    }
    session->wake = NULL;
    if (session->id == 0)
        fetch_session_free(session);
    timer_stop(&fetch->timer);
    task_cancel(&fetch->next_pass);
    request_respond(request);
}

static void begin_pass(void *owner);

static void wake(void *owner)
{
    struct fetch *fetch = owner;
    if (fetch->passing)
        fetch->woken = true;
    else
        task_defer(&fetch->next_pass, fetch->request->broker->loop, begin_pass, fetch);
}

static void on_timeout(void *owner)
{
    struct fetch *fetch = owner;
    fetch->overdue = true;
    wake(fetch);
}

static void hurry(struct request *request)
{
    on_timeout(request->work);
}

static void end_pass(struct fetch *fetch)
{
    const struct fetch_request *body = fetch->request->body;
    struct broker *broker = fetch->request->broker;
    fetch->passing = false;
    if (fetch->urgent || fetch->overdue || fetch->size_bytes >= body->min_bytes) {
        respond(fetch);
        return;
    }
    LIST_EACH (entry, &fetch->with_news, struct fetch_entry, queue_link) {
        struct wire_source *source = entry->answer.records.source;
        if (source)
            source->release(source);
        entry->answer.records.source = NULL;
    }
    move_all(&fetch->with_news, &fetch->session->ready);
    move_all(&fetch->left_out, &fetch->session->ready);
    if (!timer_running(&fetch->timer))
        timer_start(&fetch->timer, broker->loop,
                    fetch->session->held[THROTTLE_LEADER].count > 0
                        ? throttle_wait_ms(broker, THROTTLE_LEADER, body->max_wait_ms)
                        : body->max_wait_ms,
                    on_timeout, fetch);
    if (fetch->woken)
        wake(fetch);
}

static int64_t allowance(const struct fetch *fetch, enum throttle_side side)
{
    const struct fetch_request *body = fetch->request->body;
    return side == THROTTLE_LEADER ? throttle_allowance(fetch->request->broker, side)
                                   : body->allowance_bytes;
}

/* Fits the read to the throttles. False if the entry must wait for one. */
static bool apply_throttles(struct fetch *fetch, struct fetch_entry *entry)
{
    const struct fetch_request *body = fetch->request->body;
    fetch->pinched = false;
    for (enum throttle_side side = 0; side < THROTTLE_SIDES; side++) {
        fetch->covered[side] = fetch->session->of_follower &&
                               throttle_covers(entry->partition, side,
                                               body->replica_state.replica_id, fetch->read.offset);
        int64_t allowed_bytes = fetch->covered[side] ? allowance(fetch, side) : THROTTLE_NO_LIMIT;
        if (allowed_bytes <= 0) {
            /* Whoever deletes records must not wait for the throttle. */
            entry->touched = entry->answer.log_start_offset != entry->told_start_offset;
            list_remove(&entry->queue_link);
            list_append(entry->touched ? &fetch->with_news : &fetch->session->held[side],
                        &entry->queue_link);
            return false;
        }
        if (allowed_bytes < fetch->read.max_bytes) {
            fetch->read.max_bytes = allowed_bytes;
            fetch->read.at_least_one = fetch->pinched = true;
        }
    }
    return true;
}

static void release_held(struct fetch *fetch)
{
    struct fetch_session *session = fetch->session;
    int64_t version = fetch->request->broker->cluster.version;
    for (enum throttle_side side = 0; side < THROTTLE_SIDES; side++)
        if (session->held[side].count > 0 &&
            (version != session->held_version || allowance(fetch, side) > 0))
            move_all(&session->held[side], &fetch->unseen);
    session->held_version = version;
}

static void charge_throttles(struct fetch *fetch, int64_t size_bytes)
{
    struct fetch_request *body = fetch->request->body;
    if (fetch->covered[THROTTLE_LEADER])
        throttle_spend(fetch->request->broker, THROTTLE_LEADER, size_bytes);
    if (fetch->covered[THROTTLE_FOLLOWER])
        body->allowance_bytes -= size_bytes;
    fetch->reading->answer.throttled = fetch->covered[THROTTLE_FOLLOWER];
}

static void take_read(struct fetch *fetch)
{
    struct fetch_entry *entry = fetch->reading;
    struct log_read *read = &fetch->read;
    list_remove(&entry->queue_link);
    entry->touched = true; /* the client may ask for the same again */
    if (read->outcome == LOG_CHANGED || entry->partition == NULL) {
        if (read->source)
            read->source->release(read->source);
        list_append(&fetch->unseen, &entry->queue_link);
        return;
    }
    if (read->outcome != LOG_OK) {
        bool audited_damage = read->audits && read->outcome == LOG_UNREADABLE;
        entry->answer.error_code =
            (int16_t)(audited_damage ? KAFKA_CORRUPT_MESSAGE
                                     : partition_refuse_read(entry->partition, read->outcome));
    } else if (read->source) {
        fetch->size_bytes += (int64_t)read->source->size;
        fetch_entry_add_records(entry, fetch->request, read);
        charge_throttles(fetch, (int64_t)read->source->size);
    }
    fetch->full = read->outcome == LOG_OK && read->end_offset < read->limit_offset &&
                  fetch->size_bytes > 0 && !fetch->pinched &&
                  read->max_bytes < entry->asked.partition_max_bytes;
    fetch->urgent |= fetch->full || read->outcome != LOG_OK ||
                     (read->source && read->end_offset < read->limit_offset);
    list_append(read->source || read->outcome != LOG_OK ? &fetch->with_news : &fetch->left_out,
                &entry->queue_link);
}

static void go_on(struct fetch *fetch);

static void on_read(void *owner)
{
    take_read(owner);
    go_on(owner);
}

/* False if a worker is reading, and will go on with the pass. */
static bool look_at(struct fetch *fetch, struct fetch_entry *entry)
{
    const struct fetch_request *body = fetch->request->body;
    int64_t limit_offset = fetch_entry_examine(entry, fetch->request);
    entry->touched = limit_offset < 0;
    /* A follower's start is waited for by whoever deletes records. */
    fetch->urgent |=
        limit_offset < 0 || (fetch->session->of_follower &&
                             entry->answer.log_start_offset > entry->asked.log_start_offset &&
                             entry->answer.log_start_offset != entry->told_start_offset);
    if (limit_offset < 0 || limit_offset <= entry->asked.fetch_offset) {
        list_remove(&entry->queue_link);
        if (fetch_entry_has_news(entry))
            list_append(&fetch->with_news, &entry->queue_link);
        return true;
    }
    if (fetch->full) {
        list_remove(&entry->queue_link);
        list_append(&fetch->left_out, &entry->queue_link);
        return true;
    }
    fetch->reading = entry;
    fetch->read = (struct log_read){
        .offset = entry->asked.fetch_offset,
        .limit_offset = limit_offset,
        .max_bytes = MIN(MIN(body->max_bytes, RESPONSE_MAX_BYTES) - fetch->size_bytes,
                         entry->asked.partition_max_bytes),
        .at_least_one = fetch->size_bytes == 0,
        .distrust = entry->asked.distrust || body->replica_id == FETCH_ANY_REPLICA,
        .audits = body->replica_id == FETCH_ANY_REPLICA,
        .done = on_read,
        .owner = fetch,
    };
    if (!apply_throttles(fetch, entry))
        return true;
    if (!log_read(entry->partition->log, &fetch->read))
        return false;
    take_read(fetch);
    return true;
}

static void go_on(struct fetch *fetch)
{
    while (fetch->unseen.count > 0)
        if (!look_at(fetch, LIST_ITEM(fetch->unseen.first, struct fetch_entry, queue_link)))
            return;
    end_pass(fetch);
}

static void begin_pass(void *owner)
{
    struct fetch *fetch = owner;
    fetch->passing = true;
    fetch->woken = fetch->urgent = fetch->full = false;
    fetch->size_bytes = 0;
    move_all(&fetch->session->ready, &fetch->unseen);
    release_held(fetch);
    go_on(fetch);
}

void fetch_handle(struct request *request)
{
    struct fetch_request *body = request->body;
    struct fetch_response *response = request->response;
    struct fetch *fetch = request->work = ARENA_NEW(&request->arena, struct fetch);
    response->error_code = (int16_t)fetch_session_begin(&request->peer->fetch_session, body,
                                                        request->header.version, &fetch->session);
    if (response->error_code != KAFKA_NONE) {
        if (fetch->session && fetch->session->id == 0)
            fetch_session_free(fetch->session);
        request_respond(request);
        return;
    }
    if (!fetch->session->of_follower && quota_is_tight(request->broker))
        body->max_bytes = MIN(body->max_bytes, TIGHT_RESPONSE_MAX_BYTES);
    fetch->request = request;
    fetch->overdue = body->max_wait_ms <= 0;
    fetch->session->wake = wake;
    fetch->session->wake_owner = fetch;
    if (fetch->session->id == 0)
        request->other_bytes = fetch_session_bytes(fetch->session);
    request->hurry = hurry;
    request->yields_to_others = true;
    begin_pass(fetch);
}
