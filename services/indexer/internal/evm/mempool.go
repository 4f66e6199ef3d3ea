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

	// The queue is listed every queuePolls poll intervals, and every noQueuePolls on a node that refuses to.
	queuePolls, noQueuePolls = 3, 600
	// queueRest is how many times longer than a listing took the next one waits, since a busy node's is megabytes.
	queueRest = 50
)

type mempool struct {
	*node
	filter  string // the node's filter of pending transactions, if it has one for us
	backlog source.Backlog
	seen    source.Recent[Hash, struct{}]
	// queuePause holds off the next listing of the queue.
	queuePause rpc.Pause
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
	for _, hash := range append(m.queued(ctx), hashes...) {
		if _, seen := m.seen.Get(hash); !seen {
			m.seen.Put(hash, struct{}{})
			m.backlog = append(m.backlog, string(hash))
		}
	}
	excess := len(m.backlog) - maxPendingBacklog
	if excess > 0 {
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

// queued lists the transactions that wait behind a gap in their sender's nonces, which no filter announces. Few hosted
// nodes have these methods, so a failure only puts off the next try.
func (m *mempool) queued(ctx context.Context) (hashes []Hash) {
	if m.queuePause.Remaining() > 0 {
		return nil
	}
	m.queuePause.Extend(queuePolls * m.opts.PollInterval)
	status, err := rpc.Call[struct {
		Queued label `json:"queued"`
	}](ctx, m.client, "txpool_status")
	if err == nil && (status.Queued == "0x0" || status.Queued == "0") {
		return nil
	}
	started := time.Now()
	content, err := rpc.Call[struct {
		BySenderAndNonce map[string]map[string]struct {
			Hash Hash `json:"hash"`
		} `json:"queued"`
	}](ctx, m.client, "txpool_content")
	m.queuePause.Extend(queueRest * time.Since(started))
	if errors.Is(err, rpc.ErrRefused) {
		m.queuePause.Extend(noQueuePolls * m.opts.PollInterval)
	}
	if err != nil {
		m.opts.Log.DebugContext(ctx, "the node doesn't list transactions behind a nonce gap", "error", err)
	}
	for _, byNonce := range content.BySenderAndNonce {
		for _, tx := range byNonce {
			hashes = append(hashes, tx.Hash)
		}
	}
	return hashes
}

func (m *mempool) read(ctx context.Context, hash string) (*source.Transaction, error) {
	tx, err := rpc.Call[Transaction](ctx, m.client, "eth_getTransactionByHash", hash)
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
