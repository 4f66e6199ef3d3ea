// Package batch builds and reads the messages in which deliveries travel. It does no I/O.
package batch

import (
	"bytes"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// Body is the bulk of a notification: ranges of a record, which other projects' bodies may share, and of its own text.
type Body struct {
	Record *pb.Record
	// Cuts are pairs of a start and an end, in the record followed by Text. With none, the body is the whole record.
	Cuts []uint32
	Text []byte
}

// Whole returns a body that shares nothing.
func Whole(data []byte) *Body { return &Body{Record: &pb.Record{Data: data}} }

// Beside returns a body that is all its own text. It names a record that is stored anyway, so it needs none of its own.
func Beside(record *pb.Record, text []byte) *Body {
	size := RecordSize(record)
	return &Body{Record: record, Cuts: []uint32{uint32(size), uint32(size + len(text))}, Text: text}
}

// Pieces returns the body without copying it. record is the record's bytes, wherever they were stored.
func (b *Body) Pieces(record []byte) [][]byte {
	if len(b.Cuts) == 0 {
		return [][]byte{record}
	}
	textFrom := uint32(len(record))
	pieces := make([][]byte, 0, len(b.Cuts)/2)
	for i := 0; i < len(b.Cuts); i += 2 {
		start, end := b.Cuts[i], b.Cuts[i+1]
		if start < textFrom {
			pieces = append(pieces, record[start:end])
		} else {
			pieces = append(pieces, b.Text[start-textFrom:end-textFrom])
		}
	}
	return pieces
}

// Bytes returns a copy of the body in one piece.
func (b *Body) Bytes(record []byte) []byte { return bytes.Join(b.Pieces(record), nil) }

// OwnSize is about how many bytes the body takes beside its record.
func (b *Body) OwnSize() int { return len(b.Text) + 4*len(b.Cuts) }

// isValid reports whether each cut lies within the record or within the text.
func (b *Body) isValid() bool {
	if len(b.Cuts)%2 != 0 {
		return false
	}
	textFrom := RecordSize(b.Record)
	for i := 0; i < len(b.Cuts); i += 2 {
		start, end := int(b.Cuts[i]), int(b.Cuts[i+1])
		limit := textFrom
		if start >= textFrom {
			limit += len(b.Text)
		}
		if start > end || end > limit {
			return false
		}
	}
	return true
}
