// The benchmark's client of NATS JetStream. A stream has one subject, of its own name.
//
//	jetstream create ADDRESS STREAM FLUSHING   as create_topic in data.bash
//	jetstream send ADDRESS STREAM FILE         a message for each line
//	jetstream read ADDRESS STREAM              a line for each message
//	jetstream latency ADDRESS STREAM COUNT     as latency.c
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const (
	bufferBytes  = 1 << 20
	pullMessages = 20000
	uncounted    = 100
)

var background = context.Background()

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// Unless it is to flush, the server may acknowledge a message before it has even written it.
func create(js jetstream.JetStream, stream, flushing string) {
	config := jetstream.StreamConfig{Name: stream, Storage: jetstream.FileStorage, AllowBatchPublish: true}
	if flushing != "both" {
		config.PersistMode = jetstream.AsyncPersistMode
	}
	must(js.CreateStream(background, config))
}

// Fast ingest is asynchronous publishing with one acknowledgement for many messages.
func send(js jetstream.JetStream, stream, path string) {
	publisher := must(jetstreamext.NewFastPublisher(js,
		jetstreamext.FastPublishFlowControl{Flow: 2000, MaxOutstandingAcks: 4}))
	lines := bufio.NewScanner(must(os.Open(path)))
	lines.Buffer(make([]byte, bufferBytes), bufferBytes)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { // ScanLines would drop a CR
		if end := bytes.IndexByte(data, '\n'); end >= 0 {
			return end + 1, data[:end], nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		must(publisher.Add(stream, lines.Bytes()))
	}
	check(lines.Err())
	must(publisher.Close(background))
}

// An ordered consumer keeps its state in memory, and takes no acknowledgements.
func pull(js jetstream.JetStream, stream string) jetstream.MessagesContext {
	consumer := must(js.OrderedConsumer(background, stream, jetstream.OrderedConsumerConfig{}))
	return must(consumer.Messages(jetstream.PullMaxMessages(pullMessages)))
}

func read(js jetstream.JetStream, stream string) {
	count := must(js.Stream(background, stream)).CachedInfo().State.Msgs
	messages := pull(js, stream)
	out := bufio.NewWriterSize(os.Stdout, bufferBytes)
	for range count {
		must(out.Write(must(messages.Next()).Data()))
		check(out.WriteByte('\n'))
	}
	check(out.Flush())
}

func latency(producer, consumer jetstream.JetStream, stream string, count int) {
	messages := pull(consumer, stream)
	times := make([]time.Duration, uncounted+count)
	for i := range times {
		sent := fmt.Appendf(nil, "%0100d", i)
		began := time.Now()
		future := must(producer.PublishAsync(stream, sent))
		received := must(messages.Next()).Data()
		times[i] = time.Since(began)
		if !bytes.Equal(received, sent) {
			log.Fatalf("message %d did not come back as it was sent", i)
		}
		select {
		case <-future.Ok():
		case err := <-future.Err():
			log.Fatal(err)
		}
	}
	times = times[uncounted:]
	slices.Sort(times)
	fmt.Println(times[(count*99-1)/100].Microseconds())
}

func connect(address string) jetstream.JetStream {
	return must(jetstream.New(must(nats.Connect(address)), jetstream.WithDefaultTimeout(time.Minute)))
}

func main() {
	log.SetFlags(0)
	debug.SetGCPercent(800)
	switch words := os.Args[1:]; {
	case len(words) == 4 && words[0] == "create":
		create(connect(words[1]), words[2], words[3])
	case len(words) == 4 && words[0] == "send":
		send(connect(words[1]), words[2], words[3])
	case len(words) == 3 && words[0] == "read":
		read(connect(words[1]), words[2])
	case len(words) == 4 && words[0] == "latency":
		latency(connect(words[1]), connect(words[1]), words[2], must(strconv.Atoi(words[3])))
	default:
		log.Fatal("usage: jetstream create|send|read|latency ADDRESS STREAM [ARGUMENT]")
	}
}
