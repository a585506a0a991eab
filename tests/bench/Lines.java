import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * usage: Lines BROKERS TOPIC FILE
 *
 * Sends the file's lines to an empty topic and reads them back, with the clients on their default
 * settings. It does that twice, the first time to warm this JVM up, and prints the second time's
 * microseconds for sending and for reading.
 */
public final class Lines {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0]);
        var partition = new TopicPartition(arguments[1], 0);
        var text = new String(Files.readAllBytes(Path.of(arguments[2])), StandardCharsets.ISO_8859_1);
        List<byte[]> lines = Arrays.stream(text.split("\n"))
                                 .map(line -> line.getBytes(StandardCharsets.ISO_8859_1))
                                 .toList();
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(),
                                                new ByteArraySerializer());
             var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(),
                                                new ByteArrayDeserializer())) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            for (int round = 0; round < 2; round++) {
                long began = System.nanoTime();
                for (byte[] line : lines)
                    producer.send(new ProducerRecord<>(partition.topic(), line));
                producer.flush();
                long sent = System.nanoTime();
                expect(consumer, lines);
                if (round == 1)
                    System.out.println((sent - began) / 1000 + " " + (System.nanoTime() - sent) / 1000);
            }
        }
    }

    private static void expect(KafkaConsumer<byte[], byte[]> consumer, List<byte[]> lines) {
        for (int read = 0; read < lines.size();) {
            var records = consumer.poll(Duration.ofSeconds(30));
            if (records.isEmpty())
                throw new IllegalStateException("line " + read + " never came");
            for (var record : records)
                if (!Arrays.equals(record.value(), lines.get(read++)))
                    throw new IllegalStateException("line " + read + " came back changed");
        }
    }
}
