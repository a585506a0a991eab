#include "cli/admin/rebalancing.h"

#include "cli/admin/plan_file.h"
#include "cli/progress.h"
#include "cli/session.h"
#include "cli/textfile.h"
#include "cli/units.h"
#include "client/moves.h"
#include "client/planning.h"
#include "client/replicas.h"
#include "client/throttling.h"
#include "client/topic_list.h"

/* The most partitions, with the longest names, take less. */
#define PLAN_MAX_MIB 128

static struct settings {
    struct option_list drains;
    int32_t replicas;
    bool json;
    bool wait;
    int64_t rate;
} settings = {.replicas = -1};

static bool parse_rate(const char *text, void *field, struct error *error)
{
    return units_parse_size(text, field, error) &&
           (*(int64_t *)field > 0 || error_set(error, ERROR_USAGE, "a rate must be more than 0"));
}

static struct option_group plan_options = OPTION_GROUP(
    settings,
    {"drain", 0, "ID", "empty this broker; it can be repeated",
     OPTION_LIST(struct settings, drains)},
    {"replicas", 'r', "N", "give each partition N replicas",
     OPTION_INT32(struct settings, replicas)},
    {"json", 0, NULL, "print one JSON object a line", OPTION_FLAG(struct settings, json)});

static struct option_group apply_options = OPTION_GROUP(
    settings,
    {"wait", 0, NULL, "return when the moves have ended", OPTION_FLAG(struct settings, wait)},
    {"throttle", 0, "RATE", "the bytes a second that each broker may copy",
     OPTION_FIELD(parse_rate, int64_t, struct settings, rate)});

/* What a command works on. */
struct job {
    struct operands operands;
    struct spans spans;
    struct roster brokers;
    struct planning_goal goal;
    struct plan plan;
};

typedef bool job_action(struct client *client, struct job *job, struct error *error);

static bool run_job(job_action *action, struct operands operands, struct error *error)
{
    struct client *client = session_open(false, error);
    if (client == NULL)
        return false;
    struct job job = {.operands = operands};
    bool done = action(client, &job, error);
    client_destroy(client);
    plan_free(&job.plan);
    ARRAY_FREE(job.goal.draining);
    roster_free(&job.brokers);
    ARRAY_FREE(job.spans.list);
    return done;
}

#define JOB_COMMAND(action)                                                                        \
    static bool run_##action(struct operands operands, struct error *error)                        \
    {                                                                                              \
        return run_job(action, operands, error);                                                   \
    }

static bool load_brokers(struct client *client, struct job *job, struct error *error)
{
    return roster_load(client, &job->spans, &job->brokers, error);
}

static bool load_partitions(struct client *client, struct job *job, struct operands names,
                            struct error *error)
{
    return topic_list_spans(client, names.items, names.count, true, &job->spans, error) &&
           load_brokers(client, job, error);
}

static bool make_plan(struct client *client, struct job *job, struct error *error)
{
    if (settings.replicas == 0 || settings.replicas > REPLICAS_MAX)
        return error_set(error, ERROR_USAGE, "--replicas must be from 1 to %d", REPLICAS_MAX);
    job->goal.replica_count = settings.replicas;
    job->goal.named = job->operands.count > 0;
    ARRAY_EACH (text, settings.drains.texts)
        if (!option_parse_int32(*text, ARRAY_PUSH(job->goal.draining), error))
            return error_wrap(error, "--drain");
    /* A partition that is being moved shows its old replicas and its new, and must not be taken to
     * have so many. Its move can end or begin while we look. */
    return topic_list_announce(client, job->operands.items, job->operands.count, error) &&
           moves_check_idle(client, error) && catalog_load(client, CATALOG_NAMED, error) &&
           load_partitions(client, job, job->operands, error) && moves_check_idle(client, error) &&
           planning_make(client, &job->spans, &job->brokers, &job->goal, &job->plan, error) &&
           plan_file_print(&job->plan, settings.json, error);
}

static bool read_plan(struct job *job, struct error *error)
{
    const char *path = job->operands.count > 0 ? job->operands.items[0] : "-";
    struct buffer text = {0};
    bool read =
        (strcmp(path, "-") == 0 ? textfile_read(stdin, "standard input", PLAN_MAX_MIB, &text, error)
                                : textfile_load(path, PLAN_MAX_MIB, &text, error)) &&
        plan_file_parse(buffer_slice(&text), &job->plan, error);
    buffer_free(&text);
    return read;
}

/* The coordinator would get to the new leaders too, but some seconds later. */
static bool finish(struct client *client, struct job *job, struct error *error)
{
    bool shown = progress_start("copied", PROGRESS_BYTES);
    bool moved = moves_await(client, &job->plan, shown ? progress_set : NULL, error);
    progress_stop();
    if (!moved)
        return false;
    ARRAY_EACH (move, job->plan.moves)
        if (move->to.ids[0] != move->from.ids[0])
            *ARRAY_PUSH(job->spans.list) =
                (struct span){.topic = move->topic, .partition = move->partition};
    roster_free(&job->brokers);
    return (settings.rate == 0 || (load_brokers(client, job, error) &&
                                   throttling_clear(client, &job->brokers, &job->plan, error))) &&
           (job->spans.list.count == 0 || replicas_elect(client, &job->spans, false, error));
}

static bool apply(struct client *client, struct job *job, struct error *error)
{
    if (!read_plan(job, error))
        return false;
    if (job->plan.moves.count > 0 &&
        (!moves_check_idle(client, error) || !load_brokers(client, job, error) ||
         !planning_check(client, &job->brokers, &job->plan, error)))
        return false;
    plan_drop_idle(&job->plan);
    if (job->plan.moves.count == 0)
        return true;
    return (settings.rate == 0 ||
            throttling_set(client, &job->brokers, &job->plan, settings.rate, error)) &&
           moves_start(client, &job->plan, settings.rate, error) &&
           (!settings.wait || finish(client, job, error));
}

static bool throttle(struct client *client, struct job *job, struct error *error)
{
    if (strcmp(job->operands.items[0], "off") == 0)
        return load_partitions(client, job, (struct operands){0}, error) &&
               throttling_lift(client, &job->brokers, &job->spans, error);
    if (!parse_rate(job->operands.items[0], &settings.rate, error) ||
        !load_brokers(client, job, error) || !moves_list(client, NULL, &job->plan, error))
        return false;
    if (job->plan.moves.count == 0)
        return error_set(error, ERROR_FAILED, "no move is under way");
    /* If they have ended meanwhile, nothing else would take the throttle away. */
    struct plan left = {0};
    bool done =
        throttling_set(client, &job->brokers, &job->plan, settings.rate, error) &&
        moves_list(client, &job->plan, &left, error) &&
        (left.moves.count > 0 || throttling_clear(client, &job->brokers, &job->plan, error));
    plan_free(&left);
    return done;
}

static bool cancel(struct client *client, struct job *job, struct error *error)
{
    return moves_list(client, NULL, &job->plan, error) &&
           (job->plan.moves.count == 0 ||
            (moves_cancel(client, &job->plan, error) && load_brokers(client, job, error) &&
             throttling_clear(client, &job->brokers, &job->plan, error)));
}

static bool forget(struct client *client, struct job *job, struct error *error)
{
    int32_t id;
    return option_parse_int32(job->operands.items[0], &id, error) &&
           topic_list_spans(client, NULL, 0, true, &job->spans, error) &&
           roster_forget(client, &job->spans, id, error);
}

JOB_COMMAND(make_plan)
JOB_COMMAND(apply)
JOB_COMMAND(throttle)
JOB_COMMAND(cancel)
JOB_COMMAND(forget)

const struct command rebalancing_plan = {
    .name = "plan",
    .operands = "[TOPIC]...",
    .summary = "Print the fewest moves that even out replicas and leaders.",
    .examples = "mq-replicate plan --drain 4 >plan\n"
                "mq-replicate plan --replicas 3 access | mq-replicate apply\n",
    .max_operands = COMMAND_MANY,
    .groups = {&plan_options},
    .run = run_make_plan,
};

const struct command rebalancing_apply = {
    .name = "apply",
    .operands = "[FILE]",
    .summary = "Start the moves of a plan.",
    .examples = "mq-replicate plan | mq-replicate apply --wait --throttle 50M\n",
    .max_operands = 1,
    .groups = {&apply_options},
    .run = run_apply,
};

const struct command rebalancing_throttle = {
    .name = "throttle",
    .operands = "RATE|off",
    .summary = "Change the throttle of the moves under way.",
    .examples = "mq-replicate throttle 200M\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_throttle,
};

const struct command rebalancing_cancel = {
    .name = "cancel",
    .summary = "Call off the moves under way.",
    .examples = "mq-replicate cancel\n",
    .run = run_cancel,
};

const struct command rebalancing_forget = {
    .name = "forget",
    .operands = "ID",
    .summary = "Remove a broker that has been drained and stopped.",
    .examples = "mq-replicate forget 4\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_forget,
};
