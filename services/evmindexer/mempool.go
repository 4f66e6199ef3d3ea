package evmindexer

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
	"github.com/chainbell/chainbell/services/evmindexer/internal/node"
)

const (
	rememberedPending = 50_000
	maxPendingBacklog = 20_000
	pendingBatch      = 100
	// concurrentPending leaves most of the node's connections to blocks.
	concurrentPending = 4
)

// mempool reports pending transactions, as a best effort that never holds up blocks.
type mempool struct {
	*Indexer
	chain evm.Chain

	filter  string     // the node's filter of pending transactions, if it has one for us
	backlog []evm.Hash // announced, and not yet reported
	seen    recent[evm.Hash, struct{}]
}

func newMempool(ix *Indexer, chain evm.Chain) *mempool {
	return &mempool{Indexer: ix, chain: chain, seen: recent[evm.Hash, struct{}]{limit: rememberedPending}}
}

func (m *mempool) watch(ctx context.Context) {
	for failures := 0; ; {
		wait := m.cfg.PollInterval
		if err := m.pass(ctx); err != nil && ctx.Err() == nil {
			failures++
			wait = m.waitAfter(err, failures)
			m.log.WarnContext(ctx, "reporting the mempool failed; trying again", "error", err, "wait", wait)
		} else {
			failures = 0
		}
		if !sleep(ctx, wait) {
			return
		}
	}
}

func (m *mempool) pass(ctx context.Context) error {
	hashes, err := m.announced(ctx)
	if err != nil {
		return err
	}
	for _, hash := range hashes {
		if _, seen := m.seen.get(hash); !seen {
			m.seen.put(hash, struct{}{})
			m.backlog = append(m.backlog, hash)
		}
	}
	if excess := len(m.backlog) - maxPendingBacklog; excess > 0 {
		m.log.WarnContext(ctx, "the mempool is ahead of the indexer; skipping its oldest transactions", "skipped", excess)
		m.backlog = m.backlog[excess:]
	}
	for len(m.backlog) > 0 {
		batch := m.backlog[:min(len(m.backlog), pendingBatch)]
		err := m.report(ctx, batch)
		// Unlike a block, a batch that Chainbell finds invalid is dropped, or it would stop all later reports.
		if err == nil || explainRefusal(err) != nil {
			m.backlog = m.backlog[len(batch):]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// announced reads the filter. Without one it reads the pending block, which covers what was waiting before the
// filter was made, nodes that have no filters, and load balancers that lose them.
func (m *mempool) announced(ctx context.Context) ([]evm.Hash, error) {
	if m.filter != "" {
		hashes, err := m.node.FilterChanges(ctx, m.filter)
		if errors.Is(err, node.ErrNotYet) { // null for no changes
			return nil, nil
		}
		if !errors.Is(err, node.ErrRefused) {
			return hashes, err
		}
	}
	var filterErr error
	m.filter, filterErr = m.node.NewPendingFilter(ctx)
	hashes, err := m.node.PendingBlock(ctx)
	if filterErr != nil && err != nil {
		return nil, errors.Join(filterErr, err)
	}
	return hashes, nil
}

func (m *mempool) report(ctx context.Context, hashes []evm.Hash) error {
	txs := make([]ingest.Transaction, len(hashes))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentPending)
	for i, hash := range hashes {
		group.Go(func() (err error) {
			txs[i], err = m.read(groupCtx, hash)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	txs = slices.DeleteFunc(txs, func(tx ingest.Transaction) bool { return len(tx.Item.Activity) == 0 })
	m.chain.Describe(txs, m.tokens.lookUp(ctx, m.chain.Contracts(txs)))
	if err := m.publish(ctx, txs); err != nil {
		return err
	}
	m.metrics.countPending(ctx, m.chain, len(txs))
	return nil
}

// read returns a record with no activity if there is nothing to report.
func (m *mempool) read(ctx context.Context, hash evm.Hash) (ingest.Transaction, error) {
	tx, err := m.node.Transaction(ctx, hash)
	if errors.Is(err, node.ErrNotYet) || tx.BlockHash != "" { // dropped or mined since it was announced
		return ingest.Transaction{}, nil
	}
	if err != nil {
		return ingest.Transaction{}, err
	}
	record, mayBeNFT := m.chain.Pending(tx, time.Now())
	if mayBeNFT && len(m.tokens.lookUp(ctx, []evm.Address{tx.To})) == 0 {
		return ingest.Transaction{}, nil
	}
	return record, nil
}
