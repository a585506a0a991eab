package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"mq/tests/torture/history"
)

// A row is what the tools print of a partition.
type row struct {
	Topic      string
	Partition  int32
	Replicas   []int
	ISR        []int
	Start, End *int64
	State      string
}

func (r row) partition() history.Partition {
	return history.Partition{Topic: r.Topic, Index: r.Partition}
}

func table(arguments ...string) (rows []row, text string, status int) {
	text, status = run("", append(arguments, "--json", "--timeout", "3s")...)
	for line := range strings.Lines(text) {
		var r row
		must(json.Unmarshal([]byte(line), &r))
		rows = append(rows, r)
	}
	return rows, text, status
}

// describe asks until it knows the offsets of every partition, and returns what it has by the limit.
func describe(limit time.Duration) (rows []row, complete bool) {
	lacksOffsets := func(r row) bool { return r.Start == nil || r.End == nil }
	complete = await(limit, func() bool {
		var status int
		rows, _, status = table("mq-topic", "describe")
		return status == 0 && !slices.ContainsFunc(rows, lacksOffsets)
	})
	return slices.DeleteFunc(rows, lacksOffsets), complete
}

func allBrokersAreUp() bool {
	text, _ := run("", "mq-replicate", "brokers", "--timeout", "3s")
	return strings.Count(text, "\tup\t") == len(brokers)
}

// whatLacks is empty if the cluster is whole. Verifying makes brokers find their own damage.
func whatLacks() string {
	if _, text, status := table("mq-replicate", "status", "--check"); status != 0 {
		return fmt.Sprintf("status exits %d\n%s", status, text)
	}
	if !allBrokersAreUp() {
		return "a broker is down"
	}
	rows, text, status := table("mq-replicate", "verify")
	for i, line := range slices.Collect(strings.Lines(text)) {
		if rows[i].State == "different" {
			complain(history.ReplicasDiffer, "verify prints %s", line)
		} else if rows[i].State != "same" {
			return "verify prints " + line
		}
	}
	if status != 0 {
		return fmt.Sprint("verify exits ", status)
	}
	return ""
}

// compareReplicas reads the brokers' files itself, so as not to rely on mq-replicate verify alone.
func compareReplicas(limit time.Duration, mustBeWhole bool) {
	rows, complete := describe(limit)
	if !complete {
		complain(history.Stuck, "some partitions do not tell where they end")
	}
	for _, r := range rows {
		i := slices.IndexFunc(plans, func(p plan) bool { return p.Name == r.Topic })
		if i < 0 || !plans[i].KeepsAll() {
			continue
		}
		var replicas []history.Replica
		for _, id := range r.ISR {
			content := brokers[id-1].disk.segments(r.partition())
			replicas = append(replicas, history.Replica{Broker: id, Bytes: content})
		}
		end := history.Place{Partition: r.partition(), Offset: *r.End}
		for _, violation := range history.CompareReplicas(end, replicas, mustBeWhole) {
			complain(violation.Kind, "%s", violation.Detail)
		}
	}
}

var moves atomic.Int64

func commas(ids []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}

// moveReplicas gives a few partitions, also of the cluster's own topics, any three brokers. The
// cluster refuses that while other moves are under way, or to a broker that is down.
func moveReplicas(ctx context.Context, dice *rand.Rand) {
	if !rest(ctx, time.Second) {
		return
	}
	rows, _, _ := table("mq-replicate", "status")
	dice.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	var plan string
	count := 0
	for _, r := range rows[:min(len(rows), 1+dice.IntN(3))] {
		to := dice.Perm(len(brokers))[:replicaCount]
		for i := range to {
			if to[i]++; !slices.Contains(r.Replicas, to[i]) {
				count++
			}
		}
		plan += fmt.Sprintln(r.Topic, r.Partition, commas(r.Replicas), commas(to))
	}
	if _, status := run(plan, "mq-replicate", "apply", "--timeout", "3s"); status == 0 {
		moves.Add(int64(count))
	}
}

// insist repeats a command that is safe to repeat, until it succeeds.
func insist(arguments ...string) {
	if !await(patience, func() bool { _, status := run("", arguments...); return status == 0 }) {
		complain(history.Stuck, "%v does not succeed", arguments)
	}
}

func createTopics() {
	if !await(patience, allBrokersAreUp) {
		die("the cluster does not start; see the logs in %s", got(filepath.Abs(".")))
	}
	for _, p := range plans {
		arguments := []string{"mq-topic", "create", p.Name, "--if-not-exists",
			"-p", fmt.Sprint(p.partitions), "-r", fmt.Sprint(replicaCount)}
		for _, setting := range p.settings {
			arguments = append(arguments, "--set", setting)
		}
		insist(arguments...)
	}
}

// stopCleaning keeps retention and compaction from racing the final reading.
func stopCleaning() {
	for _, p := range plans {
		insist("mq-topic", "alter", p.Name, "--set", "retention.ms=-1", "--set", "retention.bytes=-1",
			"--set", "max.compaction.lag.ms=9000000000", "--set", "min.compaction.lag.ms=900000000")
	}
}

// cleaned says how much retention and compaction had taken by the final reading.
var cleaned = "no final reading"

// readEverything returns nil if the cluster could not give all of it.
func readEverything() *history.Reading {
	final := &history.Reading{Starts: map[history.Partition]int64{}}
	left := map[string]int64{}
	cmd := consume(func(record history.Record) {
		final.Records = append(final.Records, record)
		left[record.Topic]++
	}, append(topicNames(func(history.Topic) bool { return true }), "--on-gap", "skip")...)
	if start("final reading", cmd).status() != 0 {
		return nil
	}
	rows, complete := describe(0)
	if !complete {
		return nil
	}
	var trimmed, written int64
	for _, r := range rows {
		final.Starts[r.partition()] = *r.Start
		trimmed += *r.Start
		if r.Topic == compacted {
			written += *r.End
		}
	}
	cleaned = fmt.Sprintf("%d offsets trimmed, %d compacted to %d", trimmed, written, left[compacted])
	return final
}
