package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"mq/tests/torture/history"
)

// franzOptions has the client give a request up soon, so that most faults cause retries.
func franzOptions(more ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.SeedBrokers(addressesOf(brokers)...),
		kgo.DialTimeout(time.Second),
		kgo.RequestTimeoutOverhead(time.Second),
		kgo.ProduceRequestTimeout(500 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.MetadataMinAge(200 * time.Millisecond),
		kgo.MetadataMaxAge(2 * time.Second),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1),
		kgo.StopProducerOnDataLossDetected(),
		kgo.TransactionTimeout(transactionTimeout),
		kgo.SessionTimeout(4 * time.Second),
		kgo.RebalanceTimeout(4 * time.Second),
		kgo.HeartbeatInterval(time.Second),
	}, more...)
}

func connect(options ...kgo.Opt) *kgo.Client { return got(kgo.NewClient(franzOptions(options...)...)) }

func placeOf(record *kgo.Record) history.Place {
	partition := history.Partition{Topic: record.Topic, Index: record.Partition}
	return history.Place{Partition: partition, Offset: record.Offset}
}

// A writer is one life of a producer, which ends at its first error.
type writer struct {
	*kgo.Client
	life   string
	failed atomic.Bool
}

func (w *writer) fail(err error) {
	if !w.failed.Swap(true) {
		log.Printf("[%s] %v", w.life, err)
	}
}

// send leaves the outcome unknown on any error but that the record is too large.
func (w *writer) send(ctx context.Context, like history.Send) {
	like.Writer = w.life
	send := past.Send(like)
	record := &kgo.Record{Topic: send.Topic}
	if send.Key != "" {
		record.Key = []byte(send.Key)
	}
	if send.Size > 0 {
		record.Value = history.Value(send.ID, send.Size)
	} else {
		record.Headers = []kgo.RecordHeader{{Key: idHeader, Value: []byte(send.ID)}}
	}
	w.Produce(ctx, record, func(record *kgo.Record, err error) {
		if errors.Is(err, kerr.OutOfOrderSequenceNumber) && send.Transaction == nil && !w.failed.Load() {
			complain(history.Failure, "the broker lacks what %s wrote before %s", w.life, send.ID)
		}
		if errors.Is(err, kerr.MessageTooLarge) {
			past.Refuse(send)
		}
		if err != nil {
			w.fail(err)
			return
		}
		past.Acknowledge(send, new(placeOf(record)))
	})
}

// A stream is the work of an idempotent producer.
type stream struct {
	topic      string
	each       int // records at a time
	rests      int // further beats between those
	size       int
	batchBytes int32
}

func (s stream) write(ctx context.Context, life string) {
	codec := kgo.NoCompression()
	if s.topic == mixed {
		codec = kgo.Lz4Compression()
	}
	w := &writer{life: life, Client: connect(kgo.ProducerBatchMaxBytes(s.batchBytes),
		kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.MaxBufferedRecords(100*s.each/(1+s.rests)))}
	defer w.Close()
	for !w.failed.Load() && rest(ctx, time.Duration(1+s.rests)*beat) {
		for range s.each {
			w.send(context.Background(), history.Send{Topic: s.topic, Size: s.size})
		}
	}
	must(w.Flush(context.Background()))
}

// transact runs transactions until one fails, and aborts one in five. The next life has the same
// transactional id, and so fences this one.
func transact(ctx context.Context, life string, fill func(context.Context, *writer, *history.Transaction)) {
	id, _, _ := strings.Cut(life, ".")
	w := &writer{life: life, Client: connect(kgo.TransactionalID(id))}
	defer w.Close()
	for !w.failed.Load() && rest(ctx, 2*beat) {
		if err := w.BeginTransaction(); err != nil {
			w.fail(err)
			return
		}
		limited, cancel := context.WithTimeout(context.Background(), 2*transactionTimeout)
		transaction := past.Begin(life)
		fill(limited, w, transaction)
		commit := w.Flush(limited) == nil && !w.failed.Load() && rand.IntN(5) > 0
		if commit {
			past.AskCommit(transaction)
		} else {
			past.End(transaction, history.Failed)
		}
		if err := errors.Join(limited.Err(), w.EndTransaction(limited, kgo.TransactionEndTry(commit))); err != nil {
			w.fail(err)
		} else if commit {
			past.End(transaction, history.OK)
		}
		cancel()
	}
}

// Each key has one writer, and old keys fall out of use, so that a deletion can be the last word.
func writeKeys(ctx context.Context, life string) {
	transact(ctx, life, func(ctx context.Context, w *writer, transaction *history.Transaction) {
		for range 3 {
			key := fmt.Sprint(time.Now().Unix()%1e5 + rand.Int64N(8))
			size := []int{0, someSize(), someSize()}[rand.IntN(3)]
			w.send(ctx, history.Send{Topic: compacted, Key: key, Size: size, Transaction: transaction})
		}
	})
}

// A bookkeeper reads the ledger in the middle of each transaction that writes to it.
type bookkeeper struct {
	consumer *kgo.Client
	reader   *history.Reader
}

func newBookkeeper(name string) bookkeeper {
	return bookkeeper{connect(kgo.ConsumeTopics(ledger)), &history.Reader{Name: name, Assigned: true}}
}

func (b bookkeeper) transact(ctx context.Context, life string) {
	transact(ctx, life, func(ctx context.Context, w *writer, transaction *history.Transaction) {
		for _, topic := range []string{ledger, ledger, mixed} {
			w.send(ctx, history.Send{Topic: topic, Size: someSize(), Transaction: transaction})
		}
		if w.Flush(ctx) == nil && rest(ctx, beat) {
			note(b.consumer.PollFetches(nil), b.reader, transaction) // nil: it does not wait
		}
	})
}

func noteErrors(fetches kgo.Fetches, who string) {
	fetches.EachError(func(topic string, partition int32, err error) {
		if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
			complain(history.Failure, "%s: %v", who, err)
		} else if topic != "" { // else its context has ended
			log.Printf("[%s] %s-%d: %v", who, topic, partition, err)
		}
	})
}

func note(fetches kgo.Fetches, reader *history.Reader, transaction *history.Transaction) {
	noteErrors(fetches, reader.Name)
	for record := range fetches.RecordsAll() {
		id := history.Identify(record.Value)
		if record.Value == nil && len(record.Headers) == 1 {
			id = string(record.Headers[0].Value)
		}
		past.Read(reader, history.Record{Place: placeOf(record), ID: id}, transaction)
	}
}

func read(ctx context.Context, reader *history.Reader, options ...kgo.Opt) {
	client := connect(options...)
	defer client.Close()
	for rest(ctx, beat) {
		note(client.PollFetches(ctx), reader, nil)
	}
}

func follow(uncommitted bool) func(group string, topics []string) job {
	level := kgo.ReadCommitted()
	if uncommitted {
		level = kgo.ReadUncommitted()
	}
	return func(group string, topics []string) job {
		return func(ctx context.Context, life string) {
			reader := &history.Reader{Name: life, Group: group, Assigned: true, Uncommitted: uncommitted}
			read(ctx, reader, kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(level))
		}
	}
}

// A member leaves after a while, so that the group keeps changing.
func share(group string, topics []string) job {
	return func(ctx context.Context, life string) {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(5+rand.IntN(20))*time.Second)
		defer cancel()
		read(ctx, &history.Reader{Name: life, Group: group}, kgo.ConsumeTopics(topics...),
			kgo.ConsumerGroup(group), kgo.AutoCommitInterval(500*time.Millisecond))
	}
}

// copyExactlyOnce commits what it has read with what it has written, and aborts one try in ten.
func copyExactlyOnce(ctx context.Context, life string) {
	id, _, _ := strings.Cut(life, ".")
	session := got(kgo.NewGroupTransactSession(franzOptions(kgo.TransactionalID(id),
		kgo.ConsumerGroup(theirCopy), kgo.ConsumeTopics(mixed))...))
	defer session.Close()
	w := &writer{life: life}
	for !w.failed.Load() && rest(ctx, 2*beat) {
		fetches := session.PollFetches(ctx)
		noteErrors(fetches, life)
		if err := session.Begin(); err != nil {
			w.fail(err)
			return
		}
		var copies []*kgo.Record
		for record := range fetches.RecordsAll() {
			copies = append(copies, &kgo.Record{Topic: theirCopy, Value: record.Value})
		}
		err := session.ProduceSync(ctx, copies...).FirstErr()
		_, endErr := session.End(ctx, kgo.TransactionEndTry(err == nil && rand.IntN(10) > 0))
		if err := errors.Join(err, endErr); err != nil {
			w.fail(err)
		}
	}
}
