/* The group state machine, told as traces of who is answered what. */
#include "group/groups.h"
#include "unit/stage.h"

#define ARENA (&stage.arena)

static struct joiner cast[4];
static struct joiner *const a = &cast[0], *const b = &cast[1], *const c = &cast[2];
static struct joiner *const outsider = &cast[3];

static char name_of(const struct joiner *joiner)
{
    return "abcx"[joiner - cast];
}

static void on_answer(const struct stage_call *answered)
{
    const struct shard_call *call = &answered->call;
    const struct join_group_response *joined = call->response;
    char name = name_of(answered->actor);
    int code = asks_code(call->api, call->response);
    if (call->api == &join_group_api)
        asks_joined(answered->actor, joined);
    if (code != KAFKA_NONE || (call->api != &join_group_api && call->api != &sync_group_api))
        stage_note("%c: %s", name, asks_code_name(code));
    else if (call->api == &sync_group_api)
        stage_note("%c gets %.*s", name,
                   SLICE_PRINT(((struct sync_group_response *)call->response)->assignment));
    else if (!slice_equal(joined->leader, joined->member_id))
        stage_note("%c is in %d", name, joined->generation_id);
    else
        stage_note("%c leads %d of %d by %.*s%s", name, joined->generation_id,
                   joined->members.count, SLICE_PRINT(joined->protocol_name),
                   joined->skip_assignment ? ", as it is" : "");
}

static void begin(void)
{
    memset(cast, 0, sizeof cast);
    stage_begin((struct stage_hooks){.kind = &groups_kind, .answered = on_answer});
}

static struct stage_call *ask(struct joiner *who, const struct wire_api *api, const void *request)
{
    struct stage_call *call = stage_prepare(who, api, "g", request);
    stage_submit(call);
    return call;
}

static struct stage_call *join_at(struct joiner *who, int16_t version)
{
    struct stage_call *call = stage_prepare(who, &join_group_api, "g", asks_join(who, ARENA));
    call->call.version = version;
    stage_submit(call);
    return call;
}

/* A newcomer uses a version that needs no id first. */
static struct stage_call *join(struct joiner *who)
{
    return join_at(who, (int16_t)(who->id[0] || who->instance ? join_group_api.max_version : 3));
}

/* A leader gives each member its name and the generation. */
static void sync_up(struct joiner *who)
{
    struct sync_group_request *request = asks_sync(who, ARENA);
    for (const struct joiner *each = a; each <= c; each++)
        *WIRE_PUSH(ARENA, sync_group_request_assignment, request->assignments) =
            (struct sync_group_request_assignment){
                slice_text(each->id), arena_printf(ARENA, "%c%d", name_of(each), who->generation)};
    ask(who, &sync_group_api, request);
}

static struct stage_call *beat(struct joiner *who)
{
    return ask(who, &heartbeat_api, asks_heartbeat(who, ARENA));
}

static void leave(struct joiner *who)
{
    ask(who, &leave_group_api, asks_leave(who, ARENA));
}

static void commit(struct joiner *who, int32_t index, int64_t offset)
{
    ask(who, &offset_commit_api, asks_commit(who, index, offset, ARENA));
}

static void commit_within(int64_t producer_id, struct joiner *who, int64_t offset)
{
    ask(who, &txn_offset_commit_api,
        asks_commit_within(&(struct transactor){.id = producer_id}, who, 0, offset, ARENA));
}

/* For the requests whose answer is one group's item. */
static struct stage_call *ask_item(const struct wire_api *api, const void *request,
                                   const struct wire_type *item)
{
    struct stage_call *call = stage_prepare(NULL, api, "g", request);
    call->call.response = wire_allocate(item, 1, ARENA);
    stage_submit(call);
    return call;
}

static struct stage_call *start_fetch(bool require_stable)
{
    struct groups_fetch *fetch = ARENA_NEW(ARENA, struct groups_fetch);
    struct offset_fetch_request *request = asks_positions(require_stable, ARENA);
    request->wants_commit_times = true;
    *fetch = (struct groups_fetch){request, request->groups.items};
    return ask_item(&offset_fetch_api, fetch, offset_fetch_response_group_type());
}

static bool is_waiting(const struct stage_call *call)
{
    return call->link.list != NULL;
}

static int64_t position(int32_t index)
{
    const struct stage_call *call = start_fetch(false);
    CHECK(!is_waiting(call));
    return asks_position_in(call->call.response, index);
}

static const struct describe_groups_response_group *describe(void)
{
    return ask_item(&describe_groups_api, NULL, describe_groups_response_group_type())
        ->call.response;
}

static int delete_group(void)
{
    const struct stage_call *call =
        ask_item(&delete_groups_api, NULL, delete_groups_response_result_type());
    return ((const struct delete_groups_response_result *)call->call.response)->error_code;
}

/* Leaves a leading b in generation 2. */
static void settle_two(void)
{
    join(a);
    sync_up(a);
    join(b);
    join(a);
    sync_up(b);
    sync_up(a);
    EXPECT("a leads 1 of 1 by range; a gets a1; a leads 2 of 2 by range; b is in 2; "
           "a gets a2; b gets b2");
}

TEST(a_first_member_gets_its_id_and_then_starts_at_once)
{
    begin();
    join_at(a, 9);
    join(a);
    sync_up(a);
    beat(a);
    EXPECT("a: MEMBER_ID_REQUIRED; a leads 1 of 1 by range; a gets a1; a: ok");
    stage_end();
}

TEST(with_an_initial_delay_the_first_members_wait_until_no_more_come)
{
    begin();
    stage.cluster.config.group_initial_delay_ms = 3000;
    join(a);
    stage_pass(2999);
    join(b);
    stage_pass(2999);
    EXPECT("");
    stage_pass(1);
    EXPECT("a leads 1 of 2 by range; b is in 1");
    leave(b);
    join(a);
    EXPECT("b: ok; a leads 2 of 1 by range");
    stage_end();
}

TEST(an_initial_delay_ends_with_the_rebalance_timeout_or_the_last_member)
{
    begin();
    stage.cluster.config.group_initial_delay_ms = INT32_MAX;
    shard_withdraw(stage.shard, &join(b)->call);
    CHECK(slice_is(describe()->state, "Empty"));
    EXPECT("b: REBALANCE_IN_PROGRESS");
    join(a);
    stage_pass(asks_join(a, ARENA)->rebalance_timeout_ms);
    EXPECT("a leads 2 of 1 by range");
    stage_end();
}

TEST(an_id_that_is_never_used_holds_nobody_up_and_lapses)
{
    begin();
    join_at(b, 9);
    join(a);
    EXPECT("b: MEMBER_ID_REQUIRED; a leads 1 of 1 by range");
    stage_pass(10 * SECOND_MS);
    join(b);
    EXPECT("b: UNKNOWN_MEMBER_ID");
    stage_end();
}

TEST(a_rebalance_ends_as_soon_as_all_have_rejoined)
{
    begin();
    settle_two();
    join(c);
    beat(a);
    join(a);
    EXPECT("a: REBALANCE_IN_PROGRESS");
    CHECK_TEXT(describe()->state, "PreparingRebalance");
    join(b);
    EXPECT("a leads 3 of 3 by range; b is in 3; c is in 3");
    sync_up(a);
    sync_up(c);
    EXPECT("a gets a3; c gets c3");
    stage_end();
}

TEST(nobody_hears_of_an_assignment_or_a_commit_before_it_is_committed)
{
    begin();
    join(a);
    stage.stalled = true;
    sync_up(a);
    commit(a, 0, 7);
    const struct stage_call *fetch = start_fetch(false);
    EXPECT("a leads 1 of 1 by range");
    CHECK(is_waiting(fetch));
    stage_fail_over();
    CHECK_EQUAL(position(0), -1);
    beat(a);
    EXPECT("a: UNKNOWN_MEMBER_ID");
    stage_end();
}

TEST(members_assignments_and_positions_outlive_the_coordinator)
{
    begin();
    settle_two();
    commit(b, 1, 42);
    stage_pass(9 * SECOND_MS);
    stage_fail_over();
    stage_pass(9 * SECOND_MS);
    beat(a);
    sync_up(b);
    EXPECT("b: ok; a: ok; b gets b2");
    CHECK_EQUAL(position(1), 42);
    CHECK_TEXT(describe()->members.items[1].client_host, "/host");
    stage_end();
}

TEST(a_silent_member_is_out_when_its_session_ends)
{
    begin();
    settle_two();
    stage_pass(9999);
    beat(b);
    stage_pass(1);
    beat(b);
    join(b);
    commit(a, 0, 1);
    EXPECT("b: ok; b: REBALANCE_IN_PROGRESS; b leads 3 of 1 by range; a: UNKNOWN_MEMBER_ID");
    stage_end();
}

TEST(a_member_that_beats_but_never_rejoins_is_out_when_the_rebalance_times_out)
{
    begin();
    settle_two();
    join(a);
    for (int i = 0; i < 4; i++) {
        beat(b);
        EXPECT("b: REBALANCE_IN_PROGRESS");
        stage_pass(5 * SECOND_MS);
    }
    EXPECT("a leads 3 of 1 by range");
    stage_end();
}

TEST(a_leader_that_beats_but_never_assigns_is_replaced)
{
    begin();
    settle_two();
    join(a);
    join(b);
    sync_up(b);
    EXPECT("a leads 3 of 2 by range; b is in 3");
    for (int i = 0; i < 4; i++) {
        beat(a);
        EXPECT("a: ok");
        stage_pass(5 * SECOND_MS);
    }
    join(b);
    EXPECT("b: REBALANCE_IN_PROGRESS; b leads 4 of 1 by range");
    stage_end();
}

TEST(a_follower_that_asks_again_causes_no_rebalance_unless_it_has_news)
{
    begin();
    settle_two();
    join(b);
    beat(a);
    EXPECT("b is in 2; a: ok");
    b->topic = "other";
    join(b);
    beat(a);
    EXPECT("a: REBALANCE_IN_PROGRESS");
    stage_end();
}

TEST(a_newcomer_that_hangs_up_is_not_waited_for)
{
    begin();
    settle_two();
    shard_withdraw(stage.shard, &join(c)->call);
    join(a);
    join(b);
    EXPECT("c: REBALANCE_IN_PROGRESS; a leads 3 of 2 by range; b is in 3");
    stage_end();
}

TEST(the_protocol_is_the_favourite_of_those_that_all_offer)
{
    begin();
    a->protocols = "own range sticky";
    b->protocols = c->protocols = "sticky range";
    outsider->protocols = "own";
    join(a);
    join(b);
    join(c);
    join(outsider);
    join(a);
    EXPECT("a leads 1 of 1 by own; x: INCONSISTENT_GROUP_PROTOCOL; "
           "a leads 2 of 3 by sticky; b is in 2; c is in 2");
    stage_end();
}

TEST(a_held_heartbeat_is_answered_the_moment_that_a_rebalance_begins)
{
    begin();
    settle_two();
    stage.pipelines = true;
    beat(a);
    stage_pass(2899);
    EXPECT("");
    stage_pass(1);
    EXPECT("a: ok");
    beat(a);
    leave(b);
    EXPECT("b: ok; a: REBALANCE_IN_PROGRESS");
    stage_end();
}

TEST(holding_a_heartbeat_neither_stretches_a_session_nor_endangers_it)
{
    begin();
    settle_two();
    stage.pipelines = true;
    stage_pass(9 * SECOND_MS);
    commit(b, 0, 1);
    beat(a);
    stage_pass(500);
    EXPECT("b: ok; a: ok");
    stage_pass(9499);
    CHECK_EQUAL(describe()->members.count, 2);
    stage_pass(1);
    CHECK_EQUAL(describe()->members.count, 0);
    stage_end();
}

TEST(a_client_that_has_hung_up_on_a_held_heartbeat_gets_the_next_at_once)
{
    begin();
    settle_two();
    stage.pipelines = true;
    struct shard_call *held = &beat(a)->call;
    held->hung_up = true;
    shard_withdraw(stage.shard, held);
    beat(a);
    EXPECT("a: ok; a: ok");
    stage_end();
}

TEST(a_static_member_takes_its_own_place_and_fences_its_predecessor)
{
    begin();
    a->instance = "first";
    b->instance = c->instance = "second";
    settle_two();
    join(c);
    sync_up(c);
    stage_fail_over();
    beat(a);
    beat(b);
    commit(b, 0, 1);
    beat(c);
    EXPECT("c is in 2; c gets b2; a: ok; b: FENCED_INSTANCE_ID; b: FENCED_INSTANCE_ID; c: ok");

    a->id[0] = '\0';
    join(a);
    a->id[0] = '\0';
    join_at(a, 8);
    EXPECT("a leads 2 of 2 by range, as it is; a is in 2");
    stage_end();
}

TEST(a_static_member_that_comes_back_for_other_topics_causes_a_rebalance)
{
    begin();
    b->instance = c->instance = "second";
    c->topic = "other";
    settle_two();
    join(c);
    join(a);
    EXPECT("a leads 3 of 2 by range; c is in 3");
    stage_end();
}

TEST(an_absent_static_member_keeps_its_place_until_an_operator_removes_it)
{
    begin();
    a->instance = outsider->instance = "first";
    settle_two();
    b->topic = "other";
    join(b);
    for (int i = 0; i < 4; i++) {
        beat(a);
        EXPECT("a: REBALANCE_IN_PROGRESS");
        stage_pass(5 * SECOND_MS);
    }
    leave(outsider);
    join(b);
    EXPECT("b leads 3 of 2 by range; x: ok; b leads 4 of 1 by range");
    stage_end();
}

TEST(only_the_present_generation_commits_and_an_outsider_only_to_an_empty_group)
{
    begin();
    commit(outsider, 0, 1);
    EXPECT("x: ok");
    settle_two();
    commit(outsider, 0, 2);
    join(a);
    commit(b, 0, 3); /* its last word before it rejoins */
    join(b);
    commit(b, 0, 4); /* it closes before it has its assignment */
    b->generation--;
    commit(b, 0, 5);
    EXPECT("x: UNKNOWN_MEMBER_ID; b: ok; a leads 3 of 2 by range; b is in 3; "
           "b: ok; b: ILLEGAL_GENERATION");
    CHECK_EQUAL(position(0), 4);
    stage_end();
}

TEST(a_commit_is_one_batch_and_keeps_its_metadata_epoch_and_time_for_ever)
{
    begin();
    struct offset_commit_request *request = asks_commit(outsider, 0, 5, ARENA);
    *WIRE_PUSH(ARENA, offset_commit_request_partition, request->topics.items->partitions) =
        (struct offset_commit_request_partition){1, 6, 7, slice_text("note")};
    ask(outsider, &offset_commit_api, request);
    EXPECT("x: ok");
    struct batch batch;
    CHECK(batch_parse(buffer_slice(&stage.log), &batch) == BATCH_WHOLE && batch.record_count == 2);
    stage_pass(4000 * DAY_MS);
    stage_fail_over();
    const struct offset_fetch_response_group *group = start_fetch(false)->call.response;
    const struct offset_fetch_response_partition *second =
        &group->topics.items->partitions.items[1];
    CHECK(second->offset == 6 && second->leader_epoch == 7 && second->commit_time_ms == DAY_MS);
    CHECK_TEXT(second->metadata, "note");
    stage_end();
}

TEST(what_passes_a_limit_is_refused)
{
    begin();
    struct offset_commit_request *request = asks_commit(outsider, 0, 5, ARENA);
    request->topics.items->partitions.items->metadata = arena_printf(ARENA, "%4097s", "");
    ask(outsider, &offset_commit_api, request);
    commit(outsider, 4, 1);
    EXPECT("x: OFFSET_METADATA_TOO_LARGE; x: UNKNOWN_TOPIC_OR_PARTITION");
    CHECK_TEXT(describe()->state, "Dead");

    const char *long_name = (const char *)arena_printf(ARENA, "%1025s", "").data;
    stage_submit(stage_prepare(a, &join_group_api, long_name, asks_join(a, ARENA)));
    outsider->session_ms = 999;
    join(outsider);
    struct join_group_request *large = asks_join(c, ARENA);
    large->protocols.items->metadata.size = GROUP_DATA_MAX_BYTES;
    ask(c, &join_group_api, large);
    EXPECT("a: INVALID_GROUP_ID; x: INVALID_SESSION_TIMEOUT; c: GROUP_MAX_SIZE_REACHED");

    struct join_group_request *various = asks_join(c, ARENA);
    for (struct join_group_request_protocol first = various->protocols.items[0];
         various->protocols.count <= GROUP_PROTOCOLS_MAX;)
        WIRE_PUSH_VALUE(ARENA, various->protocols, first);
    ask(c, &join_group_api, various);
    EXPECT("c: INCONSISTENT_GROUP_PROTOCOL");

    stage.cluster.config.group_max_size = 2;
    settle_two();
    join(c);
    EXPECT("c: GROUP_MAX_SIZE_REACHED");
    stage_end();
}

static void delete_position(int32_t index)
{
    struct topic_partitions topic = {slice_text("t"), {&index, 1, 0}};
    ask(outsider, &offset_delete_api, &(struct offset_delete_request){.topics = {&topic, 1, 0}});
}

TEST(positions_and_groups_are_deleted_only_while_nobody_reads_by_them)
{
    begin();
    CHECK_EQUAL(delete_group(), KAFKA_GROUP_ID_NOT_FOUND);
    settle_two();
    commit(a, 0, 1);
    commit(a, 1, 1);
    delete_position(0);
    CHECK_EQUAL(delete_group(), KAFKA_NON_EMPTY_GROUP);
    leave(a);
    leave(b);
    delete_position(0);
    EXPECT("a: ok; a: ok; x: GROUP_SUBSCRIBED_TO_TOPIC; a: ok; b: ok; x: ok");
    stage_fail_over();
    CHECK(position(0) == -1 && position(1) == 1);
    CHECK_EQUAL(delete_group(), KAFKA_NONE);
    stage_fail_over();
    CHECK_TEXT(describe()->state, "Dead");
    stage_end();
}

TEST(a_group_that_leaves_no_position_behind_is_forgotten)
{
    begin();
    settle_two();
    stage_pass(10 * MINUTE_MS);
    CHECK_TEXT(describe()->state, "Empty");
    stage_pass(MINUTE_MS);
    stage_fail_over();
    CHECK_TEXT(describe()->state, "Dead");
    stage_end();
}

TEST(positions_go_with_a_topic_that_was_made_anew_while_no_coordinator_looked)
{
    begin();
    commit(outsider, 0, 9);
    EXPECT("x: ok");
    struct cluster_topic *topic = cluster_topic(&stage.cluster, slice_text("t"));
    cluster_remove_topic(&stage.cluster, topic);
    topic = cluster_put_topic(&stage.cluster,
                              &(struct topic_record){.id = uuid_random(), .name = slice_text("t")});
    ARRAY_PUSH(topic->partitions)->leader = 1;
    stage_fail_over();
    CHECK_EQUAL(position(0), -1);
    stage_end();
}

TEST(pending_positions_appear_on_commit_vanish_on_abort_and_survive_failover)
{
    begin();
    commit_within(7, outsider, 10);
    stage_fail_over();
    CHECK_EQUAL(position(0), -1);
    stage_mark(7, true);
    CHECK_EQUAL(position(0), 10);
    commit_within(7, outsider, 20);
    stage_mark(7, false);
    EXPECT("x: ok; x: ok");
    CHECK_EQUAL(position(0), 10);
    stage_fail_over();
    CHECK_EQUAL(asks_position_in(start_fetch(true)->call.response, 0), 10);
    stage_end();
}

TEST(a_stable_fetch_waits_a_moment_for_the_marker_and_then_says_unstable)
{
    begin();
    commit_within(7, outsider, 10);
    EXPECT("x: ok");
    const struct stage_call *first = start_fetch(true);
    stage_pass(SECOND_MS);
    CHECK_EQUAL(asks_position_in(first->call.response, 0), -KAFKA_UNSTABLE_OFFSET_COMMIT);
    const struct stage_call *second = start_fetch(true);
    stage_mark(7, true);
    CHECK(!is_waiting(first) && !is_waiting(second));
    CHECK_EQUAL(asks_position_in(second->call.response, 0), 10);
    stage_end();
}

TEST(a_transaction_commits_positions_for_a_present_member_or_for_a_client_that_names_none)
{
    begin();
    b->instance = c->instance = "second";
    settle_two();
    commit_within(7, a, 1);
    commit_within(7, outsider, 1);
    a->generation--;
    commit_within(7, a, 1);
    c->generation = 2;
    commit_within(7, c, 1);
    c->instance = NULL;
    commit_within(7, c, 1);
    EXPECT("a: ok; x: ok; a: ILLEGAL_GENERATION; c: FENCED_INSTANCE_ID; c: UNKNOWN_MEMBER_ID");
    stage_end();
}

TEST(the_commit_that_stands_last_in_the_log_counts_whichever_transaction_ends_last)
{
    begin();
    commit_within(7, outsider, 10);
    commit_within(8, outsider, 20);
    stage_mark(8, true);
    stage_mark(7, true);
    CHECK_EQUAL(position(0), 20);
    commit_within(7, outsider, 30);
    commit(outsider, 0, 40);
    stage_mark(7, true);
    CHECK_EQUAL(position(0), 40);
    stage_fail_over();
    CHECK_EQUAL(position(0), 40);
    EXPECT("x: ok; x: ok; x: ok; x: ok");
    stage_end();
}
