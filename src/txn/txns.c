/* A transactional id's record, and the changes that need no request. */
#include "txn/internal.h"

#define WIRE_DESCRIPTIONS "txn/messages.def"
#include "wire/define.h"

#define KEY_VERSION 0
#define VALUE_VERSION 1
#define RAISED_VERSION 2

/* Until Complete is written a successor only sends the markers again. So it can wait for
 * the next transaction's record to take its place, and a busy producer saves a flush. */
#define COMPLETE_DELAY_MS 100

/* The key of a topic's own entry in `enlisted`. */
#define WHOLE_TOPIC (-1)

void txns_supply_ids(struct shard *shard, int64_t (*next_id)(void *owner), void *owner)
{
    ((struct txns *)shard)->next_id = next_id;
    ((struct txns *)shard)->id_owner = owner;
}

struct txn *txns_add(struct txns *txns, struct slice id)
{
    struct txn *txn = MEMORY_NEW(struct txn);
    txn->txns = txns;
    txn->id = slice_copy(id);
    wire_init(txn_value_type(), &txn->value);
    table_put(&txns->by_id, txn->id, txn);
    return txn;
}

static void clear_index(struct txn *txn, struct txn_index *index)
{
    txn->txns->enlisted_count -= index->entries.count;
    table_free(&index->entries);
    arena_free(&index->arena);
}

static void clear_partitions(struct txn *txn)
{
    clear_index(txn, &txn->enlisted);
    txn->value.topics.items = NULL;
    txn->value.topics.count = txn->value.topics.capacity = 0;
}

static void destroy(struct txn *txn)
{
    clear_partitions(txn);
    clear_index(txn, &txn->watched);
    alarm_cancel(&txn->txns->shard.alarms, &txn->alarm);
    list_remove(&txn->decided_link);
    slice_free(txn->id);
    memory_free(txn);
}

/* Its topic's place in `value.topics`, or NULL. */
static int32_t *find_entry(const struct txn_index *within, struct slice topic, int32_t index)
{
    struct shard_partition_key key;
    return table_get(&within->entries, shard_partition_key(&key, topic, index));
}

static void add_entry(struct txn *txn, struct slice topic, int32_t index, int32_t *place)
{
    struct shard_partition_key key;
    txn->txns->enlisted_count++;
    table_put(&txn->enlisted.entries,
              arena_copy(&txn->enlisted.arena, shard_partition_key(&key, topic, index)), place);
}

bool txn_has_partition(const struct txn *txn, struct slice topic, int32_t index)
{
    return find_entry(&txn->enlisted, topic, index) != NULL;
}

bool txn_is_watched(const struct txn *txn, struct slice topic, int32_t index)
{
    return find_entry(&txn->watched, topic, index) != NULL;
}

bool txn_add_partition(struct txn *txn, struct slice topic, int32_t index)
{
    if (txn_has_partition(txn, topic, index))
        return false;
    int32_t *place = find_entry(&txn->enlisted, topic, WHOLE_TOPIC);
    if (place == NULL) {
        place = ARENA_NEW(&txn->enlisted.arena, int32_t);
        *place = txn->value.topics.count;
        add_entry(txn, topic, WHOLE_TOPIC, place);
        WIRE_PUSH(&txn->enlisted.arena, topic_partitions, txn->value.topics)->name =
            arena_copy(&txn->enlisted.arena, topic);
    }
    add_entry(txn, topic, index, place);
    WIRE_PUSH_VALUE(&txn->enlisted.arena, txn->value.topics.items[*place].partitions, index);
    return true;
}

static void write_record(struct txn *txn, const struct txn_value *value)
{
    struct shard *shard = &txn->txns->shard;
    struct txn_key key = {txn->id};
    shard_write(shard, (struct shard_part){txn_key_type(), {KEY_VERSION, false}, &key},
                (struct shard_part){txn_value_type(), {VALUE_VERSION, true}, value});
    txn->serial = shard->end_offset;
    clear_index(txn, &txn->watched);
}

static void on_timeout(struct alarm *alarm)
{
    txn_decide(CONTAINER_OF(alarm, struct txn, alarm), false, RAISE_FOR_HOLDER);
}

static void on_expiry(struct alarm *alarm)
{
    struct txn *txn = CONTAINER_OF(alarm, struct txn, alarm);
    write_record(txn, NULL);
    table_remove(&txn->txns->by_id, txn->id);
    destroy(txn);
}

/* The stored time may be from another broker's clock, so it can only shorten the wait. */
static void wait_from(struct txn *txn, int64_t since_ms, int64_t duration_ms,
                      void (*ring)(struct alarm *alarm))
{
    struct shard *shard = &txn->txns->shard;
    int64_t left_ms = duration_ms - (shard->wall_ms - MIN(MAX(since_ms, 0), shard->wall_ms));
    alarm_set(&shard->alarms, &txn->alarm, shard->now_ms + MIN(left_ms, ALARM_NEVER / 2), ring);
}

static void start_waiting(struct txn *txn)
{
    struct shard *shard = &txn->txns->shard;
    const struct txn_value *value = &txn->value;
    if (txn_is_ending(txn)) {
        alarm_cancel(&shard->alarms, &txn->alarm);
        list_append(&txn->txns->decided, &txn->decided_link);
    } else if (value->state != TXN_ONGOING) {
        wait_from(txn, value->update_time_ms, shard->cluster->config.transactional_id_expiration_ms,
                  on_expiry);
    } else if (txn->alarm.place == 0 || txn->alarm.ring != on_timeout) {
        wait_from(txn, value->start_time_ms, value->timeout_ms, on_timeout);
    }
}

void txn_write(struct txn *txn)
{
    txn->value.update_time_ms = txn->txns->shard.wall_ms;
    write_record(txn, &txn->value);
    start_waiting(txn);
}

void txn_write_ongoing(struct txn *txn)
{
    if (txn->value.state != TXN_ONGOING)
        txn->value.start_time_ms = txn->txns->shard.wall_ms;
    txn->value.state = TXN_ONGOING;
    txn_write(txn);
}

/* No producer is given the last epoch. It is kept for the markers that fence the one before. */
void txn_raise_epoch(struct txn *txn, enum txn_raise raise)
{
    struct txn_value *value = &txn->value;
    value->last_producer_id = raise == RAISE_FOR_HOLDER ? value->producer_id : -1;
    value->last_producer_epoch = (int16_t)(raise == RAISE_FOR_HOLDER ? value->producer_epoch : -1);
    if (++value->producer_epoch == INT16_MAX)
        value->next_producer_id = txn->txns->next_id(txn->txns->id_owner);
}

void txn_rotate(struct txn *txn)
{
    struct txn_value *value = &txn->value;
    if (value->next_producer_id < 0)
        return;
    value->producer_id = value->next_producer_id;
    value->producer_epoch = 0;
    value->next_producer_id = -1;
}

void txn_decide(struct txn *txn, bool commit, enum txn_raise raise)
{
    if (raise != RAISE_NONE)
        txn_raise_epoch(txn, raise);
    txn->value.version = raise == RAISE_NONE ? 0 : RAISED_VERSION;
    txn->value.state = commit ? TXN_PREPARE_COMMIT : TXN_PREPARE_ABORT;
    txn_write(txn);
}

bool txns_next_ending(struct shard *shard, struct txn_ending *ending)
{
    struct txn *txn = LIST_ITEM(((struct txns *)shard)->decided.first, struct txn, decided_link);
    if (txn == NULL || txn->serial > shard->committed_offset)
        return false;
    list_remove(&txn->decided_link);
    *ending = (struct txn_ending){
        .transactional_id = txn->id,
        .marker = {.producer_id = txn->value.producer_id,
                   .producer_epoch = txn->value.producer_epoch,
                   .raised = txn->value.version == RAISED_VERSION,
                   .committed = txn->value.state == TXN_PREPARE_COMMIT,
                   .coordinator_epoch = shard->epoch,
                   .serial = txn->serial},
        .value = &txn->value,
    };
    return true;
}

static void write_complete(struct alarm *alarm)
{
    txn_write(CONTAINER_OF(alarm, struct txn, alarm));
}

void txns_marked(struct shard *shard, struct slice transactional_id,
                 const struct mark_request_partition *reopened, int32_t reopened_count)
{
    struct txn *txn = table_get(&((struct txns *)shard)->by_id, transactional_id);
    assert(txn_is_ending(txn));
    txn->value.state =
        txn->value.state == TXN_PREPARE_COMMIT ? TXN_COMPLETE_COMMIT : TXN_COMPLETE_ABORT;
    if (txn->value.version == RAISED_VERSION && txn->value.next_producer_id < 0) {
        txn->watched = txn->enlisted;
        txn->enlisted = (struct txn_index){0};
    }
    clear_partitions(txn);
    txn_rotate(txn);
    alarm_set(&shard->alarms, &txn->alarm, shard->now_ms + COMPLETE_DELAY_MS, write_complete);
    for (int32_t i = 0; i < reopened_count; i++)
        txn_add_partition(txn, reopened[i].topic, reopened[i].index);
    if (reopened_count > 0)
        txn_write_ongoing(txn);
    shard_release(shard, &txn->held);
    shard_run(shard);
}

static void restore(struct txns *txns, struct slice id, const struct txn_value *value,
                    int64_t serial)
{
    struct txn *txn = txns_add(txns, id);
    txn->value = *value;
    txn->serial = serial;
    clear_partitions(txn);
    ARRAY_EACH (topic, value->topics)
        ARRAY_EACH (index, topic->partitions)
            txn_add_partition(txn, topic->name, *index);
}

static bool replay(struct shard *shard, const struct batch *batch, const struct record *record)
{
    (void)batch;
    struct txns *txns = (struct txns *)shard;
    struct arena arena = {0};
    struct txn_key key;
    struct txn_value value;
    bool sound = shard_version_of(record->key) == KEY_VERSION &&
                 shard_decode(record->key, txn_key_type(), INT16_MAX, &key, &arena) &&
                 (record->value.data == NULL ||
                  (shard_decode(record->value, txn_value_type(), VALUE_VERSION, &value, &arena) &&
                   value.state >= 0 && value.state < TXN_STATES));
    struct txn *earlier = sound ? table_remove(&txns->by_id, key.transactional_id) : NULL;
    if (earlier)
        destroy(earlier);
    if (sound && record->value.data)
        restore(txns, key.transactional_id, &value, record->offset + 1);
    arena_free(&arena);
    return sound;
}

static void resume(struct shard *shard)
{
    TABLE_EACH (txn, &((struct txns *)shard)->by_id, struct txn)
        start_waiting(txn);
}

static void free_txns(struct shard *shard)
{
    struct txns *txns = (struct txns *)shard;
    TABLE_EACH (txn, &txns->by_id, struct txn)
        destroy(txn);
    table_free(&txns->by_id);
}

const struct shard_kind txns_kind = {
    .size = sizeof(struct txns),
    .replay = replay,
    .resume = resume,
    .handle = txns_handle,
    .refuse = txns_refuse,
    .free = free_txns,
};
