import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * usage: Commits BROKERS TOPIC COUNT
 *
 * Commits twice COUNT transactions of ten numbered records of 100 bytes, one after another. The
 * first half warms this JVM up. Prints the time of the second half, in microseconds.
 */
public final class Commits {
    public static void main(String[] arguments) {
        String topic = arguments[1];
        int count = Integer.parseInt(arguments[2]);
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0],
                                              "transactional.id", topic, "retry.backoff.ms", 1);
        try (var producer =
                 new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            long began = 0;
            for (int i = 0; i < 2 * count; i++) {
                began = i == count ? System.nanoTime() : began;
                producer.beginTransaction();
                for (int j = 1; j <= 10; j++) {
                    String number = Integer.toString(10 * i + j);
                    producer.send(
                        new ProducerRecord<>(topic, "0".repeat(100 - number.length()) + number));
                }
                // The client's sender looks for unsent batches outside its lock, so without this
                // it can send the commit ahead of them, which the broker must refuse.
                producer.flush();
                producer.commitTransaction();
            }
            System.out.println((System.nanoTime() - began) / 1000);
        }
    }
}
