package balances

import (
	"context"
	"math/big"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// movementChanges gathers the rows of balance_movements that go and come.
type movementChanges struct {
	deleted []queries.BalanceMovement
	added   []queries.AddMovementsParams
}

// revise puts a transaction's net changes in the place of its earlier movements.
func (c *movementChanges) revise(k *book, f *folding, earlier []queries.BalanceMovement) error {
	inSameBlock := map[*balance]queries.BalanceMovement{}
	for _, m := range earlier {
		b := k.balances[m.BalanceSerial]
		if b == nil || !f.replaces(m, b.address) {
			continue
		}
		if f.isInBlock() && m.Height == f.height() {
			inSameBlock[b] = m
		} else if err := c.takeBack(k, m); err != nil {
			return err
		}
	}
	for _, net := range f.nets {
		b := k.balanceOf[net.balanceID]
		height := f.height()
		m, wasFolded := inSameBlock[b]
		delete(inSameBlock, b)
		before, err := parseAmount(m.Delta)
		if err != nil {
			return err
		}
		more := new(big.Int).Sub(net.delta, before)
		if more.Sign() == 0 {
			continue
		}
		if wasFolded {
			c.deleted = append(c.deleted, m)
		}
		c.added = append(c.added, queries.AddMovementsParams{
			BalanceSerial: b.serial, Height: height, TransactionKey: f.key, Source: f.Serial, Delta: net.delta.String(),
		})
		if b.Move(height, more) {
			k.addToTotal(b, height, more)
		}
	}
	for _, m := range inSameBlock {
		if err := c.takeBack(k, m); err != nil {
			return err
		}
	}
	return nil
}

func (c *movementChanges) takeBack(k *book, m queries.BalanceMovement) error {
	delta, err := parseAmount(m.Delta)
	if err != nil {
		return err
	}
	c.deleted = append(c.deleted, m)
	b := k.balances[m.BalanceSerial]
	if b.TakeBack(m.Height, delta) {
		k.addToTotal(b, m.Height, delta.Neg(delta))
	}
	return nil
}

func (c *movementChanges) store(ctx context.Context, t *sqldb.Tx) error {
	if len(c.deleted) > 0 {
		serials := sqldb.Pluck(c.deleted, func(m queries.BalanceMovement) int64 { return m.BalanceSerial })
		heights := sqldb.Pluck(c.deleted, func(m queries.BalanceMovement) int64 { return m.Height })
		keys := sqldb.Pluck(c.deleted, func(m queries.BalanceMovement) int64 { return m.TransactionKey })
		if err := t.DeleteMovements(ctx, serials, heights, keys); err != nil {
			return err
		}
	}
	return sqldb.Insert(ctx, t.AddMovements, c.added)
}
