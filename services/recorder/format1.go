package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/record"
)

// upgrade copies the history's rows of format 1, if it has any. It returns nil if ctx ends first.
func (s service) upgrade(ctx context.Context) error {
	var upgraded bool
	report := rate.Sometimes{Interval: 5 * time.Second}
	err := s.Broker.Retry(ctx, "open the history", func() error {
		if needed, err := s.History.NeedsUpgrade(ctx); err != nil || !needed {
			return err
		}
		upgraded = true
		// Loading the addresses may take longer than a database transaction should.
		if err := s.owners.load(ctx); err != nil {
			return err
		}
		err := s.History.Upgrade(ctx, func(r *pb.Report) {
			if err := s.owners.find(ctx, r); err != nil {
				s.Logger.Error("left a transaction out of the upgraded history", "txid", r.GetTxid(), "error", err)
			}
		}, func(copied, total int64) {
			report.Do(func() { s.Logger.Info("upgrading the history from format 1", "rows_copied", copied, "rows", total) })
		})
		if err != nil && !errors.Is(err, history.ErrUnavailable) {
			return broker.Permanent(fmt.Errorf("upgrade the history from format 1: %w", err))
		}
		return err
	})
	if broker.IsPermanent(err) {
		return err
	}
	if err == nil && upgraded {
		s.Logger.Info("upgraded the history from format 1")
	}
	return nil
}

// ownerFinder names the owners of format 1's reports, which have none: the projects that track one of their addresses
// now, as that format's API did. A recorder has no other use for the addresses, so it holds them only meanwhile.
type ownerFinder struct {
	Config

	mu sync.Mutex
	// mirror is set while the finder has one of its own.
	mirror *catalog.Catalog
	usedAt time.Time
}

func (f *ownerFinder) load(ctx context.Context) error {
	_, err := f.addresses(ctx)
	return err
}

func (f *ownerFinder) addresses(ctx context.Context) (_ *catalog.Addresses, err error) {
	if f.Catalog.Addresses != nil {
		return f.Catalog.Addresses, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mirror == nil {
		if f.mirror, err = catalog.Open(ctx, catalog.Config{Broker: f.Broker, Box: f.Catalog.Box, WithAddresses: true, Logger: f.Logger}); err != nil {
			return nil, err
		}
	}
	f.usedAt = time.Now()
	return f.mirror.Addresses, nil
}

func (f *ownerFinder) find(ctx context.Context, report *pb.Report) error {
	addresses, err := f.addresses(ctx)
	if err != nil {
		return err
	}
	tx, err := record.ParseStored(report.GetRecord())
	if err != nil {
		return broker.Permanent(err)
	}
	for place, entry := range tx.Activity {
		for _, tracker := range addresses.AppendTrackers(nil, entry.Address) {
			i := slices.IndexFunc(report.GetOwners(), func(o *pb.Owner) bool { return o.GetProjectId() == tracker.ProjectID })
			if i < 0 {
				i, report.Owners = len(report.GetOwners()), append(report.Owners, &pb.Owner{ProjectId: tracker.ProjectID})
			}
			report.Owners[i].Entries = append(report.Owners[i].Entries, uint32(place))
		}
	}
	return nil
}

// release closes the finder's own mirror if that has been idle for so long.
func (f *ownerFinder) release(idle time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mirror != nil && time.Since(f.usedAt) >= idle {
		f.mirror.Close()
		f.mirror = nil
	}
}
