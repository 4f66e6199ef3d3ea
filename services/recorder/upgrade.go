package recorder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// upgrade converts the history's rows of earlier formats, if it has any. It returns nil if ctx ends first.
func (s *service) upgrade(ctx context.Context) error {
	// A recorder has no other use for the addresses, so it holds them only meanwhile.
	mirror := s.Catalog
	defer func() {
		if mirror != s.Catalog {
			mirror.Close()
		}
	}()
	var upgraded bool
	report := rate.Sometimes{Interval: 5 * time.Second}
	upgrader := history.Upgrader{
		Trackers: func(ctx context.Context) (func(string) []string, error) {
			if mirror.Addresses == nil {
				own, err := catalog.Open(ctx, catalog.Config{Broker: s.Broker, Box: s.Catalog.Box, WithAddresses: true, Logger: s.Logger})
				if err != nil {
					return nil, fmt.Errorf("%w: load the addresses: %w", sqldb.ErrUnavailable, err)
				}
				mirror = own
			}
			return func(address string) (projectIDs []string) {
				for _, tracker := range mirror.Addresses.AppendTrackers(nil, address) {
					projectIDs = append(projectIDs, tracker.ProjectID)
				}
				return projectIDs
			}, nil
		},
		Epoch: func(channelID string) uint64 {
			channel := s.Catalog.Channels.Get(channelID)
			if channel == nil {
				return 0
			}
			return channel.Epoch
		},
		Unreadable: func(err error) { s.Logger.Error("left an unreadable row out of the upgraded history", "error", err) },
		Progress: func(converted, total int64) {
			upgraded = true
			report.Do(func() { s.Logger.Info("upgrading the history", "rows_converted", converted, "rows", total) })
		},
	}
	err := s.Broker.Retry(ctx, "open the history", func() error {
		err := s.History.Upgrade(ctx, upgrader)
		if err != nil && !errors.Is(err, sqldb.ErrUnavailable) {
			return broker.Permanent(fmt.Errorf("upgrade the history: %w", err))
		}
		return err
	})
	if broker.IsPermanent(err) {
		return err
	}
	if err == nil && upgraded {
		s.Logger.Info("upgraded the history")
	}
	return nil
}
