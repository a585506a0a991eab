import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ListTopicsOptions;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives Kafka's Java client as scenarios.bats describes. */
public final class Client {
    private static final Duration POLL = Duration.ofMillis(100);
    private static final TopicPartition FIRST = new TopicPartition("old", 0);
    private static final ConfigResource OLD = new ConfigResource(ConfigResource.Type.TOPIC, "old");

    private static volatile boolean terminated;

    private static Map<String, Object> settings(Map<String, Object> own) {
        Map<String, Object> settings = new HashMap<>(own);
        settings.put("bootstrap.servers", System.getenv("MQ_BROKER"));
        String password = System.getenv("CLIENT_PASSWORD");
        if (password != null) {
            settings.put("security.protocol", "SASL_PLAINTEXT");
            settings.put("sasl.mechanism", "SCRAM-SHA-512");
            settings.put("sasl.jaas.config",
                         "org.apache.kafka.common.security.scram.ScramLoginModule required"
                             + " username=\"alice\" password=\"" + password + "\";");
        }
        return settings;
    }

    private static KafkaProducer<String, String> producer(Map<String, Object> own) {
        return new KafkaProducer<>(settings(own), new StringSerializer(), new StringSerializer());
    }

    private static KafkaConsumer<String, String> join(String group, String topic, boolean commit) {
        var own = settings(Map.of("group.id", group, "auto.offset.reset", "earliest",
                                  "isolation.level", "read_committed", "enable.auto.commit", commit));
        var consumer = new KafkaConsumer<>(own, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        return consumer;
    }

    private static void produce(String topic, String codec) throws Exception {
        try (var producer = producer(Map.of("compression.type", codec))) {
            var sent = new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> {
                String[] fields = line.split(" ", 2);
                var record = new ProducerRecord<>(topic, fields[0], fields[1]);
                record.headers().add("codec", codec.getBytes());
                return producer.send(record);
            });
            for (var outcome : sent.toList())
                outcome.get();
        }
    }

    private static void consume(String group, String topic) {
        var closed = new Semaphore(0);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            terminated = true;
            closed.acquireUninterruptibly();
        }));
        try (var consumer = join(group, topic, true)) {
            while (!terminated) {
                for (var record : consumer.poll(POLL)) {
                    var header = record.headers().toArray()[0];
                    System.out.println(header.key() + "=" + new String(header.value()) + " "
                                       + record.key() + " " + record.value());
                }
            }
        } finally {
            closed.release();
        }
    }

    private static void copy(String group, String from, String to, int count) {
        try (var consumer = join(group, from, false);
             var producer = producer(Map.of("transactional.id", group))) {
            List<ConsumerRecord<String, String>> records = new ArrayList<>();
            Map<TopicPartition, OffsetAndMetadata> positions = new HashMap<>();
            while (records.size() < count) {
                var polled = consumer.poll(POLL);
                polled.forEach(records::add);
                positions.putAll(polled.nextOffsets());
            }
            producer.initTransactions();
            for (var end : List.<Runnable>of(producer::abortTransaction, producer::commitTransaction)) {
                producer.beginTransaction();
                for (var r : records)
                    producer.send(new ProducerRecord<>(to, null, r.key(), r.value(), r.headers()));
                producer.sendOffsetsToTransaction(positions, consumer.groupMetadata());
                producer.flush();
                end.run();
            }
        }
    }

    private static void change(Admin admin) throws Exception {
        var fresh = new NewTopic("new", 2, (short) 3).configs(Map.of("retention.ms", "3600000"));
        admin.createTopics(List.of(fresh)).all().get();
        try {
            admin.createTopics(List.of(new NewTopic("old", 1, (short) 3))).all().get();
        } catch (ExecutionException refusal) {
            System.out.println("refused " + Errors.forException(refusal).code());
        }
        admin.createPartitions(Map.of("old", NewPartitions.increaseTo(2))).all().get();
        var retention =
            new AlterConfigOp(new ConfigEntry("retention.ms", "7200000"), AlterConfigOp.OpType.SET);
        admin.incrementalAlterConfigs(Map.of(OLD, List.of(retention))).all().get();
        admin.deleteRecords(Map.of(FIRST, RecordsToDelete.beforeOffset(3))).all().get();
        admin.deleteTopics(List.of("doomed")).all().get();
        admin.deleteConsumerGroups(List.of("doomed")).all().get();
    }

    private static long offset(Admin admin, OffsetSpec which) throws Exception {
        return admin.listOffsets(Map.of(FIRST, which)).partitionResult(FIRST).get().offset();
    }

    private static void inspect(Admin admin) throws Exception {
        System.out.println("brokers " + admin.describeCluster().nodes().get().size());
        var names = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
        for (var topic : admin.describeTopics(names).allTopicNames().get().values())
            System.out.printf("topic %s %d %d%n", topic.name(), topic.partitions().size(),
                              topic.partitions().get(0).replicas().size());
        var settings = admin.describeConfigs(List.of(OLD)).all().get().get(OLD);
        System.out.println("retention.ms " + settings.get("retention.ms").value());
        System.out.printf("range %d %d%n", offset(admin, OffsetSpec.earliest()),
                          offset(admin, OffsetSpec.latest()));
        for (var group : admin.listGroups().all().get()) {
            String name = group.groupId();
            var description = admin.describeConsumerGroups(List.of(name)).all().get().get(name);
            var positions = admin.listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata();
            System.out.printf("group %s %s %d%n", name, description.groupState(),
                              positions.get().get(FIRST).offset());
        }
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
        case "produce" -> produce(arguments[1], arguments[2]);
        case "consume" -> consume(arguments[1], arguments[2]);
        case "copy" -> copy(arguments[1], arguments[2], arguments[3], Integer.parseInt(arguments[4]));
        case "change" -> {
            try (var admin = Admin.create(settings(Map.of()))) {
                change(admin);
            }
        }
        case "inspect" -> {
            try (var admin = Admin.create(settings(Map.of()))) {
                inspect(admin);
            }
        }
        default -> throw new IllegalArgumentException(arguments[0]);
        }
    }
}
