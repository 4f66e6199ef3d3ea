package balances

import (
	"context"
	"math"
	"math/big"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// acceptSize is how many balances are accepted in one SQL transaction.
const acceptSize = 4000

// Acceptance is a node's figure that a project took as a balance's new start.
type Acceptance struct {
	Height int64
	Amount *big.Int
	Note   string
	At     time.Time
}

// Accept takes the node's figure as the new start of each balance that passes a filter and differs, and returns
// how many those were.
func (s *Store) Accept(ctx context.Context, f Filter, note string, now time.Time) (accepted int, err error) {
	f.Status = ledger.BalanceDiffers
	from := sqldb.Position{CreatedAt: math.MaxInt64, Serial: math.MaxInt64}
	err = s.db.InSteps(ctx, []sqldb.Lock{sqldb.BalancesLock}, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		k := newBook()
		found, err := findBalances(ctx, t, k, f, from, acceptSize)
		if err != nil || len(found) == 0 {
			return false, err
		}
		p := queries.SetAcceptancesParams{Note: sqldb.Text(note), AcceptedAt: now.UnixNano()}
		for _, b := range found {
			k.addToTotal(b, b.Checked.Height, b.Accept())
			p.BalanceSerial = append(p.BalanceSerial, b.serial)
			p.Height = append(p.Height, b.Checked.Height)
			p.Amount = append(p.Amount, b.Checked.Amount.String())
		}
		if err := t.SetAcceptances(ctx, p); err != nil {
			return false, err
		}
		from = found[len(found)-1].position()
		accepted += len(found)
		return len(found) == acceptSize, k.store(ctx, t)
	})
	return accepted, err
}

// acceptancesAt returns, by their balances' serials, the last figures that were accepted up to a height.
func acceptancesAt(ctx context.Context, t *sqldb.Tx, balances []*balance, height int64) (map[int64]*Acceptance, error) {
	var serials []int64
	for _, b := range balances {
		if b.AcceptedHeight != ledger.NoHeight {
			serials = append(serials, b.serial)
		}
	}
	if len(serials) == 0 {
		return nil, nil
	}
	rows, err := t.Acceptances(ctx, serials, height)
	if err != nil {
		return nil, err
	}
	last := map[int64]*Acceptance{}
	for _, row := range rows {
		amount, err := parseAmount(row.Amount)
		if err != nil {
			return nil, err
		}
		last[row.BalanceSerial] = &Acceptance{row.Height, amount, row.Note, sqldb.Instant(row.AcceptedAt)}
	}
	return last, nil
}
