package history

import "slices"

// batchOverhead is more than a batch adds to the value of its only record.
const batchOverhead = 100

type topicKey struct{ topic, key string }

// finalChecker holds the history against what the topics have in the end.
type finalChecker struct {
	*checker
	*Reading
	present   map[instance]bool
	offsets   map[Partition][]int64
	shown     map[*Transaction]bool // a reader of committed records has seen some of it
	lastOfKey map[topicKey]int64    // the offset of each key's last record that may be committed
	leftOfKey map[topicKey]int64    // and of the last that is still there
}

func (c *checker) checkFinal(final *Reading) {
	f := finalChecker{
		checker:   c,
		Reading:   final,
		present:   map[instance]bool{},
		offsets:   map[Partition][]int64{},
		shown:     map[*Transaction]bool{},
		lastOfKey: map[topicKey]int64{},
		leftOfKey: map[topicKey]int64{},
	}
	f.index()
	f.checkSends()
	f.checkCopies()
	f.checkGroups()
	f.checkSkips()
	f.checkTrimming()
}

func (f *finalChecker) index() {
	for _, record := range f.Records {
		f.present[instance{record.Topic, record.ID}] = true
		f.offsets[record.Partition] = append(f.offsets[record.Partition], record.Offset)
		if send := f.byID[record.ID]; send != nil {
			f.leftOfKey[topicKey{record.Topic, send.Key}] = record.Offset
		}
	}
	for _, poll := range f.polls {
		if send := f.byID[poll.ID]; send != nil && !poll.reader.Uncommitted {
			f.shown[send.Transaction] = true
		}
	}
	for _, send := range f.sends {
		place, known := f.placeOf[instance{send.Topic, send.ID}]
		if t := send.Transaction; known && (t == nil || t.commitAsked > 0 && t.outcome != Failed) {
			key := topicKey{send.Topic, send.Key}
			f.lastOfKey[key] = max(f.lastOfKey[key], place.Offset)
		}
	}
}

// isPromised says whether a writer or a reader was told that the record is committed.
func (f *finalChecker) isPromised(send *Send) bool {
	if t := send.Transaction; t != nil {
		return t.outcome == OK || t.outcome == Unknown && f.shown[t]
	}
	_, hasPlace := f.placeOf[instance{send.Topic, send.ID}]
	return send.outcome == OK || hasPlace
}

func (f *finalChecker) hasRecordAfter(place Place) bool {
	offsets := f.offsets[place.Partition]
	return len(offsets) > 0 && place.Offset < offsets[len(offsets)-1]
}

func (f *finalChecker) checkSends() {
	// Going backwards shows what has a successor, even where no offsets are known.
	hasLater := map[string]bool{}
	for _, send := range slices.Backward(f.sends) {
		key := instance{send.Topic, send.ID}
		if f.present[key] {
			hasLater[send.Writer] = true
			continue
		}
		if !f.isPromised(send) {
			continue
		}
		place, known := f.placeOf[key]
		topic := f.topics[send.Topic]
		left, anyLeft := f.leftOfKey[topicKey{send.Topic, send.Key}]
		switch {
		case known && topic.Trimmed && place.Offset < f.Starts[place.Partition]:
		case known && topic.Compacted && anyLeft && left < place.Offset:
			f.flag(StaleKey, "%s at %v is gone, and offset %d is left", send.ID, place, left)
		case known && topic.Compacted &&
			(send.Size == 0 || place.Offset < f.lastOfKey[topicKey{send.Topic, send.Key}]):
		case send.Transaction != nil && f.shown[send.Transaction]:
			f.flag(TornTransaction, "%v lacks %s at %v", send.Transaction, send.ID, send.place)
		case hasLater[send.Writer] || f.hasRecordAfter(place):
			f.flag(LostWrite, "%s at %v", send.ID, send.place)
		default:
			f.flag(Unseen, "%s at %v", send.ID, send.place)
		}
	}
}

func (f *finalChecker) checkCopies() {
	for _, topic := range f.topics {
		for _, record := range f.Records {
			key := instance{topic.Name, record.ID}
			if record.Topic != topic.CopyOf || f.present[key] {
				continue
			}
			// Copiers go on while the final reading is taken, so one past its end may yet show.
			if place, known := f.placeOf[key]; known && f.hasRecordAfter(place) {
				f.flag(LostWrite, "the copy of %s at %v", record.ID, place)
			} else {
				f.flag(Unseen, "%s at %v has no copy in %s", record.ID, record.Place, topic.Name)
			}
		}
	}
}

// A group's members may go back and forth as partitions change hands, but may leave nothing out.
func (f *finalChecker) checkGroups() {
	for group, topics := range f.groups {
		seen := map[Place]bool{}
		for _, poll := range f.polls {
			if poll.reader.Group == group {
				seen[poll.Place] = true
			}
		}
		for _, record := range f.Records {
			if !seen[record.Place] && slices.Contains(topics, record.Topic) {
				f.flag(Unseen, "%s has not read %s at %v", group, record.ID, record.Place)
			}
		}
	}
}

// Offsets have gaps, but a record that is there in the end was there when a reader passed it.
func (f *finalChecker) checkSkips() {
	f.eachStep(func(previous int64, poll poll) {
		offsets := f.offsets[poll.Partition]
		if i, _ := slices.BinarySearch(offsets, previous+1); i < len(offsets) && offsets[i] < poll.Offset {
			f.flag(PollSkip, "%s went from %d to %v, past %d", poll.reader.Name, previous, poll.Place,
				offsets[i])
		}
	})
}

func (f *finalChecker) checkTrimming() {
	bytes := map[Partition]int{}
	for _, record := range f.Records {
		if send := f.byID[record.ID]; send != nil {
			bytes[record.Partition] += send.Size + batchOverhead
		}
	}
	for partition, start := range f.Starts {
		if wanted := f.topics[partition.Topic].KeepsBytes; start > 0 && bytes[partition] < wanted {
			f.flag(OverTrimmed, "%v has under %d bytes of %d", partition, bytes[partition], wanted)
		}
	}
}
