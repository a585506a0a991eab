import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Scanner;
import java.util.Set;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * usage: Transactions BROKERS TOPIC
 *
 * Writes transactions as stdin directs, with lines of "WRITER send VALUE", "WRITER commit" and
 * "WRITER abort", and prints each line when it is done. Writers may interleave.
 */
public final class Transactions {
    private static KafkaProducer<String, String> open(String brokers, String id) {
        Map<String, Object> settings = Map.of("bootstrap.servers", brokers, "transactional.id", id,
                                              "transaction.timeout.ms", 600_000);
        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        producer.initTransactions();
        return producer;
    }

    public static void main(String[] arguments) throws Exception {
        String brokers = arguments[0];
        String topic = arguments[1];
        Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
        Set<String> inTransaction = new HashSet<>();

        for (Scanner input = new Scanner(System.in); input.hasNextLine();) {
            String line = input.nextLine();
            String[] words = line.split(" ", 3);
            String writer = words[0];
            var producer = producers.computeIfAbsent(writer, id -> open(brokers, topic + "-" + id));
            if (inTransaction.add(writer))
                producer.beginTransaction();
            switch (words[1]) {
            case "send" -> producer.send(new ProducerRecord<>(topic, words[2])).get();
            case "commit" -> producer.commitTransaction();
            case "abort" -> producer.abortTransaction();
            default -> throw new IllegalArgumentException(line);
            }
            if (!words[1].equals("send"))
                inTransaction.remove(writer);
            System.out.println(line);
        }
    }
}
