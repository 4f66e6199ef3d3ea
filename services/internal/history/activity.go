package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// activityChanges gathers changes to the index of transactions by address and asset.
type activityChanges struct{ deleted, added []queries.AddActivityParams }

// move takes a transaction from under some keys and puts it under others. Both lists are sorted.
func (c *activityChanges) move(serial, fromTime int64, from []int64, toTime int64, to []int64) {
	only := func(rows []queries.AddActivityParams, at int64, keys, others []int64) []queries.AddActivityParams {
		for _, k := range keys {
			_, isInBoth := slices.BinarySearch(others, k)
			if !isInBoth || fromTime != toTime {
				rows = append(rows, queries.AddActivityParams{ActivityKey: k, CreatedAt: at, TransactionSerial: serial})
			}
		}
		return rows
	}
	c.deleted = only(c.deleted, fromTime, from, to)
	c.added = only(c.added, toTime, to, from)
}

func (c *activityChanges) store(ctx context.Context, t *sqldb.Tx) error {
	if len(c.deleted) > 0 {
		keys := sqldb.Pluck(c.deleted, func(r queries.AddActivityParams) int64 { return r.ActivityKey })
		times := sqldb.Pluck(c.deleted, func(r queries.AddActivityParams) int64 { return r.CreatedAt })
		serials := sqldb.Pluck(c.deleted, func(r queries.AddActivityParams) int64 { return r.TransactionSerial })
		if err := t.DeleteActivity(ctx, keys, times, serials); err != nil {
			return err
		}
	}
	// In the order of the index, each row finds the last one's pages at hand.
	slices.SortFunc(c.added, func(a, b queries.AddActivityParams) int {
		return cmp.Or(cmp.Compare(a.ActivityKey, b.ActivityKey), cmp.Compare(a.CreatedAt, b.CreatedAt))
	})
	return sqldb.Insert(ctx, t.AddActivity, c.added)
}
