/* Drives librdkafka as scenarios.bats describes, and prints its version for the verb "version".
 * It uses only what 2.0 has, so one program runs on Debian's library and on the newest.
 * Each run is short, and leaves most of its memory to the exit. */
#include <librdkafka/rdkafka.h>

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WAIT_MS 60000
#define POLL_MS 100

static volatile sig_atomic_t terminated;

static void check(rd_kafka_resp_err_t code)
{
    if (code)
        errx(1, "%s", rd_kafka_err2str(code));
}

static void check_error(const rd_kafka_error_t *error)
{
    if (error)
        errx(1, "%s", rd_kafka_error_string(error));
}

static void set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    char why[512];
    if (rd_kafka_conf_set(conf, name, value, why, sizeof why) != RD_KAFKA_CONF_OK)
        errx(1, "%s", why);
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *context)
{
    (void)client, (void)context;
    check(message->err);
}

/* `settings` holds names and values by turns, and ends with NULL. */
static rd_kafka_t *open_client(rd_kafka_type_t type, const char *const *settings)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set(conf, "bootstrap.servers", getenv("MQ_BROKER"));
    for (; *settings; settings += 2)
        set(conf, settings[0], settings[1]);
    const char *password = getenv("CLIENT_PASSWORD");
    if (password) {
        set(conf, "security.protocol", "SASL_PLAINTEXT");
        set(conf, "sasl.mechanism", "SCRAM-SHA-256");
        set(conf, "sasl.username", "alice");
        set(conf, "sasl.password", password);
    }
    if (type == RD_KAFKA_PRODUCER)
        rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    char why[512];
    rd_kafka_t *client = rd_kafka_new(type, conf, why, sizeof why);
    if (!client)
        errx(1, "%s", why);
    return client;
}

#define OPEN(type, ...) open_client(type, (const char *const[]){__VA_ARGS__, NULL})

static rd_kafka_topic_partition_list_t *list_of(const char *topic, int32_t partition)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, partition);
    return list;
}

static rd_kafka_t *join(const char *group, const char *topic, const char *commit)
{
    rd_kafka_t *consumer = OPEN(RD_KAFKA_CONSUMER, "group.id", group, "enable.auto.commit", commit,
                                "auto.offset.reset", "earliest", "check.crcs", "true");
    check(rd_kafka_poll_set_consumer(consumer));
    check(rd_kafka_subscribe(consumer, list_of(topic, RD_KAFKA_PARTITION_UA)));
    return consumer;
}

/* NULL if none comes soon. */
static rd_kafka_message_t *next_message(rd_kafka_t *consumer)
{
    rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer, POLL_MS);
    if (message)
        check(message->err);
    return message;
}

static rd_kafka_headers_t *headers_of(const rd_kafka_message_t *message)
{
    rd_kafka_headers_t *headers;
    check(rd_kafka_message_headers(message, &headers));
    return headers;
}

static void produce(const char *topic, const char *codec)
{
    rd_kafka_t *producer =
        OPEN(RD_KAFKA_PRODUCER, "compression.type", codec, "enable.idempotence", "true");
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) > 0) {
        size_t key_size = strcspn(line, " ");
        char *value = line + key_size + 1;
        check(rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_KEY(line, key_size),
                                RD_KAFKA_V_VALUE(value, strcspn(value, "\n")),
                                RD_KAFKA_V_HEADER("codec", codec, -1),
                                RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END));
    }
    free(line);
    check(rd_kafka_flush(producer, WAIT_MS));
    rd_kafka_destroy(producer);
}

static void on_terminate(int number)
{
    terminated = number;
}

static void consume(const char *group, const char *topic)
{
    signal(SIGTERM, on_terminate);
    rd_kafka_t *consumer = join(group, topic, "true");
    while (!terminated) {
        rd_kafka_message_t *message = next_message(consumer);
        if (!message)
            continue;
        const char *name;
        const void *text;
        size_t size;
        check(rd_kafka_header_get_all(headers_of(message), 0, &name, &text, &size));
        dprintf(1, "%s=%.*s %.*s %.*s\n", name, (int)size, (const char *)text,
                (int)message->key_len, (char *)message->key, (int)message->len,
                (char *)message->payload);
        rd_kafka_message_destroy(message);
    }
    check(rd_kafka_consumer_close(consumer));
    rd_kafka_destroy(consumer);
}

static void send_copy(rd_kafka_t *producer, const char *topic, const rd_kafka_message_t *message)
{
    check(rd_kafka_producev(
        producer, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_KEY(message->key, message->key_len),
        RD_KAFKA_V_VALUE(message->payload, message->len),
        RD_KAFKA_V_HEADERS(rd_kafka_headers_copy(headers_of(message))), RD_KAFKA_V_END));
}

static void copy(const char *group, const char *from, const char *to, size_t count)
{
    rd_kafka_t *consumer = join(group, from, "false");
    rd_kafka_message_t **messages = calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        while (!messages[i])
            messages[i] = next_message(consumer);
    rd_kafka_topic_partition_list_t *positions;
    check(rd_kafka_assignment(consumer, &positions));
    check(rd_kafka_position(consumer, positions));

    rd_kafka_t *producer = OPEN(RD_KAFKA_PRODUCER, "transactional.id", group);
    check_error(rd_kafka_init_transactions(producer, WAIT_MS));
    for (int commit = 0; commit <= 1; commit++) {
        check_error(rd_kafka_begin_transaction(producer));
        for (size_t i = 0; i < count; i++)
            send_copy(producer, to, messages[i]);
        check_error(rd_kafka_send_offsets_to_transaction(
            producer, positions, rd_kafka_consumer_group_metadata(consumer), WAIT_MS));
        check(rd_kafka_flush(producer, WAIT_MS));
        check_error(commit ? rd_kafka_commit_transaction(producer, -1)
                           : rd_kafka_abort_transaction(producer, -1));
    }
    rd_kafka_destroy(producer);
    for (size_t i = 0; i < count; i++)
        rd_kafka_message_destroy(messages[i]);
    free(messages);
    check(rd_kafka_consumer_close(consumer));
}

/* The outcome of the last admin call. */
static rd_kafka_event_t *outcome(rd_kafka_queue_t *queue)
{
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, -1);
    check(rd_kafka_event_error(event));
    return event;
}

/* Sends an admin request with one item, and gives the event that answers it. */
#define ASK(call, item)                                                                            \
    (rd_kafka_##call(client, (__typeof__(item)[]){item}, 1, NULL, queue), outcome(queue))

/* The same, and gives the first of the event's results. */
#define FIRST(call, results, item)                                                                 \
    rd_kafka_##call##_result_##results(ASK(call, item), &(size_t){0})[0]

static void change(rd_kafka_t *client, rd_kafka_queue_t *queue)
{
    char why[512];
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new("new", 2, 3, why, sizeof why);
    check(rd_kafka_NewTopic_set_config(topic, "retention.ms", "3600000"));
    check(rd_kafka_topic_result_error(FIRST(CreateTopics, topics, topic)));
    topic = rd_kafka_NewTopic_new("old", 1, 3, why, sizeof why);
    printf("refused %d\n", rd_kafka_topic_result_error(FIRST(CreateTopics, topics, topic)));

    rd_kafka_NewPartitions_t *more = rd_kafka_NewPartitions_new("old", 2, why, sizeof why);
    check(rd_kafka_topic_result_error(FIRST(CreatePartitions, topics, more)));

    rd_kafka_ConfigResource_t *old = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, "old");
    check(rd_kafka_ConfigResource_set_config(old, "retention.ms", "7200000"));
    check(rd_kafka_ConfigResource_error(FIRST(AlterConfigs, resources, old)));

    rd_kafka_topic_partition_list_t *cut = list_of("old", 0);
    cut->elems[0].offset = 3;
    rd_kafka_event_t *event = ASK(DeleteRecords, rd_kafka_DeleteRecords_new(cut));
    check(rd_kafka_DeleteRecords_result_offsets(event)->elems[0].err);

    check(rd_kafka_topic_result_error(
        FIRST(DeleteTopics, topics, rd_kafka_DeleteTopic_new("doomed"))));
    check_error(rd_kafka_group_result_error(
        FIRST(DeleteGroups, groups, rd_kafka_DeleteGroup_new("doomed"))));
}

static void inspect_groups(rd_kafka_t *client, rd_kafka_queue_t *queue)
{
    rd_kafka_ListConsumerGroups(client, NULL, queue);
    size_t count;
    const rd_kafka_ConsumerGroupListing_t **groups =
        rd_kafka_ListConsumerGroups_result_valid(outcome(queue), &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConsumerGroupListing_group_id(groups[i]);
        rd_kafka_consumer_group_state_t state =
            rd_kafka_ConsumerGroupDescription_state(FIRST(DescribeConsumerGroups, groups, name));
        const rd_kafka_topic_partition_list_t *positions = rd_kafka_group_result_partitions(FIRST(
            ListConsumerGroupOffsets, groups, rd_kafka_ListConsumerGroupOffsets_new(name, NULL)));
        printf("group %s %s %" PRId64 "\n", name, rd_kafka_consumer_group_state_name(state),
               positions->elems[0].offset);
    }
}

static void inspect(rd_kafka_t *client, rd_kafka_queue_t *queue)
{
    const rd_kafka_metadata_t *metadata;
    check(rd_kafka_metadata(client, 1, NULL, &metadata, WAIT_MS));
    printf("brokers %d\n", metadata->broker_cnt);
    for (int i = 0; i < metadata->topic_cnt; i++)
        printf("topic %s %d %d\n", metadata->topics[i].topic, metadata->topics[i].partition_cnt,
               metadata->topics[i].partitions[0].replica_cnt);

    rd_kafka_ConfigResource_t *old = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, "old");
    size_t count;
    const rd_kafka_ConfigEntry_t **settings =
        rd_kafka_ConfigResource_configs(FIRST(DescribeConfigs, resources, old), &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(rd_kafka_ConfigEntry_name(settings[i]), "retention.ms") == 0)
            printf("retention.ms %s\n", rd_kafka_ConfigEntry_value(settings[i]));

    int64_t start, end;
    check(rd_kafka_query_watermark_offsets(client, "old", 0, &start, &end, WAIT_MS));
    printf("range %" PRId64 " %" PRId64 "\n", start, end);
    inspect_groups(client, queue);
}

static void administer(void (*job)(rd_kafka_t *, rd_kafka_queue_t *))
{
    rd_kafka_t *client = OPEN(RD_KAFKA_PRODUCER, "client.id", "admin");
    job(client, rd_kafka_queue_new(client));
}

int main(int argc, char **argv)
{
    const char *verb = argc > 1 ? argv[1] : "";
    if (strcmp(verb, "produce") == 0)
        produce(argv[2], argv[3]);
    else if (strcmp(verb, "consume") == 0)
        consume(argv[2], argv[3]);
    else if (strcmp(verb, "copy") == 0)
        copy(argv[2], argv[3], argv[4], strtoul(argv[5], NULL, 10));
    else if (strcmp(verb, "change") == 0)
        administer(change);
    else if (strcmp(verb, "inspect") == 0)
        administer(inspect);
    else if (strcmp(verb, "version") == 0)
        puts(rd_kafka_version_str());
    else
        errx(2, "no such verb: %s", verb);
    return 0;
}
