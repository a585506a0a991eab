// Package history records what clients did and saw, and finds in it what mq promises never to do.
// It does no I/O and knows nothing of how the cluster was treated.
package history

import (
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
)

// A Topic says which records may rightly go missing from it, and where they come from.
type Topic struct {
	Name       string
	Compacted  bool
	Trimmed    bool   // retention deletes its oldest records
	KeepsBytes int    // but leaves each partition at least so many
	CopyOf     string // every committed record of that topic is to come here once
}

// KeepsAll says whether nothing may ever go from the topic.
func (t Topic) KeepsAll() bool { return !t.Compacted && !t.Trimmed }

type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

type Place struct {
	Partition
	Offset int64
}

func (p Place) String() string { return fmt.Sprintf("%v@%d", p.Partition, p.Offset) }

// A Record is what a reader found at a place.
type Record struct {
	Place
	ID string
}

// Value makes the bytes of the record with this id. Each depends on the id and the size.
func Value(id string, size int) []byte {
	hash := fnv.New64a()
	fmt.Fprint(hash, id, size)
	filler := fmt.Sprintf("%016x", hash.Sum64())
	return []byte(id + " " + strings.Repeat(filler, size/len(filler)+1))[:size]
}

// Identify undoes Value. For any other bytes it gives an id that was never sent.
func Identify(value []byte) string {
	id, _, found := strings.Cut(string(value), " ")
	if !found || !slices.Equal(value, Value(id, len(value))) {
		return fmt.Sprintf("garbage:%.60q", value)
	}
	return id
}

// A Moment is a position in the history. The first is 1.
type Moment int

type Outcome int

const (
	Unknown Outcome = iota
	OK
	Failed
)

func (o Outcome) String() string { return [...]string{"unknown", "ok", "failed"}[o] }

type Transaction struct {
	name        string
	commitAsked Moment
	outcome     Outcome
}

// A Send is one record, given to one client once.
type Send struct {
	Writer      string // one life of one producer, whose records are promised to stay in order
	Topic       string
	Key         string
	Size        int // 0 for a tombstone
	Transaction *Transaction

	ID      string // given by History.Send
	outcome Outcome
	place   *Place // if the acknowledgement said
}

// A Reader is one life of one consumer.
type Reader struct {
	Name        string
	Group       string
	Assigned    bool // it has all partitions from their start, so it may neither skip nor go back
	Uncommitted bool
}

type poll struct {
	Record
	reader      *Reader
	transaction *Transaction
	at          Moment
}

// A Reading is all that the topics hold in the end, as a reader of committed records sees them.
type Reading struct {
	Records []Record
	Starts  map[Partition]int64
}

// A History may be used from any goroutine.
type History struct {
	mutex        sync.Mutex
	trace        io.Writer
	now          Moment
	topics       map[string]Topic
	groups       map[string][]string
	sends        []*Send
	polls        []poll
	acknowledged int
	lastActive   map[string]Moment
	reported     []Violation
}

// New begins a history, each event of which is also written to trace as a line.
func New(topics []Topic, trace io.Writer) *History {
	h := &History{
		trace:      trace,
		topics:     map[string]Topic{},
		groups:     map[string][]string{},
		lastActive: map[string]Moment{},
	}
	for _, topic := range topics {
		h.topics[topic.Name] = topic
	}
	return h
}

// event locks the history and moves its time on. The caller defers what it returns.
func (h *History) event(format string, arguments ...any) (unlock func()) {
	h.mutex.Lock()
	h.now++
	fmt.Fprintf(h.trace, format+"\n", arguments...)
	return h.mutex.Unlock
}

func readingOf(group, topic string) string { return group + " reading " + topic }

// ExpectReading says that the group's readers, between them, are to see all of these topics.
func (h *History) ExpectReading(group string, topics ...string) {
	defer h.event("expect %s to read %v", group, topics)()
	h.groups[group] = topics
	for _, topic := range topics {
		h.lastActive[readingOf(group, topic)] = 0
	}
}

// ExpectWriting has Idle watch the writers whose names are this one, a dot and anything.
func (h *History) ExpectWriting(name string) {
	defer h.event("expect %s to write", name)()
	h.lastActive[name] = 0
}

func (h *History) noteActive(name string) {
	if _, expected := h.lastActive[name]; expected {
		h.lastActive[name] = h.now
	}
}

// Send comes before the client gets the record.
func (h *History) Send(send Send) *Send {
	h.mutex.Lock()
	send.ID = fmt.Sprintf("%s/%d", send.Writer, len(h.sends))
	h.sends = append(h.sends, &send)
	h.mutex.Unlock()
	defer h.event("send %s to %s key=%s size=%d in=%v", send.ID, send.Topic, send.Key, send.Size,
		send.Transaction)()
	return &send
}

// Acknowledge takes a nil place from a client that does not tell it.
func (h *History) Acknowledge(send *Send, place *Place) {
	defer h.event("acknowledge %s at %v", send.ID, place)()
	send.outcome, send.place = OK, place
	h.acknowledged++
	h.noteAnswered(send)
}

// Refuse is for an error that every try of the send would get. Any other leaves it unknown.
func (h *History) Refuse(send *Send) {
	defer h.event("refuse %s", send.ID)()
	send.outcome = Failed
	h.noteAnswered(send)
}

func (h *History) noteAnswered(send *Send) {
	name, _, _ := strings.Cut(send.Writer, ".")
	h.noteActive(name)
}

func (t *Transaction) String() string { return t.name }

func (h *History) Begin(writer string) *Transaction {
	defer h.event("begin for %s", writer)()
	return &Transaction{name: fmt.Sprintf("%s#%d", writer, h.now)}
}

// AskCommit comes before the client is told to commit.
func (h *History) AskCommit(transaction *Transaction) {
	defer h.event("ask to commit %v", transaction)()
	transaction.commitAsked = h.now
}

func (h *History) End(transaction *Transaction, outcome Outcome) {
	defer h.event("end %v %v", transaction, outcome)()
	transaction.outcome = outcome
}

// Read takes the transaction that the reader is in, or nil.
func (h *History) Read(reader *Reader, record Record, transaction *Transaction) {
	defer h.event("read %s at %v by %s", record.ID, record.Place, reader.Name)()
	h.polls = append(h.polls, poll{record, reader, transaction, h.now})
	h.noteActive(readingOf(reader.Group, record.Topic))
}

// Report adds what was found outside the history, such as a crash.
func (h *History) Report(violation Violation) {
	defer h.event("report %v", violation)()
	h.reported = append(h.reported, violation)
}

// Freeze lets nothing more be written to the trace. Any later call waits for ever.
func (h *History) Freeze() { h.mutex.Lock() }

func (h *History) Now() Moment {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.now
}

func (h *History) Acknowledged() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.acknowledged
}

// Idle names the expected writers and readers that have got nothing done since then.
func (h *History) Idle(since Moment) []string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.lastActive)), func(name string) bool {
		return h.lastActive[name] > since
	})
}

// Summary says how much there was to check.
func (h *History) Summary() string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	var transactions [Failed + 1]int
	counted := map[*Transaction]bool{nil: true}
	for _, send := range h.sends {
		if !counted[send.Transaction] {
			counted[send.Transaction] = true
			transactions[send.Transaction.outcome]++
		}
	}
	return fmt.Sprintf("%d records sent, %d acknowledged, %d reads; "+
		"%d transactions committed, %d aborted, %d unknown", len(h.sends), h.acknowledged, len(h.polls),
		transactions[OK], transactions[Failed], transactions[Unknown])
}
