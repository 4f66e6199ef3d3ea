package payments

import (
	"context"
	"maps"
	"slices"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// A watch says that a write of facts must look closer. Each level is read only for what passed the one before, with one
// query for all of the write's transactions. So a project with no invoice or payout adds two keys to one query, and a
// record is parsed only if it may matter.

// These watches have no serial.
func hasInvoicesKey(projectID string) int64 { return sqldb.Key("invoices", projectID) }
func hasPayoutsKey(projectID string) int64  { return sqldb.Key("payouts", projectID) }
func invoiceAddressKey(projectID, address string) int64 {
	return sqldb.Key("address", projectID, address)
}

// matchKey leads to the newest invoice that asks for an asset on an address with a memo, or with none.
func matchKey(projectID, address, assetGID string, memo *string) int64 {
	return sqldb.Key("match", projectID, address, assetGID, ledger.MemoForm(memo))
}

// txidWatchKey leads to the payouts that are a transaction or were dropped for it.
func txidWatchKey(id txdata.ID) int64 {
	return sqldb.Key("txid", id.ProjectID, id.ChainGID, ledger.BareTxid(id.Txid))
}

// claimKey leads to the payouts that claim one of record.Claims.Names.
func claimKey(projectID, chainGID, name string) int64 {
	return sqldb.Key("claim", projectID, chainGID, name)
}

// watched holds the serials under each key that is watched.
type watched map[int64][]int64

func loadWatches(ctx context.Context, t *sqldb.Tx, keys []int64) (watched, error) {
	if len(keys) == 0 {
		return watched{}, nil
	}
	rows, err := t.Watches(ctx, distinct(keys))
	found := make(watched, len(rows))
	for _, row := range rows {
		found[row.WatchKey] = append(found[row.WatchKey], row.Serial)
	}
	return found, err
}

func (w watched) has(watchKey int64) bool { return len(w[watchKey]) > 0 }

func (w watched) serials() []int64 { return slices.Concat(slices.Collect(maps.Values(w))...) }

func addWatches(ctx context.Context, t *sqldb.Tx, rows []queries.Watch) error {
	if len(rows) == 0 {
		return nil
	}
	keys := sqldb.Pluck(rows, func(row queries.Watch) int64 { return row.WatchKey })
	return t.AddWatches(ctx, keys, sqldb.Pluck(rows, func(row queries.Watch) int64 { return row.Serial }))
}

func distinct(numbers []int64) []int64 { return slices.Compact(slices.Sorted(slices.Values(numbers))) }
