package history

import (
	"encoding/binary"
	"io"
	"slices"
	"testing"
)

// A story is a made-up history, in partition 0 of each topic.
type story struct {
	*History
	final  *Reading
	reader *Reader
}

func newStory() *story {
	return &story{
		History: New([]Topic{
			{Name: "plain"},
			{Name: "source"},
			{Name: "copy", CopyOf: "source"},
			{Name: "trimmed", Trimmed: true, KeepsBytes: 150},
			{Name: "compacted", Compacted: true},
		}, io.Discard),
		reader: &Reader{Name: "reader", Assigned: true},
	}
}

func at(topic string, offset int64) Place { return Place{Partition{topic, 0}, offset} }

// write sends a record and has it acknowledged at the offset.
func (s *story) write(send Send, offset int64) *Send {
	sent := s.Send(send)
	s.Acknowledge(sent, new(at(send.Topic, offset)))
	return sent
}

func (s *story) put(topic string, offset int64) *Send {
	return s.write(Send{Writer: "w", Topic: topic, Size: 60}, offset)
}

func (s *story) putIn(transaction *Transaction, offset int64) *Send {
	return s.write(Send{Writer: transaction.name, Topic: "plain", Transaction: transaction}, offset)
}

// set deletes the key if size is 0.
func (s *story) set(key string, size int, offset int64) *Send {
	return s.write(Send{Writer: "w", Topic: "compacted", Key: key, Size: size}, offset)
}

func (s *story) commit(transaction *Transaction) {
	s.AskCommit(transaction)
	s.End(transaction, OK)
}

func recordOf(send *Send) Record { return Record{*send.place, send.ID} }

func (s *story) read(sends ...*Send) {
	for _, send := range sends {
		s.Read(s.reader, recordOf(send), nil)
	}
}

func (s *story) endWith(sends ...*Send) {
	s.final = &Reading{Starts: map[Partition]int64{}}
	for _, send := range sends {
		s.final.Records = append(s.final.Records, recordOf(send))
	}
}

func (s *story) copied(send *Send, offset int64) {
	s.final.Records = append(s.final.Records, Record{at("copy", offset), send.ID})
}

func kindsOf(violations []Violation) (kinds []Kind) {
	for _, violation := range violations {
		kinds = append(kinds, violation.Kind)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

var stories = []struct {
	name   string
	wanted []Kind // in order of their names
	tell   func(s *story)
}{
	{"records that are read as written pass, gaps and all", nil, func(s *story) {
		a, b := s.put("plain", 0), s.put("plain", 5)
		s.read(a, b)
		s.endWith(a, b)
	}},
	{"a send with no answer may be stored or not", nil, func(s *story) {
		s.Send(Send{Writer: "w", Topic: "plain"})
		stored := s.Send(Send{Writer: "w", Topic: "plain"})
		s.final = &Reading{Records: []Record{{at("plain", 0), stored.ID}}}
	}},
	{"a refused send is missing", nil, func(s *story) {
		s.Refuse(s.Send(Send{Writer: "w", Topic: "plain"}))
		s.endWith(s.put("plain", 0))
	}},
	{"a refused send is read, even as uncommitted", []Kind{AbortedRead}, func(s *story) {
		refused := s.Send(Send{Writer: "w", Topic: "plain"})
		s.Refuse(refused)
		s.Read(&Reader{Uncommitted: true}, Record{at("plain", 0), refused.ID}, nil)
	}},
	{"two records acknowledged at one offset", []Kind{InconsistentOffset}, func(s *story) {
		s.put("plain", 0)
		s.put("plain", 0)
	}},
	{"a reader finds another record than was acknowledged", []Kind{InconsistentOffset}, func(s *story) {
		s.put("plain", 0)
		s.Read(s.reader, Record{at("plain", 0), s.Send(Send{Topic: "plain"}).ID}, nil)
	}},
	{"one record at two offsets", []Kind{Duplicate}, func(s *story) {
		s.Read(s.reader, Record{at("plain", 1), s.put("plain", 0).ID}, nil)
	}},
	{"a record that was never sent", []Kind{Phantom}, func(s *story) {
		s.Read(s.reader, Record{at("plain", 0), "stranger"}, nil)
	}},
	{"a record in the wrong topic", []Kind{Phantom}, func(s *story) {
		s.Read(s.reader, Record{at("copy", 0), s.put("plain", 0).ID}, nil)
	}},
	{"an acknowledged record is missing before another", []Kind{LostWrite}, func(s *story) {
		s.put("plain", 0)
		s.endWith(s.write(Send{Writer: "other", Topic: "plain"}, 1))
	}},
	{"so is one acknowledged with no offset", []Kind{LostWrite}, func(s *story) {
		s.Acknowledge(s.Send(Send{Writer: "w", Topic: "plain"}), nil)
		s.endWith(s.put("plain", 0))
	}},
	{"so is one that was read and never acknowledged", []Kind{LostWrite}, func(s *story) {
		s.Read(s.reader, Record{at("plain", 0), s.Send(Send{Topic: "plain"}).ID}, nil)
		s.endWith(s.put("plain", 1))
	}},
	{"the last acknowledged record is missing", []Kind{Unseen}, func(s *story) {
		first := s.put("plain", 0)
		s.put("plain", 1)
		s.endWith(first)
	}},
	{"a group's members may share records and go back", nil, func(s *story) {
		s.ExpectReading("group", "plain")
		a, b := s.put("plain", 0), s.put("plain", 1)
		s.reader = &Reader{Group: "group"}
		s.read(b, b)
		s.reader = &Reader{Group: "group"}
		s.read(a)
		s.endWith(a, b)
	}},
	{"a group leaves a record out", []Kind{Unseen}, func(s *story) {
		s.ExpectReading("group", "plain")
		a, b := s.put("plain", 0), s.put("plain", 1)
		s.read(a)
		s.reader = &Reader{Group: "group"}
		s.read(b)
		s.endWith(a, b)
	}},
	{"an aborted record is read", []Kind{AbortedRead}, func(s *story) {
		t := s.Begin("t")
		a := s.putIn(t, 0)
		s.End(t, Failed)
		s.read(a)
	}},
	{"but may be by a reader of uncommitted records", nil, func(s *story) {
		t := s.Begin("t")
		s.reader.Uncommitted = true
		s.read(s.putIn(t, 0))
		s.End(t, Failed)
		s.endWith()
	}},
	{"a transaction reads its own record", []Kind{PrecommittedRead}, func(s *story) {
		t := s.Begin("t")
		s.Read(s.reader, recordOf(s.putIn(t, 0)), t)
		s.commit(t)
	}},
	{"a record is read whose commit is never asked for", []Kind{PrecommittedRead}, func(s *story) {
		s.read(s.putIn(s.Begin("t"), 0))
	}},
	{"a reader jumps over a record", []Kind{PollSkip}, func(s *story) {
		a, b, c := s.put("plain", 0), s.put("plain", 1), s.put("plain", 2)
		s.read(a, c)
		s.endWith(a, b, c)
	}},
	{"a reader misses the first record", []Kind{PollSkip}, func(s *story) {
		a, b := s.put("plain", 0), s.put("plain", 1)
		s.read(b)
		s.endWith(a, b)
	}},
	{"a reader goes back", []Kind{NonMonotonicPoll}, func(s *story) {
		a, b := s.put("plain", 0), s.put("plain", 1)
		s.read(a, b, b)
	}},
	{"a writer's later record has the earlier offset", []Kind{NonMonotonicSend}, func(s *story) {
		s.put("plain", 1)
		s.put("plain", 0)
	}},
	{"two transactions each read the other's record", []Kind{Cycle, PrecommittedRead}, func(s *story) {
		t, u := s.Begin("t"), s.Begin("u")
		a, b := s.putIn(t, 0), s.putIn(u, 1)
		s.Read(s.reader, recordOf(a), u)
		s.Read(s.reader, recordOf(b), t)
		s.commit(t)
		s.commit(u)
	}},
	{"transactions may interleave, and read those before them", nil, func(s *story) {
		t, u := s.Begin("t"), s.Begin("u")
		a, b, c := s.putIn(t, 0), s.putIn(u, 1), s.putIn(t, 2)
		s.commit(t)
		s.Read(s.reader, recordOf(a), u)
		s.commit(u)
		s.endWith(a, b, c)
	}},
	{"a committed transaction is gone", []Kind{Unseen}, func(s *story) {
		t := s.Begin("t")
		s.putIn(t, 0)
		s.commit(t)
		s.endWith()
	}},
	{"a commit with no answer may have failed", nil, func(s *story) {
		t := s.Begin("t")
		s.putIn(t, 0)
		s.AskCommit(t)
		s.endWith()
	}},
	{"but not in part", []Kind{TornTransaction}, func(s *story) {
		t := s.Begin("t")
		a := s.putIn(t, 0)
		s.putIn(t, 1)
		s.AskCommit(t)
		s.endWith(a)
	}},
	{"a copy has each record once", nil, func(s *story) {
		a := s.put("source", 0)
		s.endWith(a)
		s.copied(a, 7)
	}},
	{"a record is copied twice", []Kind{Duplicate}, func(s *story) {
		a := s.put("source", 0)
		s.endWith(a)
		s.copied(a, 0)
		s.copied(a, 1)
	}},
	{"a record is not copied", []Kind{Unseen}, func(s *story) { s.endWith(s.put("source", 0)) }},
	{"a copy that was read is gone", []Kind{LostWrite}, func(s *story) {
		a, b := s.put("source", 0), s.put("source", 1)
		s.Read(s.reader, Record{at("copy", 0), a.ID}, nil)
		s.endWith(a, b)
		s.copied(b, 1)
	}},
	{"one beyond the final reading may have come since", []Kind{Unseen}, func(s *story) {
		a := s.put("source", 0)
		s.endWith(a)
		s.Read(s.reader, Record{at("copy", 0), a.ID}, nil)
	}},
	{"retention may take the oldest records", nil, func(s *story) {
		s.put("trimmed", 0)
		s.endWith(s.put("trimmed", 1))
		s.final.Starts[Partition{"trimmed", 0}] = 1
	}},
	{"but none from the start on", []Kind{LostWrite}, func(s *story) {
		s.put("trimmed", 1)
		s.endWith(s.put("trimmed", 2))
		s.final.Starts[Partition{"trimmed", 0}] = 1
	}},
	{"nor more than the topic allows", []Kind{OverTrimmed}, func(s *story) {
		s.put("trimmed", 0)
		s.endWith()
		s.final.Starts[Partition{"trimmed", 0}] = 1
	}},
	{"a topic with no retention loses its start", []Kind{LostWrite}, func(s *story) {
		s.put("plain", 0)
		s.endWith(s.put("plain", 1))
		s.final.Starts[Partition{"plain", 0}] = 1
	}},
	{"compaction may take old values, and a tombstone after them", nil, func(s *story) {
		s.set("a", 60, 0)
		s.set("b", 60, 1)
		s.set("b", 0, 2)
		s.endWith(s.set("a", 60, 3))
	}},
	{"but not a key's last value", []Kind{LostWrite}, func(s *story) {
		s.set("a", 60, 0)
		s.endWith(s.set("b", 60, 1))
	}},
	{"nor a value that only an aborted one follows", []Kind{Unseen}, func(s *story) {
		s.set("a", 60, 0)
		t := s.Begin("t")
		s.write(Send{Topic: "compacted", Key: "a", Size: 60, Transaction: t}, 1)
		s.End(t, Failed)
		s.endWith()
	}},
	{"a deleted key comes back", []Kind{StaleKey}, func(s *story) {
		old := s.set("a", 60, 0)
		s.set("a", 0, 1)
		s.endWith(old)
	}},
	{"what is reported from outside is kept", []Kind{Failure}, func(s *story) {
		s.Report(Violationf(Failure, "a crash"))
	}},
}

func TestEachStoryHasJustItsViolations(t *testing.T) {
	for _, each := range stories {
		t.Run(each.name, func(t *testing.T) {
			s := newStory()
			each.tell(s)
			if found := s.Check(s.final); !slices.Equal(kindsOf(found), each.wanted) {
				t.Errorf("found %v, not %v", found, each.wanted)
			}
		})
	}
}

func TestAnyChangeToAValueChangesItsID(t *testing.T) {
	value := Value("w.1/7", 50)
	if id := Identify(value); id != "w.1/7" {
		t.Fatalf("it is taken for %s", id)
	}
	for i := range value {
		flipped := slices.Clone(value)
		flipped[i] ^= 1
		if Identify(flipped) == "w.1/7" || i > len("w.1/7 ")+2 && Identify(value[:i]) == "w.1/7" {
			t.Errorf("a flip or a cut at %d passes", i)
		}
	}
}

func TestIdleNamesThoseThatGotNothingDone(t *testing.T) {
	s := newStory()
	s.ExpectWriting("busy")
	s.ExpectWriting("w")
	s.ExpectReading("group", "plain", "source")
	s.put("plain", 0)
	since := s.Now()
	s.reader.Group = "group"
	s.read(s.write(Send{Writer: "busy.2", Topic: "plain"}, 1))
	if idle := s.Idle(since); !slices.Equal(idle, []string{"group reading source", "w"}) {
		t.Errorf("it names %q", idle)
	}
}

// replica has a batch of one record for each byte of text, which is that batch's last.
func replica(broker int, text string) Replica {
	var bytes []byte
	for offset, last := range []byte(text) {
		batch := make([]byte, headerBytes)
		binary.BigEndian.PutUint64(batch, uint64(offset))
		binary.BigEndian.PutUint32(batch[lengthAt:], headerBytes+1-afterLength)
		bytes = append(append(bytes, batch...), last)
	}
	return Replica{broker, bytes}
}

func TestReplicasAreComparedBelowTheEnd(t *testing.T) {
	for _, each := range []struct {
		second, third string
		mustBeWhole   bool
		wanted        string
	}{
		{"abc", "abc", true, ""},
		{"abcd", "abce", true, ""},
		{"ab", "", false, ""},
		{"ab", "abc", true, "broker 2 has only 2 offsets before plain-0@3"},
		{"a", "aXc", false, "brokers 1 and 3 differ at plain-0@1"},
	} {
		replicas := []Replica{replica(1, "abc"), replica(2, each.second), replica(3, each.third)}
		var wanted []Violation
		if each.wanted != "" {
			wanted = []Violation{{ReplicasDiffer, each.wanted}}
		}
		if found := CompareReplicas(at("plain", 3), replicas, each.mustBeWhole); !slices.Equal(found, wanted) {
			t.Errorf("%v: found %v", each, found)
		}
	}
}
