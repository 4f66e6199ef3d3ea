package producer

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

// A transaction that is too large for one record comes in parts. They stay apart in the broker, whose messages are small,
// so a report of such a transaction names them and carries no record.

// errPartMissing means that a report's parts can't all be read, and never will be.
var errPartMissing = errors.New("a part of the transaction is missing from the broker")

// partsPrefix starts the subjects that hold a chain's parts. Each message is a Reports with one part.
func partsPrefix(chainGID string) string { return broker.PrefixChain + chainGID + ".parts." }

// partsSubject holds the parts of a report's transaction. A rescan's are apart from the live chain's.
func partsSubject(chainGID, blockHash string, report *pb.Report) string {
	name := []string{blockHash, report.GetTxid(), strconv.FormatUint(uint64(report.GetParts()), 10)}
	if report.GetIsRescan() && len(report.GetOwners()) > 0 {
		name = append(name, report.GetOwners()[0].GetProjectId())
	}
	return partsPrefix(chainGID) + broker.Token(strings.Join(name, "\n"))
}

func decodePart(msg *jetstream.RawStreamMsg) (*pb.Report, *record.Transaction, error) {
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

// joinParts returns a report's record, which it joins if the transaction came in parts.
func (a *chainApplier) joinParts(ctx context.Context, report *reported) ([]byte, error) {
	if len(report.GetRecord()) > 0 {
		return report.GetRecord(), nil
	}
	records := make([][]byte, report.GetParts())
	err := a.Broker.Scan(
		ctx,
		broker.StreamChains,
		partsSubject(a.gid, report.block.Hash, report.Report),
		func(msg *jetstream.RawStreamMsg) error {
			// The first copy counts, so that the entries' places never change.
			_, tx, err := decodePart(msg)
			if err == nil && tx.Part.Of == report.GetParts() && records[tx.Part.Number-1] == nil {
				records[tx.Part.Number-1] = tx.Raw
			}
			return nil
		},
	)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(records, func(raw []byte) bool { return raw == nil })
	if i >= 0 {
		return nil, fmt.Errorf("%w: part %d of %s", errPartMissing, i+1, report.GetTxid())
	}
	return record.Join(records)
}
