// Package chainstatus reads where a chain stands from the last entry of its journal, and says what is wrong with it.
package chainstatus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// Read returns a chain's status, or nil if it has none yet.
func Read(ctx context.Context, b *broker.Broker, gid string) (*pb.ChainStatus, error) {
	return ReadFrom(ctx, b.Stream(broker.StreamChains), gid)
}

// ReadFrom is Read for a caller that has opened the chains' stream itself.
func ReadFrom(ctx context.Context, chains jetstream.Stream, gid string) (*pb.ChainStatus, error) {
	last, err := chains.GetLastMsgForSubject(ctx, broker.SubjectJournal(gid))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	var update pb.ChainUpdate
	if err == nil {
		err = broker.Decode(last.Header, last.Data, &update)
	}
	if err != nil {
		return nil, fmt.Errorf("read the journal of %s: %w", gid, err)
	}
	status := update.GetStatus()
	if status != nil {
		status.TipAt = cmp.Or(status.GetTipAt(), update.GetReportedAt())
	}
	return status, nil
}

// BlockTime is when the tip's block was made, or zero if its head didn't say.
func BlockTime(status *pb.ChainStatus) time.Time {
	if status.GetTipBlockTime() == 0 {
		return time.Time{}
	}
	return time.Unix(0, status.GetTipBlockTime()).UTC()
}

// Coverage returns what has been read up to the tip, or nil before the first block. With no tip, after a rewind of every
// head, it includes the heights that were rewound.
func Coverage(status *pb.ChainStatus) *pb.Coverage {
	stored := status.GetCoverage()
	if stored == nil || status.GetTip() == nil {
		return stored
	}
	tip := status.GetTip().GetHeight()
	if tip < stored.GetFromHeight() {
		return nil
	}
	coverage := &pb.Coverage{FromHeight: stored.GetFromHeight(), ToHeight: tip}
	for _, g := range stored.GetGaps() {
		if g.GetFromHeight() <= tip {
			gap := &pb.Gap{FromHeight: g.GetFromHeight(), ToHeight: min(g.GetToHeight(), tip), Reason: g.GetReason()}
			coverage.Gaps = append(coverage.Gaps, gap)
		}
	}
	return coverage
}

// Unread lists a chain's unread gaps, lowest first.
func Unread(status *pb.ChainStatus) (gaps []*pb.Gap) {
	for _, g := range Coverage(status).GetGaps() {
		if g.GetReason() == pb.GapReason_GAP_REASON_UNREAD {
			gaps = append(gaps, g)
		}
	}
	return gaps
}

// Heights counts the heights in some gaps.
func Heights(gaps []*pb.Gap) (count uint64) {
	for _, g := range gaps {
		count += g.GetToHeight() - g.GetFromHeight() + 1
	}
	return count
}
