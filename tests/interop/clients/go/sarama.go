package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/IBM/sarama"
)

type saramaDriver struct{}

func saramaConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Net.MaxOpenRequests = 1
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	// By PLAIN: sarama leaves SCRAM's arithmetic to the application.
	config.Net.SASL.Enable = password != ""
	config.Net.SASL.User = "alice"
	config.Net.SASL.Password = password
	return config
}

// A member does this with each of its partitions.
type claimHandler func(sarama.ConsumerGroupSession, sarama.ConsumerGroupClaim)

func (claimHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (claimHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }
func (handle claimHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	handle(session, claim)
	return nil
}

func saramaJoin(until context.Context, group, topic string, handle claimHandler) {
	member := must(sarama.NewConsumerGroup(brokers, group, saramaConfig()))
	for until.Err() == nil {
		if err := member.Consume(until, []string{topic}, handle); err != nil {
			log.Print(err)
		}
	}
	check(member.Close())
}

func (saramaDriver) produce(topic, codec string, lines []line) {
	config := saramaConfig()
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer := must(sarama.NewSyncProducer(brokers, config))
	var messages []*sarama.ProducerMessage
	for _, line := range lines {
		messages = append(messages, &sarama.ProducerMessage{
			Topic:   topic,
			Key:     sarama.StringEncoder(line.key),
			Value:   sarama.StringEncoder(line.value),
			Headers: []sarama.RecordHeader{{Key: []byte("codec"), Value: []byte(codec)}},
		})
	}
	check(producer.SendMessages(messages))
	check(producer.Close())
}

func (saramaDriver) consume(untilTerminated context.Context, group, topic string) {
	saramaJoin(untilTerminated, group, topic, func(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) {
		for message := range claim.Messages() {
			printRecord(string(message.Headers[0].Key), message.Headers[0].Value, message.Key, message.Value)
			session.MarkMessage(message, "")
		}
	})
}

func saramaTransact(member *sarama.ConsumerGroupMetadata, messages []*sarama.ConsumerMessage, to string) {
	config := saramaConfig()
	config.Producer.Transaction.ID = member.GroupID
	producer := must(sarama.NewSyncProducer(brokers, config))
	for _, end := range []func() error{producer.AbortTxn, producer.CommitTxn} {
		check(producer.BeginTxn())
		var copies []*sarama.ProducerMessage
		for _, message := range messages {
			copies = append(copies, &sarama.ProducerMessage{
				Topic:   to,
				Key:     sarama.ByteEncoder(message.Key),
				Value:   sarama.ByteEncoder(message.Value),
				Headers: []sarama.RecordHeader{*message.Headers[0]},
			})
			check(producer.AddMessageToTxnWithGroupMetadata(message, member, nil))
		}
		check(producer.SendMessages(copies))
		check(end())
	}
	check(producer.Close())
}

func (saramaDriver) copy(group, from, to string, count int) {
	untilCopied, finish := context.WithCancel(context.Background())
	// The partitions' handlers take turns with the list.
	turn := make(chan []*sarama.ConsumerMessage, 1)
	turn <- nil
	saramaJoin(untilCopied, group, from, func(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) {
		for message := range claim.Messages() {
			messages := append(<-turn, message)
			if len(messages) == count {
				saramaTransact(sarama.NewConsumerGroupMetadataFromSession(session, group, nil), messages, to)
				finish()
			}
			turn <- messages
		}
	})
}

func (saramaDriver) change() {
	admin := must(sarama.NewClusterAdmin(brokers, saramaConfig()))
	detail := &sarama.TopicDetail{
		NumPartitions:     2,
		ReplicationFactor: 3,
		ConfigEntries:     map[string]*string{"retention.ms": new("3600000")},
	}
	check(admin.CreateTopic("new", detail, false))
	refusal, _ := errors.AsType[sarama.KError](admin.CreateTopic("old", detail, false))
	fmt.Println("refused", int(refusal))
	check(admin.CreatePartitions("old", 2, nil, false))
	retention := map[string]sarama.IncrementalAlterConfigsEntry{"retention.ms": {Value: new("7200000")}}
	check(admin.IncrementalAlterConfig(sarama.TopicResource, "old", retention, false))
	check(admin.DeleteRecords("old", map[int32]int64{0: 3}))
	check(admin.DeleteTopic("doomed"))
	check(admin.DeleteConsumerGroup("doomed"))
	check(admin.Close())
}

func (saramaDriver) inspect() {
	client := must(sarama.NewClient(brokers, saramaConfig()))
	admin := must(sarama.NewClusterAdminFromClient(client))
	cluster, _, err := admin.DescribeCluster()
	check(err)
	fmt.Println("brokers", len(cluster))
	topics := must(admin.ListTopics())
	for name, topic := range topics {
		fmt.Println("topic", name, topic.NumPartitions, topic.ReplicationFactor)
	}
	fmt.Println("retention.ms", *topics["old"].ConfigEntries["retention.ms"])
	fmt.Println("range", must(client.GetOffset("old", 0, sarama.OffsetOldest)),
		must(client.GetOffset("old", 0, sarama.OffsetNewest)))
	for name := range must(admin.ListConsumerGroups()) {
		fmt.Println("group", name, must(admin.DescribeConsumerGroups([]string{name}))[0].State,
			must(admin.ListConsumerGroupOffsets(name, nil)).GetBlock("old", 0).Offset)
	}
	check(admin.Close())
}
