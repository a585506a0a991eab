import java.util.Arrays;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/**
 * usage: WordCount BROKERS IN OUT STATE-DIRECTORY
 *
 * Keeps writing each word's count to OUT, exactly once, until it is killed.
 */
public final class WordCount {
    public static void main(String[] arguments) {
        Properties settings = new Properties();
        settings.put("application.id", "count");
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("state.dir", arguments[3]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("dsl.store.suppliers.class",
                     "org.apache.kafka.streams.state.BuiltInDslStoreSuppliers"
                         + "$InMemoryDslStoreSuppliers");
        settings.put("group.instance.id", "only"); // so that a successor need not wait

        StreamsBuilder builder = new StreamsBuilder();
        builder.<String, String>stream(arguments[1])
            .flatMapValues(line -> Arrays.asList(line.split(" ")))
            .groupBy((key, word) -> word)
            .count()
            .toStream()
            .mapValues(count -> count.toString())
            .to(arguments[2]);
        new KafkaStreams(builder.build(), settings).start();
    }
}
