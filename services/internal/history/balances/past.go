package balances

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// pastBalance is a balance after a block.
type pastBalance struct {
	amount *big.Int
	// movedNext is the lowest block above with a movement. It is set only from the accepted block up.
	movedNext int64
}

// balancesAt returns balances after a block, by their serials. It takes the later movements off, so a recent block costs
// next to nothing. Below the accepted block it adds up from the figure before that instead.
func balancesAt(ctx context.Context, t *sqldb.Tx, balances []*balance, height int64) (map[int64]*pastBalance, error) {
	past := make(map[int64]*pastBalance, len(balances))
	var movedSince []int64
	var acceptedSince []*balance
	for _, b := range balances {
		past[b.serial] = &pastBalance{new(big.Int), ledger.NoHeight}
		switch {
		case height == ledger.NoHeight:
		case height < b.AcceptedHeight:
			acceptedSince = append(acceptedSince, b)
		default:
			past[b.serial].amount.Set(b.Amount)
			if b.LastHeight > height {
				movedSince = append(movedSince, b.serial)
			}
		}
	}
	err := eachMovement(ctx, t, movedSince, height, math.MaxInt64, func(serial, at int64, delta *big.Int) {
		p := past[serial]
		p.amount.Sub(p.amount, delta)
		if p.movedNext == ledger.NoHeight || at < p.movedNext {
			p.movedNext = at
		}
	})
	if err != nil {
		return nil, err
	}

	accepted, err := acceptancesAt(ctx, t, acceptedSince, height)
	if err != nil {
		return nil, err
	}
	byStart := map[int64][]int64{}
	for _, b := range acceptedSince {
		start := cmp.Or(accepted[b.serial], &Acceptance{Height: ledger.NoHeight, Amount: new(big.Int)})
		past[b.serial].amount.Set(start.Amount)
		byStart[start.Height] = append(byStart[start.Height], b.serial)
	}
	for _, start := range slices.Sorted(maps.Keys(byStart)) {
		err := eachMovement(ctx, t, byStart[start], start, height, func(serial, _ int64, delta *big.Int) {
			past[serial].amount.Add(past[serial].amount, delta)
		})
		if err != nil {
			return nil, err
		}
	}
	return past, nil
}

// eachMovement visits balances' movements above one height and up to another. A generated query would hold all of a hot
// wallet's in memory.
func eachMovement(
	ctx context.Context,
	t *sqldb.Tx,
	serials []int64,
	above, upTo int64,
	visit func(serial, height int64, delta *big.Int),
) error {
	if len(serials) == 0 {
		return nil
	}
	const query = `SELECT balance_serial, height, delta FROM balance_movements
		WHERE balance_serial = ANY($1::bigint[]) AND height > $2::bigint AND height <= $3::bigint`
	rows, err := t.Session.Query(ctx, query, serials, above, upTo)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var m queries.BalanceMovement
		if err := rows.Scan(&m.BalanceSerial, &m.Height, &m.Delta); err != nil {
			return err
		}
		delta, err := parseAmount(m.Delta)
		if err != nil {
			return err
		}
		visit(m.BalanceSerial, m.Height, delta)
	}
	return rows.Err()
}
