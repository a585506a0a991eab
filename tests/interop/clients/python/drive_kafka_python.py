"""Drives kafka-python as ../scenarios.bats describes."""

import kafka
from kafka import admin
from kafka.consumer.fetcher import ConsumerRecord

import verbs

SETTINGS = {"bootstrap_servers": verbs.BROKERS}
if verbs.PASSWORD:
    SETTINGS |= {
        "security_protocol": "SASL_PLAINTEXT",
        "sasl_mechanism": "SCRAM-SHA-256",
        "sasl_plain_username": "alice",
        "sasl_plain_password": verbs.PASSWORD,
    }


def join(group: str, topic: str, *, commit: bool) -> kafka.KafkaConsumer:
    return kafka.KafkaConsumer(
        topic,
        group_id=group,
        auto_offset_reset="earliest",
        enable_auto_commit=commit,
        isolation_level="read_committed",
        **SETTINGS,
    )


def poll(consumer: kafka.KafkaConsumer) -> list[ConsumerRecord]:
    return [record for records in consumer.poll(100).values() for record in records]


def produce(topic: str, codec: str) -> None:
    producer = kafka.KafkaProducer(compression_type=None if codec == "none" else codec, **SETTINGS)
    headers = [("codec", codec.encode())]
    for sent in [producer.send(topic, value, key, headers) for key, value in verbs.read_lines()]:
        sent.get()
    producer.close()


def consume(group: str, topic: str) -> None:
    consumer = join(group, topic, commit=True)
    for _ in verbs.until_terminated():
        for record in poll(consumer):
            verbs.print_record(record.headers, record.key, record.value)
    consumer.close()


def copy(group: str, source: str, target: str, count: str) -> None:
    consumer = join(group, source, commit=False)
    records = []
    while len(records) < int(count):
        records += poll(consumer)
    positions = {
        partition: kafka.OffsetAndMetadata(consumer.position(partition), "", -1)
        for partition in consumer.assignment()
    }
    producer = kafka.KafkaProducer(transactional_id=group, **SETTINGS)
    producer.init_transactions()
    for end in producer.abort_transaction, producer.commit_transaction:
        producer.begin_transaction()
        for record in records:
            producer.send(target, record.value, record.key, record.headers)
        producer.send_offsets_to_transaction(positions, consumer.group_metadata())
        producer.flush()
        end()
    producer.close()
    consumer.close()


def change() -> None:
    client = kafka.KafkaAdminClient(**SETTINGS)
    shape = {"num_partitions": 2, "replication_factor": 3}
    client.create_topics({"new": shape | {"configs": {"retention.ms": "3600000"}}})
    try:
        client.create_topics(["old"])
    except kafka.errors.BrokerResponseError as refusal:
        print("refused", refusal.errno)
    client.create_partitions({"old": 2})
    client.alter_configs([admin.ConfigResource("topic", "old", {"retention.ms": "7200000"})])
    client.delete_records({kafka.TopicPartition("old", 0): 3})
    client.delete_topics(["doomed"])
    client.delete_groups(["doomed"])
    client.close()


def inspect() -> None:
    client = kafka.KafkaAdminClient(**SETTINGS)
    print("brokers", len(client.describe_cluster()["brokers"]))
    for topic in client.describe_topics():
        partitions = topic["partitions"]
        print("topic", topic["name"], len(partitions), len(partitions[0]["replica_nodes"]))
    settings = client.describe_configs([admin.ConfigResource("topic", "old")])["topic"]["old"]
    print("retention.ms", settings["retention.ms"]["value"])
    first = kafka.TopicPartition("old", 0)
    ends = admin.OffsetSpec.EARLIEST, admin.OffsetSpec.LATEST
    print("range", *(client.list_partition_offsets({first: end})[first].offset for end in ends))
    for name in (group["group_id"] for group in client.list_groups()):
        state = client.describe_groups([name])[name]["group_state"]
        print("group", name, state, client.list_group_offsets(name)[name][first].offset)
    client.close()


verbs.run(produce, consume, copy, change, inspect)
