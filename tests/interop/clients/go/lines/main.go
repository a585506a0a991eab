// usage: franz-lines BROKER TOPIC FILE
//
// For the benchmark: sends the file's lines to an empty topic and reads them back, with franz-go on
// its default settings. It prints the microseconds for sending and for reading.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func send(ctx context.Context, client *kgo.Client, lines [][]byte) {
	for _, line := range lines {
		client.Produce(ctx, kgo.SliceRecord(line), func(_ *kgo.Record, err error) { check(err) })
	}
	check(client.Flush(ctx))
}

func expect(ctx context.Context, client *kgo.Client, lines [][]byte) {
	for read := 0; read < len(lines); {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			if !bytes.Equal(record.Value, lines[read]) {
				log.Fatalf("line %d came back changed", read+1)
			}
			read++
		})
	}
}

func timed(work func(context.Context, *kgo.Client, [][]byte), lines [][]byte, topic kgo.Opt) int64 {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	began := time.Now()
	client, err := kgo.NewClient(kgo.SeedBrokers(os.Args[1]), topic)
	check(err)
	defer client.Close()
	work(ctx, client, lines)
	return time.Since(began).Microseconds()
}

func main() {
	text, err := os.ReadFile(os.Args[3])
	check(err)
	lines := bytes.Split(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"))
	sendUs := timed(send, lines, kgo.DefaultProduceTopic(os.Args[2]))
	fmt.Println(sendUs, timed(expect, lines, kgo.ConsumeTopics(os.Args[2])))
}
