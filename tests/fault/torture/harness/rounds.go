package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"mq/tests/torture/history"
)

const blowsPerStorm = 40

// A job is one life of a client, or of the like.
type job func(ctx context.Context, life string)

// A crew is goroutines that work until they are dismissed.
type crew struct {
	context.Context
	cancel  func()
	working sync.WaitGroup
}

func newCrew() *crew {
	c := &crew{}
	c.Context, c.cancel = context.WithCancel(context.Background())
	return c
}

// repeat runs the job again whenever it returns, and numbers its lives.
func (c *crew) repeat(name string, job job) {
	c.working.Go(func() {
		for life := 1; c.Err() == nil; life++ {
			job(c, fmt.Sprintf("%s.%d", name, life))
			rest(c, 100*time.Millisecond)
		}
	})
}

// dismiss says whether all have finished what they were doing.
func (c *crew) dismiss() bool {
	c.cancel()
	done, finish := context.WithCancel(context.Background())
	go func() {
		c.working.Wait()
		finish()
	}()
	return !rest(done, patience)
}

// rest returns false, and at once, when the context ends.
func rest(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// dealer deals from a shuffled deck, so that even a short run has most kinds of fault.
func dealer(deck []*fault, dice *rand.Rand) func() *fault {
	var order []int
	return func() *fault {
		if len(order) == 0 {
			order = dice.Perm(len(deck))
		}
		next := deck[order[0]]
		order = order[1:]
		return next
	}
}

// awaitRecovery waits until every replica is in sync and sound, and every client has got ahead.
// Only then may another broker's disk be damaged.
func awaitRecovery(limit time.Duration) {
	since := past.Now()
	var lack string
	if !await(limit, func() bool { lack = whatLacks(); return lack == "" }) {
		complain(history.Stuck, "the cluster does not recover: %s", lack)
	} else if !await(limit, func() bool { return len(past.Idle(since)) == 0 }) {
		complain(history.Stuck, "these get nothing done: %q", past.Idle(since))
	}
}

func round(dice *rand.Rand, deal func() *fault) {
	movers := newCrew()
	moveDice := rand.New(rand.NewPCG(dice.Uint64(), 0))
	movers.repeat("mover", func(ctx context.Context, _ string) { moveReplicas(ctx, moveDice) })
	blows, limit := blowsPerStorm, patience
	if *expected != "" { // a broken build may never recover, and need not
		blows, limit = 2, 5*time.Second
	}
	storm(dice, deal, blows)
	movers.dismiss()
	awaitRecovery(limit)
	compareReplicas(limit, false)
}

// finish stops the writers, and holds the history against what the cluster has.
func finish(writers, readers *crew) []history.Violation {
	if !writers.dismiss() {
		complain(history.Stuck, "a writer does not finish")
	}
	stopCleaning()
	var final *history.Reading
	// Groups and copies may still be catching up.
	await(patience, func() bool {
		final = readEverything()
		return final != nil && !slices.ContainsFunc(past.Check(final), func(v history.Violation) bool {
			return v.Kind == history.Unseen
		})
	})
	if final == nil {
		complain(history.Stuck, "the topics cannot be read")
	}
	if !readers.dismiss() {
		complain(history.Stuck, "a reader does not finish")
	}
	if !await(patience, func() bool { return whatLacks() == "" }) {
		complain(history.Stuck, "the cluster is not whole: %s", whatLacks())
	}
	compareReplicas(patience, true)
	for _, d := range slices.Concat(brokers, coordinators) {
		hold(d)
		d.stop()
	}
	return past.Check(final)
}

func torture(deck []*fault) []history.Violation {
	startCluster()
	createTopics()
	writers, readers := newCrew(), newCrew()
	startWorkload(writers, readers)
	awaitRecovery(patience)
	// As if it had run for a while: etcd does not flush all that it makes on its first start.
	for _, d := range slices.Concat(brokers, members) {
		d.disk.tell("sync", 0)
	}

	dice := rand.New(rand.NewPCG(*seed, 0))
	deal := dealer(deck, dice)
	for began := time.Now(); ; round(dice, deal) {
		violations := past.Check(nil)
		log.Printf("so far: %d faults; %s", faultsStruck(), past.Summary())
		if slices.ContainsFunc(violations, isExpected) || *expected == "" && len(violations) > 0 {
			return violations
		}
		if *count > 0 && faultsStruck() >= *count || *count == 0 && time.Since(began) >= *duration {
			return finish(writers, readers)
		}
	}
}
