package evm

import (
	"context"
	"errors"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	rememberedPending = 50_000
	maxPendingBacklog = 20_000
	pendingBatch      = 100
	concurrentPending = 4
)

type mempool struct {
	*node
	filter  string // the node's filter of pending transactions, if it has one for us
	backlog source.Backlog
	seen    source.Recent[Hash, struct{}]
}

func (s *node) Watch() source.Mempool {
	return &mempool{node: s, seen: source.Recent[Hash, struct{}]{Limit: rememberedPending}}
}

// Poll reports nothing as gone: each node has its own mempool, and only the use of a nonce proves that a transaction is dead.
func (m *mempool) Poll(ctx context.Context) (source.Changes, error) {
	hashes, err := m.announced(ctx)
	if err != nil {
		return source.Changes{}, err
	}
	for _, hash := range hashes {
		if _, seen := m.seen.Get(hash); !seen {
			m.seen.Put(hash, struct{}{})
			m.backlog = append(m.backlog, string(hash))
		}
	}
	if excess := len(m.backlog) - maxPendingBacklog; excess > 0 {
		m.opts.Log.WarnContext(ctx, "the mempool is ahead of the indexer; skipping its oldest transactions", "skipped", excess)
		m.backlog = m.backlog[excess:]
	}
	changes, err := m.backlog.ReadNewest(ctx, pendingBatch, concurrentPending, m.read)
	chain := m.chain.Load()
	m.shared.tokens.Describe(ctx, m.call, chain.tokenPrefix(), chain.native, changes.Pending)
	return changes, err
}

// announced reads the filter. Without one it reads the pending block, which covers what was waiting before the
// filter was made, nodes that have no filters, and load balancers that lose them.
func (m *mempool) announced(ctx context.Context) ([]Hash, error) {
	if m.filter != "" {
		hashes, err := rpc.Call[[]Hash](ctx, m.client, "eth_getFilterChanges", m.filter)
		if errors.Is(err, rpc.ErrNotYet) { // null for no changes
			return nil, nil
		}
		if !errors.Is(err, rpc.ErrRefused) {
			return hashes, err
		}
	}
	var filterErr error
	m.filter, filterErr = rpc.Call[string](ctx, m.client, "eth_newPendingTransactionFilter")
	block, err := rpc.Call[struct {
		Transactions []Hash `json:"transactions"`
	}](ctx, m.client, "eth_getBlockByNumber", "pending", false)
	if filterErr != nil && err != nil {
		return nil, errors.Join(filterErr, err)
	}
	return block.Transactions, nil
}

func (m *mempool) read(ctx context.Context, hash string) (*source.Transaction, error) {
	tx, err := rpc.Call[PendingTransaction](ctx, m.client, "eth_getTransactionByHash", hash)
	if errors.Is(err, rpc.ErrNotYet) || tx.BlockHash != "" { // dropped or mined since it was announced
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	chain := m.chain.Load()
	record, mayBeNFT := chain.Pending(tx, time.Now())
	if mayBeNFT && len(m.shared.tokens.LookUp(ctx, m.call, chain.tokenPrefix(), []string{chain.tokenGID(tx.To)})) == 0 {
		record.Item.Activity, record.Item.Details.Events = nil, nil
	}
	return &record, nil
}
