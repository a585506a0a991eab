package history

import (
	"fmt"
	"slices"
)

type Kind string

const (
	InconsistentOffset Kind = "inconsistent-offset" // one offset with two records
	Duplicate          Kind = "duplicate"           // one record at two offsets
	Phantom            Kind = "phantom"             // a record that nobody sent there
	LostWrite          Kind = "lost-write"          // missing, though a later one is there
	Unseen             Kind = "unseen"              // missing, at the end or for a group
	AbortedRead        Kind = "aborted-read"
	PrecommittedRead   Kind = "precommitted-read"
	PollSkip           Kind = "poll-skip"
	NonMonotonicPoll   Kind = "non-monotonic-poll"
	NonMonotonicSend   Kind = "non-monotonic-send"
	Cycle              Kind = "cycle" // transactions that each read the other's records
	TornTransaction    Kind = "torn-transaction"
	StaleKey           Kind = "stale-key" // compaction left an old value as a key's last
	OverTrimmed        Kind = "over-trimmed"
	ReplicasDiffer     Kind = "replicas-differ"
	Stuck              Kind = "stuck"   // no recovery after the faults ended
	Failure            Kind = "failure" // a program crashed, gave up with no cause, or told of a loss
)

type Violation struct {
	Kind   Kind
	Detail string
}

func Violationf(kind Kind, format string, arguments ...any) Violation {
	return Violation{kind, fmt.Sprintf(format, arguments...)}
}

func (v Violation) String() string { return string(v.Kind) + ": " + v.Detail }

// A record is in its own topic, and perhaps in copies of that.
type instance struct{ topic, id string }

type checker struct {
	*History
	polls      []poll // with the final reading's
	byID       map[string]*Send
	idAt       map[Place]string
	placeOf    map[instance]Place
	violations []Violation
}

func (c *checker) flag(kind Kind, format string, arguments ...any) {
	c.violations = append(c.violations, Violationf(kind, format, arguments...))
}

// Check returns all that is wrong so far. What has gone missing shows only with a final reading,
// taken after the writers have stopped.
func (h *History) Check(final *Reading) []Violation {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	c := checker{
		History:    h,
		polls:      slices.Clip(h.polls),
		byID:       make(map[string]*Send, len(h.sends)),
		idAt:       make(map[Place]string, len(h.sends)),
		placeOf:    make(map[instance]Place, len(h.sends)),
		violations: slices.Clone(h.reported),
	}
	for _, send := range h.sends {
		c.byID[send.ID] = send
	}
	if final != nil {
		reader := &Reader{Name: "the final reading", Assigned: true}
		for _, record := range final.Records {
			c.polls = append(c.polls, poll{Record: record, reader: reader, at: h.now + 1})
		}
	}
	c.checkPlaces()
	c.checkReads()
	c.checkPollOrder()
	c.checkSendOrder()
	c.checkCycles()
	if final != nil {
		c.checkFinal(final)
	}
	return c.violations
}

// Each place has one record and each record one place, whoever tells of it.
func (c *checker) checkPlaces() {
	witness := func(record Record, who string) {
		if id, known := c.idAt[record.Place]; !known {
			c.idAt[record.Place] = record.ID
		} else if id != record.ID {
			c.flag(InconsistentOffset, "%v held %s, and %s for %s", record.Place, id, record.ID, who)
		}
		key := instance{record.Topic, record.ID}
		if place, known := c.placeOf[key]; !known {
			c.placeOf[key] = record.Place
		} else if place != record.Place {
			c.flag(Duplicate, "%s is at %v, and at %v for %s", record.ID, place, record.Place, who)
		}
	}
	for _, send := range c.sends {
		if send.place != nil {
			witness(Record{*send.place, send.ID}, send.Writer)
		}
	}
	for _, poll := range c.polls {
		witness(poll.Record, poll.reader.Name)
	}
}

// What is read was sent there, and committed by then.
func (c *checker) checkReads() {
	for _, poll := range c.polls {
		send := c.byID[poll.ID]
		var kind Kind
		switch {
		case send == nil || send.Topic != poll.Topic && send.Topic != c.topics[poll.Topic].CopyOf:
			kind = Phantom
		case send.outcome == Failed:
			kind = AbortedRead
		case send.Transaction == nil || poll.reader.Uncommitted:
			continue
		case send.Transaction.outcome == Failed:
			kind = AbortedRead
		case send.Transaction.commitAsked == 0 || poll.at < send.Transaction.commitAsked:
			kind = PrecommittedRead
		default:
			continue
		}
		c.flag(kind, "%s read %s at %v", poll.reader.Name, poll.ID, poll.Place)
	}
}

// eachStep visits each poll of the assigned readers, with the offset of the one before it in that
// partition, or -1.
func (c *checker) eachStep(visit func(previous int64, poll poll)) {
	type cursor struct {
		reader    *Reader
		partition Partition
	}
	next := map[cursor]int64{}
	for _, poll := range c.polls {
		if poll.reader.Assigned {
			visit(next[cursor{poll.reader, poll.Partition}]-1, poll)
			next[cursor{poll.reader, poll.Partition}] = poll.Offset + 1
		}
	}
}

func (c *checker) checkPollOrder() {
	c.eachStep(func(previous int64, poll poll) {
		if poll.Offset <= previous {
			c.flag(NonMonotonicPoll, "%s read %v after %d", poll.reader.Name, poll.Place, previous)
		}
	})
}

func (c *checker) checkSendOrder() {
	type lane struct {
		writer    string
		partition Partition
	}
	last := map[lane]Record{}
	for _, send := range c.sends {
		place, known := c.placeOf[instance{send.Topic, send.ID}]
		if !known {
			continue
		}
		key := lane{send.Writer, place.Partition}
		if earlier, any := last[key]; any && place.Offset < earlier.Offset {
			c.flag(NonMonotonicSend, "%s is at %v, before %s at %d", send.ID, place, earlier.ID,
				earlier.Offset)
		}
		last[key] = Record{place, send.ID}
	}
}

func (c *checker) checkCycles() {
	readFrom := map[*Transaction][]*Transaction{}
	for _, poll := range c.polls {
		send := c.byID[poll.ID]
		if poll.transaction != nil && send != nil && send.Transaction != nil &&
			send.Transaction != poll.transaction {
			readFrom[poll.transaction] = append(readFrom[poll.transaction], send.Transaction)
		}
	}
	onPath := map[*Transaction]bool{} // false once all that it leads to has been searched
	var search func(reader *Transaction)
	search = func(reader *Transaction) {
		if _, met := onPath[reader]; met {
			return
		}
		onPath[reader] = true
		for _, writer := range readFrom[reader] {
			if onPath[writer] {
				c.flag(Cycle, "%v read from %v, which depends on it", reader, writer)
			}
			search(writer)
		}
		onPath[reader] = false
	}
	for reader := range readFrom {
		search(reader)
	}
}
