package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A blow is one use of a fault.
type blow struct {
	*rand.Rand
	length time.Duration
	victim *daemon // the one broker that may lose flushed data in this round
}

type fault struct {
	name   string
	weight int
	strike func(blow) bool // returns when it is over; false if it found nothing to act on
	struck atomic.Int64
}

var faults = []*fault{
	{name: "kill-broker", weight: 4, strike: func(b blow) bool { return b.kill(brokers) }},
	{name: "kill-coordinator", weight: 2, strike: func(b blow) bool { return b.kill(coordinators) }},
	{name: "kill-etcd", weight: 1, strike: func(b blow) bool { return b.kill(members) }},
	{name: "kill-client", weight: 2, strike: blow.killClient},
	{name: "stop-broker", weight: 1, strike: blow.stopBroker},
	{name: "pause-broker", weight: 3, strike: func(b blow) bool { return b.pause(brokers) }},
	{name: "pause-coordinator", weight: 2, strike: func(b blow) bool { return b.pause(coordinators) }},
	{name: "pause-etcd", weight: 1, strike: func(b blow) bool { return b.pause(members) }},
	{name: "pause-client", weight: 1, strike: blow.pauseClient},
	{name: "clock-jump", weight: 2, strike: blow.jumpClock},
	{name: "split", weight: 2, strike: blow.split},
	{name: "isolate-broker", weight: 2, strike: blow.isolateBroker},
	{name: "one-way", weight: 3, strike: blow.cutOneWay},
	{name: "lose-answers", weight: 2, strike: blow.loseAnswers},
	{name: "power-drop", weight: 1, strike: func(b blow) bool { return b.losePower(b.machine(), drop) }},
	{name: "power-tear", weight: 3, strike: func(b blow) bool { return b.losePower(b.machine(), tear) }},
	{name: "blackout-drop", weight: 1, strike: func(b blow) bool { return b.losePower(daemons, drop) }},
	{name: "blackout-tear", weight: 1, strike: func(b blow) bool { return b.losePower(daemons, tear) }},
	{name: "full-disk", weight: 2, strike: func(b blow) bool { return b.refuse("space", b.IntN(3), -1) }},
	{name: "write-error", weight: 2, strike: func(b blow) bool { return b.refuse("fail-writes", 1, 0) }},
	{name: "flush-error", weight: 2, strike: func(b blow) bool { return b.refuse("fail-flush", 1, 0) }},
	{name: "slow-disk", weight: 1, strike: blow.slowDisk},
	{name: "flip-bit", weight: 2, strike: func(b blow) bool { return b.damage((*disk).flipBit) }},
	{name: "truncate-file", weight: 2, strike: func(b blow) bool { return b.damage((*disk).truncateFile) }},
	{name: "wipe-disk", weight: 1, strike: func(b blow) bool { return b.damage((*disk).wipe) }},
}

// unflushedChanges counts the writes and directory changes that power losses found unflushed.
var unflushedChanges atomic.Int64

// chooseFaults returns a deck with each of the named faults, or of all, as often as its weight.
func chooseFaults(names string) (deck []*fault) {
	chosen := faults
	if names != "" {
		chosen = nil
		for name := range strings.SplitSeq(names, ",") {
			i := slices.IndexFunc(faults, func(f *fault) bool { return f.name == name })
			if i < 0 {
				die("there is no fault %q; mq-guarantees(7) lists them", name)
			}
			chosen = append(chosen, faults[i])
		}
	}
	for _, f := range chosen {
		deck = append(deck, slices.Repeat([]*fault{f}, f.weight)...)
	}
	return deck
}

func faultsStruck() (total int) {
	for _, f := range faults {
		total += int(f.struck.Load())
	}
	return total
}

func printTally() {
	line := fmt.Sprintf("  %d faults:", faultsStruck())
	for _, f := range faults {
		entry := fmt.Sprintf(" %s %d", f.name, f.struck.Load())
		if len(line)+len(entry) > 100 {
			fmt.Println(line)
			line = "   "
		}
		line += entry
	}
	fmt.Printf("%s\n  %d unflushed changes at power losses, %d moves of replicas; %s\n", line,
		unflushedChanges.Load(), moves.Load(), cleaned)
}

func (b blow) pick(from []*daemon) *daemon { return from[b.IntN(len(from))] }

func (b blow) machine() []*daemon {
	machine := b.pick(brokers).machine
	return slices.DeleteFunc(slices.Clone(daemons), func(d *daemon) bool { return d.machine != machine })
}

// hold waits for other faults to let go of the daemon. All faults take their claims in the order
// of `daemons`, each daemon before its disk, so none waits for another that waits for it.
func hold(d *daemon) (release func()) {
	d.claim.Lock()
	d.revive()
	return d.claim.Unlock
}

func holdWithDisks(some ...*daemon) (release func()) {
	var releases []func()
	for _, d := range some {
		releases = append(releases, hold(d))
		if d.disk != nil {
			d.disk.claim.Lock()
			releases = append(releases, d.disk.claim.Unlock)
		}
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

func (b blow) interrupt(d *daemon, end func(*daemon)) bool {
	defer hold(d)()
	end(d)
	time.Sleep(b.length)
	d.start()
	return true
}

func (b blow) kill(from []*daemon) bool { return b.interrupt(b.pick(from), (*daemon).kill) }
func (b blow) stopBroker() bool         { return b.interrupt(b.pick(brokers), (*daemon).stop) }

func freeze(p *process, length time.Duration) bool {
	log.Printf("pausing %s for %v", p.name, length)
	defer p.signal(syscall.SIGCONT)
	defer time.Sleep(length)
	return p.signal(syscall.SIGSTOP)
}

func (b blow) pause(from []*daemon) bool {
	d := b.pick(from)
	defer hold(d)()
	return freeze(d.process, b.length)
}

func (b blow) killClient() bool {
	p := pickTool(b.Rand)
	return p != nil && p.signal(syscall.SIGKILL)
}

// It can outlast a member's session and a transaction.
func (b blow) pauseClient() bool {
	p := pickTool(b.Rand)
	return p != nil && freeze(p, 2*b.length)
}

// The shift stays. No two clocks ever differ by the day after which a producer is forgotten.
func (b blow) jumpClock() bool {
	d := b.pick(slices.Concat(brokers, brokers, coordinators))
	limit := []time.Duration{10 * time.Second, 10 * time.Minute, 10 * time.Hour}[b.IntN(3)]
	shift := time.Duration(b.Int64N(int64(2*limit))) - limit
	log.Printf("setting the clock of %s off by %v", d.name, shift.Round(time.Second))
	d.shiftClock(shift)
	return true
}

func (b blow) partition(what string, links []link) bool {
	heal := cut(links)
	log.Printf("cutting %s for %v", what, b.length)
	time.Sleep(b.length)
	heal()
	return len(links) > 0
}

// Half of the time the line runs between machines, and otherwise between any daemons.
func (b blow) split() bool {
	side := b.machine()
	if b.IntN(2) == 0 {
		side = append(side, b.machine()...)
	}
	if b.IntN(2) == 0 {
		side = slices.DeleteFunc(slices.Clone(daemons), func(*daemon) bool { return b.IntN(3) > 0 })
	}
	near := hostsOf(side...)
	if b.IntN(3) == 0 {
		near = append(near, clientsHost)
	}
	far := slices.DeleteFunc(everyHost(), func(host string) bool { return slices.Contains(near, host) })
	return b.partition(fmt.Sprint(near, " from the rest"), bothWays(near, far))
}

// Clients still reach it, so it goes on writing what nobody copies.
func (b blow) isolateBroker() bool {
	d := b.pick(brokers)
	return b.partition(d.name+" from the cluster", bothWays(hostsOf(d), hostsOf(daemons...)))
}

func (b blow) cutOneWay() bool {
	from := hostsOf(b.pick(slices.Concat(brokers, daemons)))
	to := slices.DeleteFunc(everyHost(), func(string) bool { return b.IntN(2) == 0 })
	if b.IntN(2) == 0 {
		from, to = to, from
	}
	return b.partition(fmt.Sprint(from, " to ", to), oneWay(from, to))
}

// Requests arrive and take effect, and the clients send them again.
func (b blow) loseAnswers() bool {
	d := b.pick(brokers)
	return b.partition(d.name+" to the clients", oneWay(hostsOf(d), []string{clientsHost}))
}

// What a disk does with unflushed changes.
const (
	drop = iota
	tear
)

// cutPower stops each disk in the middle of its work. The network goes before the processes do,
// since a machine with no power closes no connection.
func (b blow) cutPower(some []*daemon, how int) (reconnect func()) {
	withDisks := slices.DeleteFunc(slices.Clone(some), func(d *daemon) bool { return d.disk == nil })
	log.Printf("cutting the power of %v", each(some, func(d *daemon) string { return d.name }))
	for _, d := range withDisks {
		d.disk.tell("stop", 1+b.IntN(20))
	}
	time.Sleep(50 * time.Millisecond)
	for _, d := range withDisks {
		d.disk.tell("stop", 0)
	}
	reconnect = cut(bothWays(hostsOf(some...), everyHost()))
	for _, d := range some {
		d.process.signal(syscall.SIGKILL)
	}
	for _, d := range withDisks {
		unflushedChanges.Add(int64(d.disk.tell("cut", how)))
	}
	for _, d := range some {
		d.judgeEnd(killed)
	}
	return reconnect
}

func (b blow) losePower(some []*daemon, how int) bool {
	defer holdWithDisks(some...)()
	reconnect := b.cutPower(some, how)
	// With every machine down, a long wait would test nothing.
	time.Sleep(b.length * time.Duration(len(daemons)-len(some)) / time.Duration(len(daemons)))
	reconnect()
	b.restart(some)
	return true
}

func (b blow) restart(some []*daemon) {
	for _, i := range b.Perm(len(some)) {
		time.Sleep(time.Duration(b.IntN(100)) * time.Millisecond)
		some[i].start()
	}
}

// troubleDisk returns how many of a broker's calls have failed.
func (b blow) troubleDisk(command string, on, off int) int {
	d := b.pick(brokers)
	d.disk.claim.Lock()
	defer d.disk.claim.Unlock()
	log.Printf("telling the disk of %s: %s %d, for %v", d.name, command, on, b.length)
	before := d.disk.tell(command, on)
	time.Sleep(b.length)
	return d.disk.tell(command, off) - before
}

func (b blow) refuse(command string, on, off int) bool { return b.troubleDisk(command, on, off) > 0 }

func (b blow) slowDisk() bool {
	b.troubleDisk("slow", 1+b.IntN(1000), usualFlushMs)
	return true
}

// damage changes flushed data while the broker is down, however it went down. After a blackout it
// is the worst, since the damaged replica is then as likely to lead as any.
func (b blow) damage(spoil func(*disk, *rand.Rand) bool) bool {
	down := []*daemon{b.victim}
	how := b.IntN(8)
	if how == 0 {
		down = daemons
	}
	defer holdWithDisks(down...)()
	reconnect := func() {}
	switch {
	case how < 4:
		reconnect = b.cutPower(down, tear)
	case how < 6:
		b.victim.kill()
	default:
		b.victim.stop()
	}
	log.Printf("damaging the disk of %s", b.victim.name)
	b.victim.spoiled++
	spoiled := spoil(b.victim.disk, b.Rand)
	reconnect()
	b.restart(down)
	return spoiled
}

// storm strikes so many times, and returns when every blow is over.
func storm(dice *rand.Rand, deal func() *fault, blows int) {
	victim := brokers[dice.IntN(len(brokers))]
	longestGap := time.Duration(300+dice.IntN(1300)) * time.Millisecond
	var striking sync.WaitGroup
	for range blows {
		f := deal()
		b := blow{Rand: rand.New(rand.NewPCG(dice.Uint64(), 0)), victim: victim}
		// Short ones catch the cluster as it reacts, and long ones outlast its timeouts.
		b.length = time.Duration(100+b.IntN([]int{900, 6000}[b.IntN(2)])) * time.Millisecond
		striking.Go(func() {
			log.Printf("fault: %s", f.name)
			if f.strike(b) {
				f.struck.Add(1)
			}
		})
		time.Sleep(time.Duration(dice.Int64N(int64(longestGap))))
		// Blows to a cluster that stands still have little to break.
		if before := past.Acknowledged(); dice.IntN(2) == 0 {
			await(10*time.Second, func() bool { return past.Acknowledged() > before })
		}
	}
	striking.Wait()
}
