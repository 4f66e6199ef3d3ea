package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// MaxRecord is the most bytes of a record that travel in a batch. A larger one is stored apart, in parts.
const MaxRecord = 128 << 10

// NewRecord returns a record for a batch, and its parts if it is too large to travel in one. Those must be stored first.
func NewRecord(data []byte) (*pb.Record, []*pb.RecordPart) {
	if len(data) <= MaxRecord {
		return &pb.Record{Data: data}, nil
	}
	sum := sha256.Sum256(data)
	record := &pb.Record{Key: hex.EncodeToString(sum[:16]), Size: uint32(len(data))}
	chunks := slices.Collect(slices.Chunk(data, MaxBytes))
	parts := make([]*pb.RecordPart, len(chunks))
	for i, chunk := range chunks {
		parts[i] = &pb.RecordPart{Key: record.GetKey(), Index: uint32(i), Count: uint32(len(chunks)), Data: chunk}
	}
	return record, parts
}

// IsApart reports whether a record's bytes are stored apart.
func IsApart(r *pb.Record) bool { return r.GetKey() != "" }

// RecordSize is the length of a record's bytes, wherever they are.
func RecordSize(r *pb.Record) int {
	if IsApart(r) {
		return int(r.GetSize())
	}
	return len(r.GetData())
}
