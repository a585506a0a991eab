/* mq-topic: creating, showing, changing and deleting topics. */
#include "cli/admin/trimming.h"
#include "cli/admin/watching.h"
#include "cli/command.h"
#include "cli/denial.h"
#include "cli/report.h"
#include "cli/session.h"
#include "cli/suggest.h"
#include "client/admin.h"
#include "client/lookup.h"
#include "client/topic_list.h"

#include <stdlib.h>

static struct settings {
    int32_t partitions;
    int32_t replicas;
    const char *assignment;
    struct option_list sets;
    struct option_list unsets;
    bool if_not_exists;
    bool if_exists;
    bool internal;
    bool json;
} settings = {.partitions = -1, .replicas = -1};

static struct option_group create_options = OPTION_GROUP(
    settings,
    {"partitions", 'p', "N", "how many partitions (1)", OPTION_INT32(struct settings, partitions)},
    {"replicas", 'r', "N", "how many copies of each (3, or one on each broker)",
     OPTION_INT32(struct settings, replicas)},
    {"assign", 0, "1:2,2:3", "the brokers of each partition, leader first",
     OPTION_TEXT(struct settings, assignment)},
    {"if-not-exists", 0, NULL, "leave a topic of that name as it is",
     OPTION_FLAG(struct settings, if_not_exists)});

static struct option_group set_options =
    OPTION_GROUP(settings, {"set", 0, "KEY=VALUE", "give a setting this value",
                            OPTION_LIST(struct settings, sets)});

static struct option_group alter_options = OPTION_GROUP(
    settings,
    {"partitions", 'p', "N", "add partitions until there are N",
     OPTION_INT32(struct settings, partitions)},
    {"unset", 0, "KEY", "put a setting back to its default", OPTION_LIST(struct settings, unsets)});

static struct option_group delete_options =
    OPTION_GROUP(settings, {"if-exists", 0, NULL, "a missing topic is no error",
                            OPTION_FLAG(struct settings, if_exists)});

static struct option_group listing_options =
    OPTION_GROUP(settings, {"internal", 0, NULL, "include the cluster's own topics",
                            OPTION_FLAG(struct settings, internal)});

static struct option_group table_options =
    OPTION_GROUP(settings, {"json", 0, NULL, "print one JSON object a line",
                            OPTION_FLAG(struct settings, json)});

static bool read_changes(struct admin_settings *changes, struct error *error)
{
    ARRAY_EACH (text, settings.sets.texts) {
        struct admin_setting *change = ARRAY_PUSH(changes->list);
        if (!option_split_pair(*text, &change->name, &change->value, error))
            return error_wrap(error, "--set");
    }
    ARRAY_EACH (name, settings.unsets.texts)
        ARRAY_PUSH(changes->list)->name = slice_text(*name);
    return true;
}

static bool read_assignment(struct create_topics_request_topic *topic, struct arena *arena,
                            struct error *error)
{
    struct slice rest = slice_text(settings.assignment);
    for (struct slice brokers; slice_split(&rest, ',', &brokers);) {
        struct create_topics_request_assignment *assignment =
            WIRE_PUSH(arena, create_topics_request_assignment, topic->assignments);
        assignment->index = topic->assignments.count - 1;
        int64_t id;
        for (struct slice word; slice_split(&brokers, ':', &word);) {
            if (!slice_to_int64(slice_trim(word), &id) || id < 0 || id > INT32_MAX)
                return error_set(error, ERROR_USAGE, "--assign: '%.*s' is not a broker's id",
                                 SLICE_PRINT(word));
            WIRE_PUSH_VALUE(arena, assignment->broker_ids, (int32_t)id);
        }
    }
    return true;
}

static bool create(struct client *client, struct operands names, struct error *error)
{
    if (!topic_list_announce(client, names.items, names.count, error) ||
        !option_check_exclusive(&create_options, "assign partitions", error) ||
        !option_check_exclusive(&create_options, "assign replicas", error))
        return false;
    if (settings.partitions == 0 || settings.replicas == 0)
        return error_set(error, ERROR_USAGE,
                         "a topic needs at least one partition and one replica");
    struct arena arena = {0};
    struct admin_settings changes = {0};
    struct create_topics_request_topic topic = {.name = slice_text(names.items[0]),
                                                .num_partitions = settings.partitions,
                                                .replication_factor =
                                                    (int16_t)MIN(settings.replicas, INT16_MAX)};
    bool done = read_changes(&changes, error) && read_assignment(&topic, &arena, error);
    ARRAY_EACH (change, changes.list)
        *WIRE_PUSH(&arena, create_topics_request_config, topic.configs) =
            (struct create_topics_request_config){change->name, change->value};
    done = done && admin_create_topic(client, &topic, settings.if_not_exists, error);
    ARRAY_FREE(changes.list);
    arena_free(&arena);
    return done;
}

static bool list(struct client *client, struct operands names, struct error *error)
{
    struct topic_list found = {0};
    if (!topic_list_find(client, names.items, names.count, settings.internal, &found, error))
        return false;
    struct report report;
    report_start(&report, "topic partitions replicas", settings.json);
    ARRAY_EACH (topic, found.topics) {
        /* The fewest, since a partition that is being moved has more for a while. */
        int32_t replicas = -1;
        ARRAY_EACH (partition, (*topic)->partitions)
            if (replicas < 0 || partition->replicas.count < replicas)
                replicas = partition->replicas.count;
        report_text(&report, slice_text((*topic)->name));
        report_number(&report, (*topic)->partitions.count);
        report_if_known(&report, replicas);
    }
    ARRAY_FREE(found.topics);
    return report_finish(&report, error);
}

static bool describe_spans(struct client *client, const struct spans *spans, int64_t *numbers,
                           struct error *error)
{
    int64_t *starts = numbers;
    int64_t *ends = starts + spans->list.count;
    int64_t *sizes = ends + spans->list.count;
    if (!lookup_offsets_at_hand(client, spans, KAFKA_TIME_EARLIEST, starts, error) ||
        !lookup_offsets_at_hand(client, spans, KAFKA_TIME_LATEST, ends, error))
        return false;
    lookup_sizes(client, spans, sizes);

    struct report report;
    report_start(&report, "topic partition leader replicas isr start end bytes", settings.json);
    for (int32_t i = 0; i < spans->list.count; i++) {
        const struct span *span = &spans->list.items[i];
        const struct catalog_partition *partition = catalog_partition_of(client, span);
        report_text(&report, slice_text(span->topic));
        report_number(&report, span->partition);
        report_if_known(&report, partition->leader_id);
        report_numbers(&report, partition->replicas.items, partition->replicas.count);
        report_numbers(&report, partition->in_sync.items, partition->in_sync.count);
        report_if_known(&report, starts[i]);
        report_if_known(&report, ends[i]);
        report_if_known(&report, sizes[i]);
    }
    return report_finish(&report, error);
}

static bool describe(struct client *client, struct operands names, struct error *error)
{
    struct spans spans = {0};
    if (!topic_list_spans(client, names.items, names.count, settings.internal, &spans, error))
        return false;
    int64_t *numbers = memory_zeroed(3 * (size_t)spans.list.count, sizeof *numbers);
    bool done = describe_spans(client, &spans, numbers, error);
    memory_free(numbers);
    ARRAY_FREE(spans.list);
    return done;
}

static int compare_settings(const void *left, const void *right)
{
    const struct admin_setting *a = left;
    const struct admin_setting *b = right;
    return strcmp((const char *)a->name.data, (const char *)b->name.data);
}

static const char *source_name(enum kafka_config_source source)
{
    return source == KAFKA_SOURCE_TOPIC             ? "topic"
           : source == KAFKA_SOURCE_DEFAULT         ? "default"
           : source == KAFKA_SOURCE_DYNAMIC_CLUSTER ? "cluster"
                                                    : "broker";
}

static bool config(struct client *client, struct operands names, struct error *error)
{
    struct arena arena = {0};
    struct admin_settings found = {0};
    if (!catalog_find(client, names.items[0], false, error) ||
        !admin_read_settings(client, names.items[0], &arena, &found, error))
        return false;
    if (found.list.count > 1)
        qsort(found.list.items, (size_t)found.list.count, sizeof *found.list.items,
              compare_settings);
    struct report report;
    report_start(&report, "key value source", settings.json);
    ARRAY_EACH (setting, found.list) {
        report_text(&report, setting->name);
        report_text(&report, setting->value);
        report_text(&report, slice_text(source_name(setting->source)));
    }
    ARRAY_FREE(found.list);
    arena_free(&arena);
    return report_finish(&report, error);
}

/* The partitions are checked first and added last, so that a refusal of either part changes
 * nothing. */
static bool apply_changes(struct client *client, const char *name,
                          const struct admin_settings *changes, struct error *error)
{
    if (changes->list.count == 0 && settings.partitions < 0)
        return error_set(error, ERROR_USAGE, "nothing to change; give -p, --set or --unset");
    const struct catalog_topic *topic = catalog_find(client, name, false, error);
    if (topic == NULL)
        return false;
    bool grows = settings.partitions >= 0 && settings.partitions != topic->partitions.count;
    if (grows && settings.partitions < topic->partitions.count)
        return error_set(error, ERROR_FAILED,
                         "topic %s has %d partitions, and they cannot be removed", name,
                         topic->partitions.count);
    if (changes->list.count > 0 &&
        ((grows && !admin_grow_topic(client, name, settings.partitions, true, error)) ||
         !admin_change_settings(client, name, changes, error)))
        return false;
    return !grows || admin_grow_topic(client, name, settings.partitions, false, error);
}

static bool alter(struct client *client, struct operands names, struct error *error)
{
    struct admin_settings changes = {0};
    bool done =
        read_changes(&changes, error) && apply_changes(client, names.items[0], &changes, error);
    ARRAY_FREE(changes.list);
    return done;
}

/* A misspelled name stops it before anything is deleted. */
static bool delete_all(struct client *client, struct operands names, struct error *error)
{
    if (!topic_list_announce(client, names.items, names.count, error))
        return false;
    for (int32_t i = 0; i < names.count && !settings.if_exists; i++)
        if (catalog_find(client, names.items[i], false, error) == NULL)
            return false;
    for (int32_t i = 0; i < names.count; i++)
        if (!admin_delete_topic(client, names.items[i], error))
            return false;
    return true;
}

SESSION_COMMAND(create)
SESSION_COMMAND(list)
SESSION_COMMAND(describe)
SESSION_COMMAND(config)
SESSION_COMMAND(alter)
SESSION_COMMAND(delete_all)

static const struct command *const subcommands[] = {
    &(const struct command){
        .name = "create",
        .operands = "TOPIC",
        .summary = "Create a topic.",
        .examples = "mq-topic create access -p 6 --set retention.ms=86400000\n",
        .min_operands = 1,
        .max_operands = 1,
        .groups = {&create_options, &set_options},
        .run = run_create,
    },
    &(const struct command){
        .name = "list",
        .summary = "Show each topic's partitions and replicas.",
        .examples = "mq-topic list | cut -f1\n",
        .groups = {&listing_options, &table_options},
        .run = run_list,
    },
    &(const struct command){
        .name = "describe",
        .operands = "[TOPIC]...",
        .summary = "Show each partition's brokers, offsets and size.",
        .examples = "mq-topic describe access\n",
        .max_operands = COMMAND_MANY,
        .groups = {&listing_options, &table_options},
        .run = run_describe,
    },
    &(const struct command){
        .name = "config",
        .operands = "TOPIC",
        .summary = "Show a topic's settings, and where each comes from.",
        .examples = "mq-topic config access | grep retention\n",
        .min_operands = 1,
        .max_operands = 1,
        .groups = {&table_options},
        .run = run_config,
    },
    &(const struct command){
        .name = "alter",
        .operands = "TOPIC",
        .summary = "Add partitions, or change settings.",
        .examples = "mq-topic alter access -p 12 --unset retention.ms\n",
        .min_operands = 1,
        .max_operands = 1,
        .groups = {&alter_options, &set_options},
        .run = run_alter,
    },
    &(const struct command){
        .name = "delete",
        .operands = "TOPIC...",
        .summary = "Delete topics with all their records.",
        .examples = "mq-topic delete --if-exists scratch\n",
        .min_operands = 1,
        .max_operands = COMMAND_MANY,
        .groups = {&delete_options},
        .run = run_delete_all,
    },
    &trimming_command,
    &watching_command,
    NULL,
};

static const struct command program = {
    .name = "mq-topic",
    .summary = "Create, show, change, trim, watch and delete topics.",
    .examples = "mq-topic create access -p 6\n"
                "mq-topic alter access --set retention.bytes=10737418240\n",
    .groups = {SESSION_OPTIONS},
    .subcommands = subcommands,
    .advise = denial_advise_topic_admin,
    .suggest = suggest_for_tool,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
