#include "cli/consume/appender.h"

#include <sys/utsname.h>

struct appender {
    struct outlet outlet;
    struct share *share;
    struct outfile file;
    struct utsname system;
    struct arena arena;
    struct buffer joined; /* the pieces of one append */
};

static struct appender *appender_of(struct outlet *outlet)
{
    return CONTAINER_OF(outlet, struct appender, outlet);
}

static bool check_host(const struct appender *appender, const struct bookmarks *positions,
                       struct error *error)
{
    ARRAY_EACH (position, positions->list) {
        struct slice host = intent_host(position->note);
        if (host.data && !slice_is(host, appender->system.nodename))
            return error_set(error, ERROR_FAILED,
                             "group %s writes its file on host %.*s; to move it here, stop that "
                             "writer and run 'mq-offsets reset GROUP %s --shift 0'",
                             appender->share->group, SLICE_PRINT(host), position->topic);
    }
    return true;
}

/* Before joining, so that one who is refused does not disturb the rightful writer. */
static bool prepare(struct outlet *outlet, const struct bookmarks *positions, struct error *error)
{
    struct appender *appender = appender_of(outlet);
    return check_host(appender, positions, error) && outfile_open(&appender->file, error);
}

static bool begin(struct outlet *outlet, struct bookmarks *assigned, struct error *error)
{
    struct appender *appender = appender_of(outlet);
    struct share *share = appender->share;
    struct coordinator *group = &share->member.coordinator;
    if (assigned->list.count == 0)
        return error_set(error, ERROR_RETRY, "group %s has a writer already", share->group);
    struct bookmarks positions = {0};
    bool ready =
        bookmarks_fetch_all(group, &positions, error) && check_host(appender, &positions, error) &&
        recovery_run(share, &appender->file, appender->system.nodename, &positions, error) &&
        bookmarks_refresh(group, assigned, error);
    bookmarks_free(&positions);
    return ready;
}

static bool commit_intents(struct appender *appender, struct list *bundles, struct error *error)
{
    struct bookmarks intents = {0};
    struct intent intent = {.target = appender->file.target};
    LIST_EACH (bundle, bundles, struct bundle, link) {
        const struct claim *claim = bundle->claim;
        intent.to = claim->taken;
        intent.start += intent.size;
        intent.size = (int64_t)bundle->text.size;
        intent.sum = intent_sum(buffer_slice(&bundle->text));
        *ARRAY_PUSH(intents.list) =
            (struct bookmark){claim->span.topic, claim->span.partition, claim->done,
                              intent_format(&intent, appender->system.nodename, &intents.arena)};
    }
    bool sound = member_commit(&appender->share->member, &intents, error);
    bookmarks_free(&intents);
    return sound;
}

/* One write, so that a truncation comes before all of it or after. */
static struct slice join_texts(struct appender *appender, struct list *bundles)
{
    appender->joined.size = 0;
    LIST_EACH (bundle, bundles, struct bundle, link) {
        if (bundles->count == 1)
            return buffer_slice(&bundle->text);
        buffer_append(&appender->joined, buffer_slice(&bundle->text));
    }
    return buffer_slice(&appender->joined);
}

static bool deliver(struct outlet *outlet, struct list *bundles, struct error *error)
{
    struct appender *appender = appender_of(outlet);
    struct share *share = appender->share;
    struct slice text = join_texts(appender, bundles);
    if (!outfile_aim(&appender->file, error) || !commit_intents(appender, bundles, error))
        return false;
    /* In these two cases the intents stay, and the next round begins by looking into them. */
    if (share->member.state != MEMBER_STABLE)
        return true;
    if (!outfile_append(&appender->file, text, error))
        return false;
    if (!outfile_has_grown(&appender->file, (int64_t)text.size)) {
        member_recall(&share->member);
        return true;
    }
    LIST_EACH (bundle, bundles, struct bundle, link)
        bundle->claim->done = bundle->claim->taken;
    return share_commit(share, error);
}

static void close_appender(struct outlet *outlet)
{
    struct appender *appender = appender_of(outlet);
    outfile_close(&appender->file);
    buffer_free(&appender->joined);
    arena_free(&appender->arena);
    memory_free(appender);
}

struct outlet *appender_open(struct share *share, const char *path)
{
    struct appender *appender = MEMORY_NEW(struct appender);
    appender->outlet = (struct outlet){.batch_records = INT64_MAX,
                                       .prepare = prepare,
                                       .begin = begin,
                                       .deliver = deliver,
                                       .close = close_appender};
    appender->share = share;
    appender->file = (struct outfile){.client = share->client, .path = path};
    uname(&appender->system);
    share->member.sole = true;
    share->note = intent_format(NULL, appender->system.nodename, &appender->arena);
    return &appender->outlet;
}
