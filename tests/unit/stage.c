#include "unit/stage.h"

#include "record/marker.h"

#include <stdio.h>

struct stage stage;

static void load(int64_t now_ms, int32_t epoch)
{
    struct shard *shard = stage.shard = shard_create(stage.hooks.kind);
    struct slice rest = buffer_slice(&stage.log);
    for (struct batch batch; batch_next(&rest, &batch);)
        CHECK(batch_intact(&batch) && batch.base_offset == shard->end_offset &&
              shard_replay(shard, &batch));
    shard->cluster = &stage.cluster;
    shard->epoch = epoch;
    shard->now_ms = shard->wall_ms = now_ms;
    shard->committed_offset = shard->end_offset;
    if (stage.hooks.loaded)
        stage.hooks.loaded();
    shard_resume(shard, shard->end_offset);
    stage_settle();
}

static void unload(void)
{
    for (struct stage_call *call; (call = LIST_SHIFT(&stage.calls, struct stage_call, link));)
        shard_forget(&call->call);
    shard_free(stage.shard);
}

void stage_begin(struct stage_hooks hooks)
{
    stage = (struct stage){.hooks = hooks};
    cluster_init(&stage.cluster);
    struct cluster_topic *topic = cluster_put_topic(
        &stage.cluster, &(struct topic_record){.id = uuid_random(), .name = slice_text("t")});
    for (int i = 0; i < 4; i++)
        ARRAY_PUSH(topic->partitions)->leader = 1;
    load(DAY_MS, 0);
}

void stage_end(void)
{
    EXPECT("");
    unload();
    cluster_free(&stage.cluster);
    arena_free(&stage.arena);
    buffer_free(&stage.log);
    buffer_free(&stage.trace);
}

struct stage_call *stage_prepare(void *actor, const struct wire_api *api, const char *key,
                                 const void *request)
{
    struct stage_call *call = ARENA_NEW(&stage.arena, struct stage_call);
    call->actor = actor;
    call->call = (struct shard_call){.api = api,
                                     .version = api->max_version,
                                     .key = slice_text(key),
                                     .request = request,
                                     .response = wire_allocate(api->response(), 1, &stage.arena),
                                     .arena = &stage.arena,
                                     .client_id = slice_text("client"),
                                     .client_host = "host",
                                     .pipelines = stage.pipelines};
    return call;
}

void stage_submit(struct stage_call *call)
{
    list_append(&stage.calls, &call->link);
    shard_submit(stage.shard, &call->call);
    stage_settle();
}

static void append_written(void)
{
    shard_seal(stage.shard);
    buffer_append(&stage.log, buffer_slice(&stage.shard->batches));
    stage.shard->batches.size = 0;
}

void stage_settle(void)
{
    struct shard *shard = stage.shard;
    shard_run(shard);
    append_written();
    if (!stage.stalled) {
        stage.committed_bytes = stage.log.size;
        shard->committed_offset = shard->end_offset;
    }
    for (struct shard_call *answered; (answered = shard_give_back(shard));) {
        struct stage_call *call = (struct stage_call *)answered;
        list_remove(&call->link);
        if (call->actor)
            stage.hooks.answered(call);
    }
    if (stage.hooks.settled)
        stage.hooks.settled();
}

void stage_pass(int64_t duration_ms)
{
    struct shard *shard = stage.shard;
    for (int64_t until_ms = shard->now_ms + duration_ms; shard->now_ms < until_ms;) {
        shard->now_ms = shard->wall_ms = MIN(alarms_next_ms(&shard->alarms), until_ms);
        stage_settle();
    }
}

void stage_fail_over(void)
{
    int64_t now_ms = stage.shard->now_ms;
    int32_t epoch = stage.shard->epoch;
    unload();
    stage.log.size = stage.committed_bytes;
    stage.stalled = false;
    load(now_ms, epoch + 1);
}

void stage_mark(int64_t producer_id, bool committed)
{
    struct builder builder = {0};
    marker_build(&builder, (struct marker){committed, 0}, producer_id, 0, 0);
    batch_stamp(&builder.batch, builder.bytes.data, stage.shard->end_offset, 0);
    buffer_append(&stage.log, batch_bytes(&builder.batch));
    CHECK(shard_replay(stage.shard, &builder.batch));
    builder_free(&builder);
    stage_settle();
}

void stage_note(const char *text, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(line, sizeof line, text, arguments);
    va_end(arguments);
    buffer_printf(&stage.trace, "%s%s", stage.trace.size > 0 ? "; " : "", line);
}

void stage_expect(const char *file, int line, const char *text)
{
    if (strcmp(buffer_text(&stage.trace), text) != 0)
        test_fail(file, line, "the trace is \"%s\"", buffer_text(&stage.trace));
    stage.trace.size = 0;
}
