package bitcoin

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	pendingBatch      = 1000
	concurrentPending = 4
)

type mempool struct {
	*node
	// polls counts the listings, and known holds the last one that each txid was in.
	polls   int
	known   map[string]int
	backlog source.Backlog
	gone    []string
}

func (s *node) Watch() source.Mempool { return &mempool{node: s, known: map[string]int{}} }

func (m *mempool) Poll(ctx context.Context) (source.Changes, error) {
	txids, err := rpc.Call[[]string](ctx, m.client, "getrawmempool")
	if err != nil {
		return source.Changes{}, err
	}
	m.polls++
	for _, txid := range txids {
		if m.known[txid] == 0 {
			m.backlog = append(m.backlog, txid)
		}
		m.known[txid] = m.polls
	}
	for txid, seen := range m.known {
		if seen != m.polls {
			m.gone = append(m.gone, txid)
			delete(m.known, txid)
		}
	}
	m.backlog = slices.DeleteFunc(m.backlog, func(txid string) bool { return m.known[txid] == 0 })

	var unread sync.Map
	changes, err := m.backlog.ReadNewest(
		ctx,
		pendingBatch,
		concurrentPending,
		func(ctx context.Context, txid string) (*source.Transaction, error) {
			tx, err := m.read(ctx, txid)
			// It or its parent has been mined or replaced meanwhile. If it is still listed, it is read again.
			if rpc.Code(err) == notFound || errors.Is(err, rpc.ErrNotYet) {
				unread.Store(txid, nil)
				return nil, nil
			}
			return tx, err
		},
	)
	if err != nil {
		return changes, err
	}
	for txid := range unread.Range {
		delete(m.known, txid.(string)) //nolint:forcetypeassert // Stored above.
	}
	changes.Gone, m.gone = m.gone, nil
	return changes, nil
}

func (m *mempool) read(ctx context.Context, txid string) (*source.Transaction, error) {
	tx, err := m.transaction(ctx, txid)
	if err != nil || tx.BlockHash != "" {
		return nil, err
	}
	for i := range tx.Inputs {
		in := &tx.Inputs[i]
		if !in.spendsOutput() || in.Prevout != nil {
			continue
		}
		// This finds a mined output without -txindex, as long as it is told to overlook the mempool that spends it.
		out, err := rpc.Call[Output](ctx, m.client, "gettxout", in.TxID, in.Vout, false)
		if err == nil {
			in.Prevout = &out
		}
	}
	if err := m.findSpent(ctx, []Transaction{tx}); err != nil {
		return nil, err
	}
	return new(m.chain.Load().decode(&tx, nil, uint64(time.Now().Unix()), true)), nil
}
