"""Drives confluent-kafka as ../scenarios.bats describes."""

import sys
from concurrent.futures import Future
from typing import TypeVar

import confluent_kafka as kafka
from confluent_kafka import admin

import verbs

T = TypeVar("T")

SETTINGS = {"bootstrap.servers": verbs.BROKERS}
if verbs.PASSWORD:
    SETTINGS |= {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "alice",
        "sasl.password": verbs.PASSWORD,
    }


def join(group: str, topic: str, *, commit: bool) -> kafka.Consumer:
    consumer = kafka.Consumer(
        SETTINGS
        | {
            "group.id": group,
            "auto.offset.reset": "earliest",
            "check.crcs": True,
            "enable.auto.commit": commit,
            "partition.assignment.strategy": "cooperative-sticky",
        }
    )
    consumer.subscribe([topic])
    return consumer


def poll(consumer: kafka.Consumer) -> list[kafka.Message]:
    messages = consumer.consume(1000, 0.1)
    for message in messages:
        if message.error():
            raise kafka.KafkaException(message.error())
    return messages


def exit_on_error(error: kafka.KafkaError | None, _: kafka.Message) -> None:
    if error:
        sys.exit(error.str())


def produce(topic: str, codec: str) -> None:
    producer = kafka.Producer(SETTINGS | {"compression.type": codec, "enable.idempotence": True})
    for key, value in verbs.read_lines():
        producer.produce(topic, value, key, headers={"codec": codec}, on_delivery=exit_on_error)
    producer.flush()


def consume(group: str, topic: str) -> None:
    consumer = join(group, topic, commit=True)
    for _ in verbs.until_terminated():
        for message in poll(consumer):
            verbs.print_record(message.headers(), message.key(), message.value())
    consumer.close()


def copy(group: str, source: str, target: str, count: str) -> None:
    consumer = join(group, source, commit=False)
    messages = []
    while len(messages) < int(count):
        messages += poll(consumer)
    producer = kafka.Producer(SETTINGS | {"transactional.id": group})
    producer.init_transactions()
    for end in producer.abort_transaction, producer.commit_transaction:
        producer.begin_transaction()
        for message in messages:
            producer.produce(target, message.value(), message.key(), headers=message.headers())
        producer.send_offsets_to_transaction(
            consumer.position(consumer.assignment()), consumer.consumer_group_metadata()
        )
        producer.flush()
        end()
    consumer.close()


def outcome(futures: dict[object, Future[T]]) -> T:
    [future] = futures.values()
    return future.result()


def change() -> None:
    client = admin.AdminClient(SETTINGS)
    outcome(client.create_topics([admin.NewTopic("new", 2, 3, config={"retention.ms": "3600000"})]))
    try:
        outcome(client.create_topics([admin.NewTopic("old")]))
    except kafka.KafkaException as refusal:
        print("refused", refusal.args[0].code())
    outcome(client.create_partitions([admin.NewPartitions("old", 2)]))
    retention = admin.ConfigEntry(
        "retention.ms", "7200000", incremental_operation=admin.AlterConfigOpType.SET
    )
    old = admin.ConfigResource("topic", "old", incremental_configs=[retention])
    outcome(client.incremental_alter_configs([old]))
    outcome(client.delete_records([kafka.TopicPartition("old", 0, 3)]))
    outcome(client.delete_topics(["doomed"]))
    outcome(client.delete_consumer_groups(["doomed"]))


def inspect() -> None:
    client = admin.AdminClient(SETTINGS)
    print("brokers", len(client.describe_cluster().result().nodes))
    for name in client.list_topics().topics:
        partitions = outcome(client.describe_topics(kafka.TopicCollection([name]))).partitions
        print("topic", name, len(partitions), len(partitions[0].replicas))
    settings = outcome(client.describe_configs([admin.ConfigResource("topic", "old")]))
    print("retention.ms", settings["retention.ms"].value)
    first = kafka.TopicPartition("old", 0)
    ends = admin.OffsetSpec.earliest(), admin.OffsetSpec.latest()
    print("range", *(outcome(client.list_offsets({first: end})).offset for end in ends))
    for group in client.list_consumer_groups().result().valid:
        state = outcome(client.describe_consumer_groups([group.group_id])).state
        wanted = kafka.ConsumerGroupTopicPartitions(group.group_id)
        [position] = outcome(client.list_consumer_group_offsets([wanted])).topic_partitions
        print("group", group.group_id, state.name.title(), position.offset)


verbs.run(produce, consume, copy, change, inspect)
