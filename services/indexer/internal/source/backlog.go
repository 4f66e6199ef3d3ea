package source

import (
	"context"
	"slices"
)

// Backlog holds a mempool's txids that have not been read yet, oldest first.
type Backlog []string

// ReadNewest reads up to count transactions, in the order of their arrival. The newest go first, so that a full mempool
// at the start delays no new deposit. read returns nil for one that has left. After an error the backlog is as it was.
func (b *Backlog) ReadNewest(
	ctx context.Context,
	count, limit int,
	read func(context.Context, string) (*Transaction, error),
) (Changes, error) {
	rest := max(len(*b)-count, 0)
	txs, err := Each(ctx, limit, (*b)[rest:], read)
	if err != nil {
		return Changes{}, err
	}
	*b = (*b)[:rest]
	changes := Changes{More: rest > 0}
	for _, tx := range slices.DeleteFunc(txs, func(tx *Transaction) bool { return tx == nil }) {
		changes.Pending = append(changes.Pending, *tx)
	}
	return changes, nil
}
