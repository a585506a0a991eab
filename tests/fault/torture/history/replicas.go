package history

import (
	"bytes"
	"encoding/binary"
)

// Where the fields of a Kafka record batch begin.
const (
	lengthAt          = 8
	afterLength       = 12
	lastOffsetDeltaAt = 23
	headerBytes       = 61
)

// A Replica is one broker's segments of a partition, end to end.
type Replica struct {
	Broker int
	Bytes  []byte
}

// committed returns the whole batches that go on from offset 0 with no gap and begin below end, and
// the offset that they reach.
func (r Replica) committed(end int64) (batches []byte, reached int64) {
	rest := r.Bytes
	for reached < end && len(rest) >= headerBytes && int64(binary.BigEndian.Uint64(rest)) == reached {
		size := afterLength + int(binary.BigEndian.Uint32(rest[lengthAt:]))
		if size < headerBytes || size > len(rest) {
			break
		}
		reached += int64(binary.BigEndian.Uint32(rest[lastOffsetDeltaAt:])) + 1
		rest = rest[size:]
	}
	return r.Bytes[:len(r.Bytes)-len(rest)], reached
}

// CompareReplicas compares the bytes below end, the high watermark, of a partition that keeps all
// its records. Unless they must be whole, as when nothing runs, a replica may stop short.
func CompareReplicas(end Place, replicas []Replica, mustBeWhole bool) []Violation {
	var violations []Violation
	var longest Replica
	for _, replica := range replicas {
		batches, reached := replica.committed(end.Offset)
		if mustBeWhole && reached < end.Offset {
			violations = append(violations, Violationf(ReplicasDiffer,
				"broker %d has only %d offsets before %v", replica.Broker, reached, end))
		}
		if shared := min(len(batches), len(longest.Bytes)); !bytes.Equal(batches[:shared], longest.Bytes[:shared]) {
			same := 0
			for batches[same] == longest.Bytes[same] {
				same++
			}
			_, offset := Replica{Bytes: batches[:same]}.committed(end.Offset)
			violations = append(violations, Violationf(ReplicasDiffer, "brokers %d and %d differ at %v",
				longest.Broker, replica.Broker, Place{end.Partition, offset}))
		}
		if len(batches) > len(longest.Bytes) {
			longest = Replica{replica.Broker, batches}
		}
	}
	return violations
}
