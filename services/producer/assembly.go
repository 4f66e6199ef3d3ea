package producer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
)

// partsWait is how long a transaction's parts wait for the rest before they are set aside.
const partsWait = int64(24 * time.Hour)

// assembly is the stored parts of one transaction.
type assembly struct {
	txid, blockHash string
	// have holds the digest of each part's entries.
	have    map[uint32]uint64
	of      uint32
	bytes   int
	firstAt int64
	// applied is set once this applier has applied the whole.
	applied bool
}

func (s *assembly) isWhole() bool { return len(s.have) == int(s.of) }

func (a *chainApplier) notePart(subject string, part *record.Transaction, at int64) *assembly {
	s := a.assemblies[subject]
	if s == nil {
		s = &assembly{txid: part.Txid, blockHash: part.Block.Hash, have: map[uint32]uint64{}, of: part.Part.Of, firstAt: at}
		a.assemblies[subject] = s
	}
	if !s.has(part) {
		s.have[part.Part.Number] = entriesDigest(part)
		s.bytes += len(part.Raw)
	}
	return s
}

func (s *assembly) has(part *record.Transaction) bool {
	_, has := s.have[part.Part.Number]
	return has
}

func entriesDigest(part *record.Transaction) uint64 {
	digest := xxhash.New()
	for _, entry := range part.Activity {
		_, _ = fmt.Fprintln(digest, entry.Address, entry.AssetGID, entry.Direction, string(entry.Amount), entry.IsConversion)
	}
	return digest.Sum64()
}

// assemble stores a part, and returns the whole transaction if that is now to be applied.
func (a *chainApplier) assemble(ctx context.Context, part *record.Transaction, report *pb.Report) (*record.Transaction, error) {
	subject := partsSubject(a.gid, part.Block.Hash, report)
	s := a.assemblies[subject]
	if s != nil && s.has(part) && s.have[part.Part.Number] != entriesDigest(part) {
		return nil, record.Invalid("item.activity", "differs from that of the same part before, and a stored part can't be replaced")
	}
	if s == nil || !s.has(part) {
		if s != nil && s.bytes+len(part.Raw) > record.MaxTransactionBytes {
			return nil, record.Invalid("item.details.abridged", "takes the transaction past the limit of 16 MiB")
		}
		stored := &pb.Reports{ChainGid: a.gid, BlockHash: part.Block.Hash, BlockHeight: part.Block.Height, Reports: []*pb.Report{report}}
		if err := a.Broker.PublishWithRetry(ctx, broker.Message{Subject: subject, Body: stored}); err != nil {
			return nil, err
		}
	}
	s = a.notePart(subject, part, report.GetReportedAt())
	a.gauges.set(a)
	// If every part is published again, the transaction is applied again once, and not for each part.
	if !s.isWhole() || s.applied && part.Part.Number != s.of {
		return nil, nil
	}
	s.applied = true
	whole := newReported(withOwners(report, report.GetOwners()), part.Block)
	whole.Record = nil
	err := a.parse(ctx, whole)
	return whole.tx, err
}

func (a *chainApplier) loadParts(ctx context.Context) error {
	return a.Broker.Replay(ctx, broker.StreamChains, partsPrefix(a.gid)+"*", func(msg *jetstream.RawStreamMsg) error {
		report, part, err := decodePart(msg)
		if err == nil {
			a.notePart(msg.Subject, part, report.GetReportedAt())
		}
		return nil
	})
}

// incomplete counts the transactions whose parts have not all come, and says when the first of them began.
func (a *chainApplier) incomplete() (count int, since int64) {
	for _, s := range a.assemblies {
		if !s.isWhole() && !a.state.IsOrphaned(s.blockHash) {
			count++
			if since == 0 || s.firstAt < since {
				since = s.firstAt
			}
		}
	}
	return count, since
}

// tidyParts lists the parts that can go, and sets aside those that have waited too long for the rest.
func (a *chainApplier) tidyParts(ctx context.Context) (subjects []string, err error) {
	for subject, s := range a.assemblies {
		if a.needsParts(s) || len(subjects) >= purgesPerRound/2 {
			continue
		}
		if !s.isWhole() && !a.state.IsOrphaned(s.blockHash) {
			if err := a.setPartsAside(ctx, subject, s); err != nil {
				return subjects, err
			}
		}
		delete(a.assemblies, subject)
		subjects = append(subjects, subject)
	}
	return subjects, nil
}

func (a *chainApplier) needsParts(s *assembly) bool {
	switch {
	case !s.isWhole():
		return a.lastAt-s.firstAt <= partsWait
	case s.blockHash == "":
		return a.sightings.get(s.txid).GetReport() != nil
	}
	return slices.ContainsFunc(a.stored.holding(s.txid), func(b *storedBlock) bool { return b.hash == s.blockHash })
}

func (a *chainApplier) setPartsAside(ctx context.Context, subject string, s *assembly) error {
	reason := fmt.Errorf("only %d of the %d parts of %s came within a day; publish them all again", len(s.have), s.of, s.txid)
	return a.Broker.Scan(ctx, broker.StreamChains, subject, func(msg *jetstream.RawStreamMsg) error {
		report, _, _ := decodePart(msg) // What can't be read is set aside as nothing.
		return a.setTransactionAside(ctx, report.GetRecord(), reason)
	})
}
