package datadir

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"

	"github.com/minio/highwayhash"
)

// The broker skips a record that fails its checksum, or cuts its file off there, and tells no client. So its block files
// are read here first. Their layout is nats-server's, and a test holds this file to the version that is embedded:
//
//	length(4) sequence(8) time(8) subject's length(2) subject [header's length(4) header] body checksum(8)
const (
	recordHead, recordSum = 22, 8
	// hasHeader is a flag in the length. The other two are flags in the sequence.
	hasHeader         = 1 << 31
	erased, tombstone = 1 << 63, 1 << 62
)

var le = binary.LittleEndian

// block is one of a stream's files.
type block struct {
	data []byte
	sum  hash.Hash64
}

func newBlock(stream string, index int, data []byte) block {
	return block{data, checksum(fmt.Sprintf("%s-%d", stream, index))}
}

// checksum is the broker's, for the file of a name.
func checksum(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	sum, _ := highwayhash.New64(key[:]) // Only a key of another size is refused.
	return sum
}

// isRecord reports whether the bytes are one record with the right checksum, which leaves the three lengths out.
func (b block) isRecord(record []byte) bool {
	if len(record) < recordHead+recordSum {
		return false
	}
	subjectEnd := recordHead + int(le.Uint16(record[20:]))
	end := len(record) - recordSum
	rest := subjectEnd
	if le.Uint32(record)&hasHeader != 0 {
		rest += 4
	}
	// So two of them can only be checked for sense.
	if rest > end || bytes.ContainsFunc(record[recordHead:subjectEnd], func(c rune) bool { return c <= ' ' || c == '"' }) ||
		rest > subjectEnd && !isHeader(record[rest:end], int(le.Uint32(record[subjectEnd:]))) {
		return false
	}
	b.sum.Reset()
	b.sum.Write(record[4:20])
	b.sum.Write(record[recordHead:subjectEnd])
	b.sum.Write(record[rest:end])
	return bytes.Equal(b.sum.Sum(nil), record[end:])
}

func isHeader(content []byte, length int) bool {
	const end = "\r\n\r\n"
	return bytes.Index(content, []byte(end))+len(end) == length
}

// recordAt returns the sound record that starts at an offset, or nil.
func (b block) recordAt(offset int) []byte {
	rest := b.data[offset:]
	if len(rest) < recordHead {
		return nil
	}
	length := int(le.Uint32(rest) &^ hasHeader)
	if length > len(rest) || !b.isRecord(rest[:length]) {
		return nil
	}
	return rest[:length]
}

// reading is what a block holds.
type reading struct {
	// sound are the ranges of good records, and last is the highest sequence in them.
	sound [][]byte
	last  uint64
	// faultAt is the offset of the first byte that is in no good record, or -1. lastBefore is last up to there.
	faultAt    int
	lastBefore uint64
	// unfinished means that the only fault is a last record whose end is missing, as after a write that was cut short.
	unfinished bool
}

func (b block) read() reading {
	r, start := reading{faultAt: -1}, 0
	for offset := 0; offset < len(b.data); {
		record := b.recordAt(offset)
		if record != nil {
			r.last = max(r.last, le.Uint64(record[4:])&^(erased|tombstone))
			offset += len(record)
			continue
		}
		if r.faultAt < 0 {
			r.faultAt, r.lastBefore = offset, r.last
		}
		r.sound = append(r.sound, b.data[start:offset])
		for offset++; offset < len(b.data) && b.recordAt(offset) == nil; {
			offset++
		}
		start = offset
	}
	if r.faultAt >= 0 && len(r.sound) == 1 && start == len(b.data) {
		tail := b.data[r.faultAt:]
		r.unfinished = len(tail) < recordHead || int(le.Uint32(tail)&^hasHeader) > len(tail) && !b.isRecord(tail)
	}
	r.sound = append(r.sound, b.data[start:])
	return r
}

// salvage returns the block's good records. If through is above 0, it adds a record that only says that the sequences
// up to there are used, so that the stream's readers, who remember their places, skip nothing that comes next.
func (b block) salvage(through uint64, nanos int64) []byte {
	kept := slices.Concat(b.read().sound...)
	if through == 0 {
		return kept
	}
	record := le.AppendUint32(nil, recordHead+recordSum)
	record = le.AppendUint16(le.AppendUint64(le.AppendUint64(record, through|erased), uint64(nanos)), 0)
	b.sum.Reset()
	b.sum.Write(record[4:20])
	return append(kept, b.sum.Sum(record)...)
}
