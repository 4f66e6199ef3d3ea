package indexer

import (
	"context"
	"slices"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// mempool reports pending transactions and their drops, as a best effort that never holds up blocks.
type mempool struct {
	*Indexer
	watched map[*node]source.Mempool

	// changes and drops have been read, and not yet published.
	changes *source.Changes
	drops   []ingest.Record
	// readAfter is the count of published blocks from before changes were read.
	readAfter uint64
	// gone have left the mempool. Those in no block up to goneBy, once that is known, were evicted.
	gone   []string
	goneBy *uint64
	// later left it after goneBy was set.
	later []string
	// seenSkips is the follower's count of gaps at the last pass.
	seenSkips uint64
}

func (ix *Indexer) watchMempool(ctx context.Context) {
	m := &mempool{Indexer: ix, watched: map[*node]source.Mempool{}}
	for failures := 0; ; {
		wait := ix.poll
		more, err := m.pass(ctx, ix.nodes.inOrder()[0])
		if err != nil && ctx.Err() == nil {
			failures++
			wait = ix.waitAfter(err, failures)
			ix.log.WarnContext(ctx, "reporting the mempool failed; trying again", "error", err, "wait", wait)
		} else {
			failures = 0
			if more {
				wait = 0
			}
		}
		if !rpc.Sleep(ctx, wait) {
			return
		}
	}
}

func (m *mempool) pass(ctx context.Context, n *node) (more bool, err error) {
	if m.changes == nil {
		if err := m.checkChainOnce(ctx, n.beside); err != nil {
			return false, err
		}
		if m.watched[n] == nil {
			m.watched[n] = n.beside.Source.(source.Watcher).Watch() //nolint:forcetypeassert // Config.validate saw to it.
		}
		m.readAfter = m.pending.blocks.Load()
		changes, err := m.watched[n].Poll(rpc.WithHangAfter(ctx, time.Minute))
		if err != nil {
			return false, err
		}
		m.changes = &changes
	}

	changes := m.changes
	txs := slices.DeleteFunc(slices.Clone(changes.Pending), func(tx source.Transaction) bool { return len(tx.Item.Activity) == 0 })
	// Unlike a block, what Chainbell finds invalid is given up, or it would stop all later reports.
	err = m.publish(ctx, txs, m.api.Publish)
	if err != nil && explainRefusal(err) == nil {
		return false, err
	}
	m.changes = nil
	m.later = append(m.later, changes.Gone...)
	if err != nil {
		return false, err
	}
	m.pending.seen(changes.Pending, m.readAfter)
	m.metrics.transactions.Add(ctx, int64(len(txs)), m.onChain(fromMempool))
	// A replacement may be among the transactions that are still unread.
	if !changes.More {
		if err := m.findEvicted(ctx, n, changes.Pending); err != nil {
			return false, err
		}
	}
	return changes.More, m.publishDrops(ctx)
}

func (m *mempool) findEvicted(ctx context.Context, n *node, returned []source.Transaction) error {
	if len(m.gone) > 0 {
		back := map[string]bool{}
		for _, tx := range returned {
			back[tx.Item.TxID] = true
		}
		m.gone = slices.DeleteFunc(m.gone, func(txid string) bool { return back[txid] })
	}
	reached := m.reached.Load()
	skips := m.skips.Load()
	if skips != m.seenSkips { // they may have been mined in the gap
		m.gone, m.later, m.goneBy, m.seenSkips = nil, nil, nil, skips
	}
	if m.goneBy != nil && reached > *m.goneBy {
		m.pending.evict(m.gone)
		m.gone, m.goneBy = nil, nil
	}
	if m.goneBy == nil && len(m.later) > 0 {
		latest, err := m.latest(ctx, n.beside)
		if err != nil {
			return err
		}
		m.gone, m.goneBy, m.later = m.later, &latest.Number, nil
	}
	return nil
}

func (m *mempool) publishDrops(ctx context.Context) error {
	for _, drop := range m.pending.takeDrops() {
		drop.ChainGID = m.chain.GID
		m.drops = append(m.drops, drop)
	}
	err := m.api.Publish(ctx, m.drops...)
	if err == nil {
		m.metrics.drops.Add(ctx, int64(len(m.drops)), m.onChain())
	}
	if err == nil || explainRefusal(err) != nil {
		m.drops = nil
	}
	return err
}
