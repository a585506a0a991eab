package main

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

type franzDriver struct{}

var forever = context.Background()

func franzOptions(options ...kgo.Opt) []kgo.Opt {
	if password != "" {
		options = append(options, kgo.SASL(scram.Auth{User: "alice", Pass: password}.AsSha512Mechanism()))
	}
	return append(options, kgo.SeedBrokers(brokers...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
}

func franzClient(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(franzOptions(options...)...))
}

func (franzDriver) produce(topic, codec string, lines []line) {
	codecs := map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	}
	client := franzClient(kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codecs[codec]))
	defer client.Close()
	var records []*kgo.Record
	for _, line := range lines {
		record := kgo.KeyStringRecord(line.key, line.value)
		record.Headers = []kgo.RecordHeader{{Key: "codec", Value: []byte(codec)}}
		records = append(records, record)
	}
	check(client.ProduceSync(forever, records...).FirstErr())
}

func (franzDriver) consume(untilTerminated context.Context, group, topic string) {
	client := franzClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))
	defer client.Close()
	for untilTerminated.Err() == nil {
		fetches := client.PollFetches(untilTerminated)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		fetches.EachRecord(func(record *kgo.Record) {
			printRecord(record.Headers[0].Key, record.Headers[0].Value, record.Key, record.Value)
		})
	}
	check(client.CommitUncommittedOffsets(forever))
}

func (franzDriver) copy(group, from, to string, count int) {
	session := must(kgo.NewGroupTransactSession(franzOptions(
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(from), kgo.TransactionalID(group))...))
	defer session.Close()
	// An abort takes the session back to the group's positions.
	for _, ending := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		check(session.Begin())
		for copied := 0; copied < count; {
			fetches := session.PollFetches(forever)
			check(fetches.Err())
			var copies []*kgo.Record
			fetches.EachRecord(func(r *kgo.Record) {
				copies = append(copies, &kgo.Record{Topic: to, Key: r.Key, Value: r.Value, Headers: r.Headers})
			})
			check(session.ProduceSync(forever, copies...).FirstErr())
			copied += len(copies)
		}
		if committed := must(session.End(forever, ending)); committed != bool(ending) {
			log.Panicf("committed: %v", committed)
		}
	}
}

func (franzDriver) change() {
	admin := kadm.NewClient(franzClient())
	defer admin.Close()
	settings := map[string]*string{"retention.ms": new("3600000")}
	must(admin.CreateTopic(forever, 2, 3, settings, "new"))
	_, refusal := admin.CreateTopic(forever, 1, 3, nil, "old")
	fmt.Println("refused", refusal.(*kerr.Error).Code)
	check(must(admin.UpdatePartitions(forever, 2, "old")).Error())
	retention := []kadm.AlterConfig{{Name: "retention.ms", Value: new("7200000")}}
	check(must(admin.AlterTopicConfigs(forever, retention, "old"))[0].Err)
	var cut kadm.Offsets
	cut.AddOffset("old", 0, 3, -1)
	check(must(admin.DeleteRecords(forever, cut)).Error())
	must(admin.DeleteTopic(forever, "doomed"))
	must(admin.DeleteGroup(forever, "doomed"))
}

func (franzDriver) inspect() {
	admin := kadm.NewClient(franzClient())
	defer admin.Close()
	metadata := must(admin.Metadata(forever))
	fmt.Println("brokers", len(metadata.Brokers))
	for name, topic := range metadata.Topics {
		fmt.Println("topic", name, len(topic.Partitions), topic.Partitions.NumReplicas())
	}
	for _, setting := range must(admin.DescribeTopicConfigs(forever, "old"))[0].Configs {
		if setting.Key == "retention.ms" {
			fmt.Println(setting.Key, *setting.Value)
		}
	}
	fmt.Println("range", must(admin.ListStartOffsets(forever, "old"))["old"][0].Offset,
		must(admin.ListEndOffsets(forever, "old"))["old"][0].Offset)
	for name := range must(admin.ListGroups(forever)) {
		fmt.Println("group", name, must(admin.DescribeGroups(forever, name))[name].State,
			must(admin.FetchOffsets(forever, name))["old"][0].At)
	}
}
