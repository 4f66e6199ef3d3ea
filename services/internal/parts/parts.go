// Package parts keeps the records of a transaction that is too large for one, and joins them. They stay apart in the
// broker, whose messages are small, so a report of such a transaction names them and carries no record.
package parts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
)

// ErrMissing means that a report's parts can't all be read, and never will be.
var ErrMissing = errors.New("a part of the transaction is missing from the broker")

// Prefix starts the subjects that hold a chain's parts. Each message is a Reports with one part.
func Prefix(chainGID string) string { return broker.PrefixChain + chainGID + ".parts." }

// Subject holds the parts of a report's transaction. A rescan's are apart from the live chain's.
func Subject(chainGID, blockHash string, report *pb.Report) string {
	name := []string{blockHash, report.GetTxid(), strconv.FormatUint(uint64(report.GetParts()), 10)}
	if report.GetIsRescan() && len(report.GetOwners()) > 0 {
		name = append(name, report.GetOwners()[0].GetProjectId())
	}
	return Prefix(chainGID) + broker.Token(strings.Join(name, "\n"))
}

// Decode reads a stored part.
func Decode(msg *jetstream.RawStreamMsg) (*pb.Report, *record.Transaction, error) {
	var stored pb.Reports
	if err := broker.Decode(msg.Header, msg.Data, &stored); err != nil {
		return nil, nil, err
	}
	if len(stored.GetReports()) != 1 {
		return nil, nil, errors.New("the message is not one part")
	}
	report := stored.GetReports()[0]
	tx, err := record.ParseStored(report.GetRecord())
	if err == nil && (tx.Part.Of == 0 || tx.Part.Of != report.GetParts()) {
		err = errors.New("the record is not a part")
	}
	return report, tx, err
}

// Load returns a report's record, which it joins if the transaction came in parts.
func Load(ctx context.Context, b *broker.Broker, chainGID, blockHash string, report *pb.Report) ([]byte, error) {
	if report.GetParts() <= 1 {
		return report.GetRecord(), nil
	}
	records := make([][]byte, report.GetParts())
	err := b.Scan(ctx, broker.StreamChains, Subject(chainGID, blockHash, report), func(msg *jetstream.RawStreamMsg) error {
		// The first copy counts, so that the entries' places never change.
		if _, tx, err := Decode(msg); err == nil && tx.Part.Of == report.GetParts() && records[tx.Part.Number-1] == nil {
			records[tx.Part.Number-1] = tx.Raw
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(records, func(raw []byte) bool { return raw == nil }); i >= 0 {
		return nil, broker.Permanent(fmt.Errorf("%w: part %d of %s", ErrMissing, i+1, report.GetTxid()))
	}
	return record.Join(records)
}
