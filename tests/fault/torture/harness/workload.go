package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"mq/tests/torture/history"
)

const (
	singles   = "singles"   // one record a batch, so that logs which diverge still line up
	mixed     = "mixed"     // every kind of writer
	ledger    = "ledger"    // transactions that read what they and others write
	trimmed   = "trimmed"   // retention by size
	bulky     = "bulky"     // retention by age, of batches too large for the journal
	compacted = "compacted" // transactions of keys and tombstones
	ourCopy   = "our-copy"
	theirCopy = "their-copy"
)

const (
	replicaCount       = 3
	retentionBytes     = 32 << 10
	transactionTimeout = 6 * time.Second
	beat               = 100 * time.Millisecond // writers send a few records in each
)

type plan struct {
	history.Topic
	partitions int
	settings   []string
}

// Few segments keep the checks after each storm quick. The ledger stands for those with many.
var forever = []string{"retention.ms=-1", "segment.bytes=262144", "segment.ms=604800000"}

var plans = []plan{
	{history.Topic{Name: singles}, 4, append([]string{"max.message.bytes=4096"}, forever...)},
	{history.Topic{Name: mixed}, 3, forever},
	{history.Topic{Name: ledger}, 2, []string{"retention.ms=-1", "segment.ms=5000"}},
	{history.Topic{Name: ourCopy, CopyOf: mixed}, 2, forever},
	{history.Topic{Name: theirCopy, CopyOf: mixed}, 2, forever},
	// A leader counts what it has not yet committed, and that may be cut off.
	{history.Topic{Name: trimmed, Trimmed: true, KeepsBytes: retentionBytes / 2}, 2,
		[]string{"retention.ms=-1", fmt.Sprint("retention.bytes=", retentionBytes)}},
	{history.Topic{Name: bulky, Trimmed: true}, 1, []string{"retention.ms=20000"}},
	{history.Topic{Name: compacted, Compacted: true}, 2, []string{"cleanup.policy=compact",
		"segment.ms=1000", "max.compaction.lag.ms=1000", "delete.retention.ms=2000"}},
}

func topics() (all []history.Topic) {
	for _, p := range plans {
		all = append(all, p.Topic)
	}
	return all
}

func topicNames(wanted func(history.Topic) bool) (names []string) {
	for _, p := range plans {
		if wanted(p.Topic) {
			names = append(names, p.Name)
		}
	}
	return names
}

func someSize() int { return 40 + rand.IntN(120) }

func startWorkload(writers, readers *crew) {
	for name, job := range map[string]job{
		"produce": produceLines,
		"atomic":  produceAtomically,
		"singles": stream{topic: singles, each: 3, size: 300, batchBytes: 512}.write,
		"batches": stream{topic: mixed, each: 2, size: 100, batchBytes: 1 << 20}.write,
		"trimmed": stream{topic: trimmed, each: 2, size: 300, batchBytes: 2 << 10}.write,
		"bulky":   stream{topic: bulky, each: 1, size: 200 << 10, batchBytes: 1 << 20, rests: 10}.write,
		"refused": stream{topic: singles, each: 1, size: 8 << 10, batchBytes: 1 << 20, rests: 10}.write,
		"ledgerA": newBookkeeper("ledgerA").transact,
		"ledgerB": newBookkeeper("ledgerB").transact,
		"keys":    writeKeys,
	} {
		past.ExpectWriting(name)
		writers.repeat(name, job)
	}
	writers.working.Go(func() { shipLog(writers) })

	untrimmed := topicNames(func(t history.Topic) bool { return !t.Trimmed })
	all := topicNames(func(history.Topic) bool { return true })
	expect := func(group string, members int, read func(group string, topics []string) job, topics ...string) {
		past.ExpectReading(group, topics...)
		for member := range members {
			readers.repeat(fmt.Sprintf("%s-%d", group, member), read(group, topics))
		}
	}
	expect("follower", 1, followWithTool, untrimmed...)
	expect("their-follower", 1, follow(false), all...)
	// The tools write an aborted record again, so their topics would show duplicates here.
	expect("uncommitted", 1, follow(true), singles, ledger, compacted)
	expect("our-group", 2, shareWithTool, mixed, singles)
	expect("their-group", 2, share, mixed, ledger)
	for member := range 2 {
		readers.repeat(fmt.Sprint("our-copier-", member), copyWithTool)
		readers.repeat(fmt.Sprint("their-copier-", member), copyExactlyOnce)
	}
}
