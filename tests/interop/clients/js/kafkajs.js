// Drives KafkaJS as ../scenarios.bats describes.
'use strict';

const { once } = require('node:events');
const fs = require('node:fs');
const process = require('node:process');
const kafkajs = require('kafkajs');
const LZ4 = require('kafkajs-lz4');

const { CompressionCodecs, CompressionTypes, ConfigResourceTypes, Partitioners } = kafkajs;
const { GZIP, LZ4: LZ4_TYPE, None, Snappy, ZSTD } = CompressionTypes;
const codecs = { none: None, gzip: GZIP, snappy: Snappy, lz4: LZ4_TYPE, zstd: ZSTD };
CompressionCodecs[codecs.snappy] = require('kafkajs-snappy');
CompressionCodecs[codecs.lz4] = new LZ4().codec;
CompressionCodecs[codecs.zstd] = require('@kafkajs/zstd')();

const password = process.env.CLIENT_PASSWORD;
const kafka = new kafkajs.Kafka({
    brokers: process.env.MQ_BROKER.split(','),
    sasl: password && { mechanism: 'scram-sha-256', username: 'alice', password },
    // Its own logger writes to stdout.
    logCreator: () => (entry) => process.stderr.write(`${JSON.stringify(entry.log)}\n`),
});

function print(...words) {
    process.stdout.write(`${words.join(' ')}\n`);
}

async function using(client, job) {
    await client.connect();
    await job(client);
    await client.disconnect();
}

function withProducer(settings, job) {
    const common = { createPartitioner: Partitioners.DefaultPartitioner, idempotent: true };
    return using(kafka.producer({ ...common, ...settings }), job);
}

function withMember(groupId, topic, job) {
    // It neither rejoins nor leaves while a fetch waits, which is for 5 s by default.
    return using(kafka.consumer({ groupId, maxWaitTimeInMs: 500 }), async (consumer) => {
        await consumer.subscribe({ topic, fromBeginning: true });
        await job(consumer);
    });
}

function produce(topic, codec) {
    const messages = fs.readFileSync(0, 'utf8').trimEnd().split('\n').map((line) => {
        const [key, ...words] = line.split(' ');
        return { key, value: words.join(' '), headers: { codec } };
    });
    const compression = codecs[codec];
    return withProducer({}, (producer) => producer.send({ topic, messages, compression }));
}

function consume(group, topic) {
    const terminated = once(process, 'SIGTERM');
    return withMember(group, topic, async (consumer) => {
        await consumer.run({
            eachMessage: async ({ message: { headers, key, value } }) =>
                print(Object.entries(headers)[0].join('='), key, value),
        });
        await terminated;
    });
}

// Resolves to the first records, and the position after them in each partition.
function read(consumer, count) {
    const messages = [];
    const positions = new Map();
    return new Promise((resolve, reject) => {
        const eachMessage = async ({ partition, message: { key, value, headers, offset } }) => {
            positions.set(partition, { partition, offset: `${Number(offset) + 1}` });
            if (messages.push({ key, value, headers }) === count)
                resolve({ messages, partitions: [...positions.values()] });
        };
        consumer.run({ autoCommit: false, eachMessage }).catch(reject);
    });
}

function copy(group, from, to, count) {
    return withMember(group, from, async (consumer) => {
        const { messages, partitions } = await read(consumer, Number(count));
        const positions = { consumerGroupId: group, topics: [{ topic: from, partitions }] };
        await withProducer({ transactionalId: group, maxInFlightRequests: 1 }, async (producer) => {
            for (const end of ['abort', 'commit']) {
                const transaction = await producer.transaction();
                await transaction.send({ topic: to, messages });
                await transaction.sendOffsets(positions);
                await transaction[end]();
            }
        });
    });
}

function change() {
    const retention = (value) => [{ name: 'retention.ms', value }];
    return using(kafka.admin(), async (admin) => {
        const shape = { numPartitions: 2, replicationFactor: 3 };
        await admin.createTopics({
            topics: [{ topic: 'new', ...shape, configEntries: retention('3600000') }],
        });
        // It turns TOPIC_ALREADY_EXISTS, and no other error, into false.
        if (!(await admin.createTopics({ topics: [{ topic: 'old' }] })))
            print('refused', 36);
        await admin.createPartitions({ topicPartitions: [{ topic: 'old', count: 2 }] });
        const old = { type: ConfigResourceTypes.TOPIC, name: 'old' };
        await admin.alterConfigs({ resources: [{ ...old, configEntries: retention('7200000') }] });
        await admin.deleteTopicRecords({ topic: 'old', partitions: [{ partition: 0, offset: '3' }] });
        await admin.deleteTopics({ topics: ['doomed'] });
        await admin.deleteGroups(['doomed']);
    });
}

function inspect() {
    const isFirst = ({ partition }) => partition === 0;
    return using(kafka.admin(), async (admin) => {
        print('brokers', (await admin.describeCluster()).brokers.length);
        for (const { name, partitions } of (await admin.fetchTopicMetadata()).topics)
            print('topic', name, partitions.length, partitions[0].replicas.length);
        const old = { type: ConfigResourceTypes.TOPIC, name: 'old', configNames: ['retention.ms'] };
        const { resources } = await admin.describeConfigs({ resources: [old] });
        for (const { configName, configValue } of resources[0].configEntries)
            print(configName, configValue);
        const { low, high } = (await admin.fetchTopicOffsets('old')).find(isFirst);
        print('range', low, high);
        for (const { groupId } of (await admin.listGroups()).groups) {
            const [{ state }] = (await admin.describeGroups([groupId])).groups;
            const [{ partitions }] = await admin.fetchOffsets({ groupId });
            print('group', groupId, state, partitions.find(isFirst).offset);
        }
    });
}

({ produce, consume, copy, change, inspect })[process.argv[2]](...process.argv.slice(3));
