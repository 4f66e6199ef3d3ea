package balances

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// A project may have MaxOpenChecks checks that are queued or running. Of those that have ended, the last keptChecks stay.
const MaxOpenChecks, keptChecks = 10, 100

// ErrTooManyChecks means that a project has MaxOpenChecks already.
var ErrTooManyChecks = errors.New("too many checks are open")

// Check is a project's request to have all its addresses on a chain looked up.
type Check struct {
	ID, ProjectID, ChainGID string
	AssetGIDs               []string
	// Status is as a rescan's.
	Status                        string
	AddressesRead, AddressesTotal int64
	// Checked counts the balances that were compared, Differences among them.
	Checked, Differences, Failed, Unsupported int64
	// Reason is why the last failed look-up did.
	Reason string
	// AwaitsConfirmation is set while it has a reading whose block is not confirmed yet.
	AwaitsConfirmation bool
	// TurnAt is when an indexer last claimed some of it.
	CreatedAt, TurnAt, FinishedAt time.Time
}

// AddCheck queues a check, unless one has its id already.
func (s *Store) AddCheck(ctx context.Context, c Check) error {
	var isFull bool
	err := s.changeBalances(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		all, err := t.ChecksOfProject(ctx, sqldb.Text(c.ProjectID))
		if err != nil || slices.ContainsFunc(all, func(row queries.BalanceCheck) bool { return row.ID == c.ID }) {
			return err
		}
		var ended []int64
		for _, row := range all {
			if row.FinishedAt != 0 {
				ended = append(ended, row.Serial)
			}
		}
		isFull = len(all)-len(ended) >= MaxOpenChecks
		if isFull {
			return nil
		}
		forgotten := ended[min(len(ended), keptChecks):]
		if err := t.DeleteLookupsOfChecks(ctx, forgotten); err != nil {
			return err
		}
		if err := t.DeleteChecks(ctx, forgotten); err != nil {
			return err
		}
		serial, err := t.NewSerial(ctx)
		if err != nil {
			return err
		}
		return storeChecks(ctx, t, &queries.BalanceCheck{
			Serial: serial, ID: c.ID, ProjectID: sqldb.Text(c.ProjectID), ChainGID: c.ChainGID, AssetGids: strings.Join(c.AssetGIDs, " "),
			Status: catalog.RescanQueued, AddressesTotal: c.AddressesTotal, CreatedAt: c.CreatedAt.UnixNano(),
		})
	})
	if err == nil && isFull {
		return ErrTooManyChecks
	}
	return err
}

// Checks lists a project's checks, newest first.
func (s *Store) Checks(ctx context.Context, projectID string) (list []Check, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.ChecksOfProject(ctx, sqldb.Text(projectID))
		if err != nil {
			return err
		}
		for _, row := range rows {
			c := Check{
				ID: row.ID, ProjectID: row.ProjectID, ChainGID: row.ChainGID, AssetGIDs: strings.Fields(row.AssetGids), Status: row.Status,
				AddressesRead: row.AddressesRead, AddressesTotal: max(row.AddressesTotal, row.AddressesRead),
				Checked: row.Checked, Differences: row.Differences, Failed: row.Failed, Unsupported: row.Unsupported, Reason: row.Reason,
				CreatedAt: sqldb.Instant(row.CreatedAt), TurnAt: sqldb.Instant(row.TurnAt), FinishedAt: sqldb.Instant(row.FinishedAt),
			}
			if row.FinishedAt == 0 {
				// A look-up that has its reading is due last.
				last, err := t.LastLookup(ctx, row.Serial, sqldb.Key(row.ChainGID))
				if err != nil {
					return err
				}
				c.AwaitsConfirmation = len(last) > 0 && last[0] != txdata.NoBlock
			}
			list = append(list, c)
		}
		return nil
	})
	return list, err
}

// CancelCheck ends a check, unless it has ended. It returns ErrNotFound if the project has no such check.
func (s *Store) CancelCheck(ctx context.Context, projectID, id string, now time.Time) error {
	return s.changeBalances(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		all, err := t.ChecksOfProject(ctx, sqldb.Text(projectID))
		if err != nil {
			return err
		}
		place := slices.IndexFunc(all, func(row queries.BalanceCheck) bool { return row.ID == id })
		if place < 0 {
			return sqldb.ErrNotFound
		}
		row := &all[place]
		if row.FinishedAt != 0 {
			return nil
		}
		row.Status = catalog.RescanCancelled
		row.FinishedAt = now.UnixNano()
		// Those that an indexer has stay, so that their readings aren't taken for ones that nobody asked for.
		if err := t.DeleteUnofferedLookups(ctx, row.Serial); err != nil {
			return err
		}
		return storeChecks(ctx, t, row)
	})
}

// finishChecks stores checks that have moved on, and ends those that have nothing left to look up.
func finishChecks(ctx context.Context, t *sqldb.Tx, moved []*queries.BalanceCheck, now time.Time) error {
	for _, row := range moved {
		if !row.IsAllRead {
			continue
		}
		left, err := t.LastLookup(ctx, row.Serial, sqldb.Key(row.ChainGID))
		if err != nil {
			return err
		}
		if len(left) > 0 {
			continue
		}
		row.FinishedAt = now.UnixNano()
		row.AddressesTotal = row.AddressesRead
		row.Status = catalog.RescanDone
		if row.Failed > 0 {
			row.Status = catalog.RescanFailed
		}
	}
	return storeChecks(ctx, t, moved...)
}

func storeChecks(ctx context.Context, t *sqldb.Tx, rows ...*queries.BalanceCheck) error {
	if len(rows) == 0 {
		return nil
	}
	if err := t.DeleteChecks(ctx, sqldb.Pluck(rows, func(row *queries.BalanceCheck) int64 { return row.Serial })); err != nil {
		return err
	}
	return sqldb.Insert(ctx, t.AddChecks, sqldb.Pluck(rows, func(row *queries.BalanceCheck) queries.AddChecksParams {
		return queries.AddChecksParams(*row)
	}))
}
