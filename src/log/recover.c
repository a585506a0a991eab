/* Recovery gathers what is known of each log, from its state file and from the
 * journal, and hands that to recover_log.c. A store with no loop changes no file. */
#include "base/disk.h"
#include "base/notice.h"
#include "log/internal.h"
#include "log/plausible.h"

#include <errno.h>

struct recovery {
    struct store *store;
    struct table evidence; /* by log id */
    struct file_names names;
};

static struct evidence *evidence_for(struct recovery *recovery, struct log_id id)
{
    struct evidence *evidence = table_get(&recovery->evidence, SLICE_OF(id));
    if (evidence == NULL) {
        evidence = MEMORY_NEW(struct evidence);
        evidence->log = log_new(recovery->store, id);
        table_put(&recovery->evidence, SLICE_OF(evidence->log->id), evidence);
    }
    return evidence;
}

static void free_evidence(struct evidence *evidence)
{
    if (evidence->log) {
        log_abandon(evidence->log);
        log_release(evidence->log);
    }
    ARRAY_EACH (mark, evidence->marks)
        patches_free(&mark->patches);
    ARRAY_FREE(evidence->marks);
    ARRAY_FREE(evidence->arrivals.spans);
    memory_free(evidence);
}

static void take_note(struct evidence *evidence, const struct log_note *note)
{
    struct log *log = evidence->log;
    struct error ignored;
    if (!kafka_topic_name_check(note->topic, &ignored))
        return;
    log_set_topic(log, note->topic);
    /* Only a reset moves the start back, and that counts once the state file has it. */
    bool state_is_lost = note->has_state && !log->has_state;
    log->start_offset = MAX(note->start_offset, state_is_lost ? 0 : log->start_offset);
    log->needs_note |= note->start_offset < log->start_offset; /* or this one gets the last word */
    log->committed_offset = note->committed_offset;
    log->purged_offset = MAX(log->purged_offset, note->purged_offset);
    log->settings.sole = note->sole;
    log->laxity = note->lax ? LOG_LAX : LOG_STRICT;
    log->health = (enum log_health)note->health;
    evidence->expects_state = note->has_state;
}

static void take_state(struct evidence *evidence, const struct stored_log *stored)
{
    struct log *log = evidence->log;
    take_note(evidence, &stored->note);
    evidence->sequence = stored->sequence;
    evidence->saved_start = stored->note.start_offset;
    log->has_state = true;
    log->cleaning = stored->cleaning;
    ARRAY_EACH (facts, stored->segments)
        *ARRAY_PUSH(log->segments) = segment_create(log, facts);
    ARRAY_ASSIGN(log->epochs.starts, stored->epochs);
    ARRAY_ASSIGN(log->arrivals.spans, stored->arrivals);
    ARRAY_ASSIGN(log->producers.aborted, stored->aborted);
    producers_load(&log->producers, &stored->producers);
    struct journal *journal = &log->store->journal;
    journal->sequence = MAX(journal->sequence, stored->sequence);
}

/* A state file that is missing or damaged is dealt with once the journal has been heard. */
static bool load_state(struct recovery *recovery, const char *name, struct error *error)
{
    struct slice topic;
    int32_t partition;
    if (!format_parse_log_name(name, &topic, &partition))
        return true;
    struct path path = path_format("%s/%s/" LOG_STATE_FILE, recovery->store->directory, name);
    struct arena arena = {0};
    struct stored_log stored;
    bool loaded = stored_load(&format_log, path.text, &stored, &arena, error);
    if (loaded && plausible_log(&stored) && slice_equal(stored.note.topic, topic) &&
        stored.partition == partition)
        take_state(evidence_for(recovery, (struct log_id){stored.topic_id, partition}), &stored);
    arena_free(&arena);
    return loaded || error->kind == ERROR_DATA || error->number == ENOENT ||
           error->number == ENOTDIR || error->number == EIO;
}

static void take_extent(struct evidence *evidence, const struct journal_extent *extent)
{
    int32_t rank = ARRAY_RANK(evidence->marks, facts.base_offset, extent->base_offset);
    struct mark *mark = rank > 0 ? &evidence->marks.items[rank - 1] : NULL;
    if (mark == NULL || mark->facts.base_offset != extent->base_offset) {
        mark = ARRAY_INSERT(evidence->marks, rank);
        mark->facts.base_offset = extent->base_offset;
        mark->facts.created_ms = extent->arrival_ms;
    }
    mark->facts.end_offset = extent->end_offset;
    mark->facts.size = extent->size;
    mark->facts.has_gaps = extent->has_gaps;
    mark->leader_epoch = extent->leader_epoch;
    if (extent->batches.size > 0)
        patches_add(&mark->patches, extent->size - (int64_t)extent->batches.size, extent->batches);
    arrivals_add(&evidence->arrivals, extent->end_offset, extent->arrival_ms);
}

static void take_record(void *owner, const struct journal_record *record)
{
    struct recovery *recovery = owner;
    struct log_id id = {record->entry.topic_id, record->entry.partition};
    struct evidence *evidence = evidence_for(recovery, id);
    evidence->in_journal |= record->entry.kind == JOURNAL_EXTENT;
    if (record->entry.sequence <= evidence->sequence)
        return;
    if (record->entry.kind == JOURNAL_NOTE)
        take_note(evidence, &record->note);
    else if (record->entry.kind == JOURNAL_EXTENT)
        take_extent(evidence, &record->extent);
    else
        free_evidence(table_remove(&recovery->evidence, SLICE_OF(id)));
}

/* Two logs claim one directory only if the journal lost the first one's deletion. */
static void claim_directory(struct store *store, struct evidence *evidence)
{
    struct log *log = evidence->log;
    struct log *rival =
        log->topic ? table_get(&store->directories, slice_text(log->directory)) : NULL;
    if (log->topic && (rival == NULL || log->has_state))
        table_put(&store->directories, slice_text(log->directory), log);
}

/* A directory of unknown origin must not be taken for a new topic of the same name. */
static bool set_stranger_aside(struct store *store, const char *name, struct error *error)
{
    struct path path = path_format("%s/%s", store->directory, name);
    struct slice topic;
    int32_t partition;
    if (!format_parse_log_name(name, &topic, &partition) ||
        table_get(&store->directories, slice_text(path.text)))
        return true;
    struct file_names inside;
    bool has_segments = false;
    if (file_list(path.text, &inside, error))
        ARRAY_EACH (each, inside.names)
            has_segments |= format_parse_segment_name(*each, FORMAT_SEGMENT, &(int64_t){0});
    file_names_free(&inside);
    if (!has_segments)
        return true;

    store->lost_journal = true;
    return store->loop == NULL ||
           trash_move_aside(store, path.text,
                            "neither a state file nor the journal says whose it is", error);
}

/* A killed broker's last block may be in the cache alone, and files are deleted on its word. */
static bool flush_journal(const struct store *store, struct error *error)
{
    return store->loop == NULL || store->was_closed || store->journal.generation == 0 ||
           file_flush(journal_path(store->directory, store->journal.generation).text, error);
}

static bool recover(struct recovery *recovery, struct error *error)
{
    struct store *store = recovery->store;
    if (!file_list(store->directory, &recovery->names, error))
        return false;
    ARRAY_EACH (name, recovery->names.names)
        if (!load_state(recovery, *name, error))
            return false;
    if (!journal_replay(&store->journal, store->directory, take_record, recovery, error))
        return false;
    store->was_closed = store->journal.closed;
    store->lost_journal =
        store->journal.damaged && (recovery->evidence.count > 0 || store->journal.generation > 0);
    if (!flush_journal(store, error))
        return false;

    TABLE_EACH (evidence, &recovery->evidence, struct evidence)
        claim_directory(store, evidence);
    ARRAY_EACH (name, recovery->names.names)
        if (!set_stranger_aside(store, *name, error))
            return false;
    if (store->journal.mended && store->loop)
        notice(
            "a bit has flipped in the journal in %s; nothing is lost, but the disk may be failing",
            store->directory);
    if (store->lost_journal && store->loop)
        notice("the journal in %s is damaged or missing; if the machine also crashed, the newest "
               "records may be gone from this broker",
               store->directory);

    TABLE_EACH (evidence, &recovery->evidence, struct evidence) {
        struct log *log = evidence->log;
        if (!log->topic || table_get(&store->directories, slice_text(log->directory)) != log)
            continue;
        if (!recover_log(evidence, error))
            return false;
        table_put(&store->logs, SLICE_OF(log->id), log);
        evidence->log = NULL;
    }
    return true;
}

bool recover_store(struct store *store, struct error *error)
{
    if (!file_check_root(store->directory, error))
        return false;
    struct recovery recovery = {.store = store};
    bool recovered = recover(&recovery, error);
    TABLE_EACH (evidence, &recovery.evidence, struct evidence)
        free_evidence(evidence);
    table_free(&recovery.evidence);
    file_names_free(&recovery.names);
    return recovered;
}
