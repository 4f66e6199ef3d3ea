// Package balances keeps each project's balances, which it folds from the history's feed, and compares them with what
// nodes say. None of it is on the recorder's write path.
package balances

import (
	"cmp"
	"context"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// Store is the balances.
type Store struct{ db *sqldb.DB }

// New returns the store that is in a database.
func New(db *sqldb.DB) *Store { return &Store{db} }

// Filter selects a project's balances. Its texts are in their one form, and an empty one selects all.
type Filter struct {
	ProjectID, ChainGID, AssetGID string
	// Addresses are the spellings of one address.
	Addresses []string
	Status    ledger.BalanceStatus
}

// Heights has, by chain id, the block after which amounts are wanted. A chain that it lacks has none, and so no amounts.
type Heights map[string]int64

func (h Heights) of(chainGID string) int64 {
	height, has := h[chainGID]
	if !has {
		return ledger.NoHeight
	}
	return height
}

// Balance is a balance after a block.
type Balance struct {
	ChainGID, Address string
	Asset             ledger.Asset
	Height            int64
	Amount            *big.Int
	// State is how it stands now, whatever the height.
	State ledger.Balance
	// Accepted is the figure that Amount starts from, or nil for zero.
	Accepted *Acceptance
}

// List lists a project's balances by asset, listed assets first, and within one newest first. The cursor returned is
// empty after the last page.
func (s *Store) List(
	ctx context.Context,
	f Filter,
	heights Heights,
	page sqldb.Page,
) (list []Balance, cursor string, err error) {
	from, err := page.Start(time.Time{})
	if err != nil {
		return nil, "", err
	}
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		found, err := findBalances(ctx, t, newBook(), f, from, page.Size()+1)
		if err != nil {
			return err
		}
		found, cursor = sqldb.Cut(found, page.Size(), (*balance).position)
		list, err = describeBalances(ctx, t, found, heights)
		return err
	})
	return list, cursor, err
}

// position has the rank of its total in the place of a time.
func (b *balance) position() sqldb.Position {
	return sqldb.Position{CreatedAt: rankOf(b.total.BalanceTotal), Serial: b.serial}
}

// findBalances returns up to so many balances below a position.
func findBalances(ctx context.Context, t *sqldb.Tx, k *book, f Filter, from sqldb.Position, most int) ([]*balance, error) {
	totals, err := totalsOf(ctx, t, f)
	if err != nil {
		return nil, err
	}
	k.keepTotals(totals)
	var rows []queries.Balance
	if len(f.Addresses) > 0 {
		rows, err = balancesOfAddress(ctx, t, f, totals)
	} else {
		rows, err = balancesOfTotals(ctx, t, f, totals, from, most)
	}
	if err != nil {
		return nil, err
	}
	found, err := k.keep(ctx, t, rows)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(b *balance) bool { return sqldb.NewestFirst(from, b.position()) >= 0 })
	slices.SortFunc(found, func(a, b *balance) int { return sqldb.NewestFirst(a.position(), b.position()) })
	return found[:min(len(found), most)], nil
}

func balancesOfAddress(
	ctx context.Context,
	t *sqldb.Tx,
	f Filter,
	totals []queries.BalanceTotal,
) ([]queries.Balance, error) {
	spellings := sqldb.Pluck(f.Addresses, sqldb.Text)
	keys := sqldb.Pluck(spellings, func(address string) int64 { return sqldb.Key(sqldb.Text(f.ProjectID), address) })
	rows, err := t.BalancesOfAddresses(ctx, keys, sqldb.Pluck(totals, func(row queries.BalanceTotal) int64 { return row.Serial }))
	return slices.DeleteFunc(rows, func(row queries.Balance) bool {
		return !slices.Contains(spellings, row.Address) || cmp.Or(string(f.Status), row.Status) != row.Status
	}), err
}

// balancesOfTotals reads each status apart, since the index has that before the serial.
func balancesOfTotals(
	ctx context.Context,
	t *sqldb.Tx,
	f Filter,
	totals []queries.BalanceTotal,
	from sqldb.Position,
	most int,
) (rows []queries.Balance, err error) {
	for _, of := range totals {
		rank := rankOf(of)
		wanted := most - len(rows)
		if wanted <= 0 {
			break
		}
		if rank > from.CreatedAt {
			continue
		}
		p := queries.BalancesOfStatusParams{TotalSerial: of.Serial, Before: math.MaxInt64, Most: int64(wanted)}
		if rank == from.CreatedAt {
			p.Before = from.Serial
		}
		for _, status := range ledger.BalanceStatuses {
			if cmp.Or(f.Status, status) != status || *countOf(&of, status) == 0 {
				continue
			}
			p.Status = string(status)
			more, err := t.BalancesOfStatus(ctx, p)
			if err != nil {
				return nil, err
			}
			rows = append(rows, more...)
		}
	}
	return rows, nil
}

func describeBalances(ctx context.Context, t *sqldb.Tx, found []*balance, heights Heights) ([]Balance, error) {
	ofChain := map[string][]*balance{}
	for _, b := range found {
		ofChain[b.total.ChainGID] = append(ofChain[b.total.ChainGID], b)
	}
	described := map[*balance]Balance{}
	for chainGID, balances := range ofChain {
		height := heights.of(chainGID)
		past, err := balancesAt(ctx, t, balances, height)
		if err != nil {
			return nil, err
		}
		accepted, err := acceptancesAt(ctx, t, balances, height)
		if err != nil {
			return nil, err
		}
		for _, b := range balances {
			described[b] = Balance{
				ChainGID: chainGID, Address: b.address, Asset: assetOf(b.total.BalanceTotal), Height: height,
				Amount: past[b.serial].amount, State: b.Balance, Accepted: accepted[b.serial],
			}
		}
	}
	return sqldb.Pluck(found, func(b *balance) Balance { return described[b] }), nil
}

func (s *Store) changeBalances(ctx context.Context, change func(context.Context, *sqldb.Tx) error) error {
	return s.db.Update(ctx, []sqldb.Lock{sqldb.BalancesLock}, change)
}
