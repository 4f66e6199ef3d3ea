package indexer

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// requestEntries is about how many entries and events go to Chainbell at once.
	requestEntries = 2000
	// linkBatch is how many bare heads go at once.
	linkBatch = 100
)

// bareHead links a block to its parent, and says nothing of its transactions.
func (ix *Indexer) bareHead(block source.Header, finalized *source.Header) ingest.Head {
	return ingest.Head{
		ChainGID: ix.chain.GID, BlockHeight: block.Height, BlockHash: block.Hash, ParentHash: block.Parent,
		FinalizedHeight: ix.finalHeight(block, finalized), BlockTime: block.Time, Read: ingest.ReadNone,
	}
}

// publishBlock sends a block's transactions and then its head, which it returns.
func (ix *Indexer) publishBlock(ctx context.Context, block source.Block, finalized *source.Header) (ingest.Head, error) {
	head := ix.bareHead(block.Header, finalized)
	head.Read = ingest.ReadAll
	if block.Untraced {
		head.Read = ingest.ReadNoTraces
	}
	ctx, endTrace := ix.traceBlock(ctx, block)
	err := ix.publish(ctx, block.Transactions, ix.api.Publish)
	if err == nil {
		err = ix.api.Publish(ctx, head)
	}
	endTrace(err)
	if err != nil {
		return head, chainbellError{fmt.Errorf("publish block %d: %w", block.Number, err)}
	}

	if ix.pending != nil {
		ix.pending.mined(block.Transactions)
	}
	ix.numbers.put(block.Header)
	ix.noteTraces(ctx, block)
	if block.Unclassified > 0 {
		ix.warnUnclassified.Do(func() {
			ix.log.WarnContext(ctx, "a block shows movements of value that could not be read, and gave no entry",
				"chain_gid", ix.chain.GID, "block_height", block.Height, "count", block.Unclassified)
		})
	}
	ix.metrics.blocks.Add(ctx, 1, ix.onChain())
	ix.metrics.transactions.Add(ctx, int64(len(block.Transactions)), ix.onChain(fromBlock))
	ix.metrics.unclassified.Add(ctx, int64(block.Unclassified), ix.onChain())
	ix.log.DebugContext(ctx, "published a block", "chain_gid", ix.chain.GID, "block_height", block.Height,
		"transactions", len(block.Transactions), "unclassified", block.Unclassified)
	return head, nil
}

func (ix *Indexer) noteTraces(ctx context.Context, block source.Block) {
	if !ix.cfg.traits().HasTraces {
		return
	}
	if !block.Untraced {
		ix.metrics.traces.Record(ctx, 1, ix.onChain())
		return
	}
	ix.metrics.traces.Record(ctx, 0, ix.onChain())
	ix.warnUntraced.Do(func() {
		ix.log.WarnContext(ctx, "--traces is off: coins that a contract sends, such as a multisig's payout, will be missed",
			"chain_gid", ix.chain.GID)
	})
}

// link publishes bare heads for the numbers from one to another, so that depth counts across blocks that are unread.
// It returns how many the node had.
func (ix *Indexer) link(ctx context.Context, r *reader, from, to uint64, finalized *source.Header) (int, error) {
	var numbers []uint64
	for number := from; number <= to; number++ {
		numbers = append(numbers, number)
	}
	headers, err := source.Each(ctx, besideInFlight, numbers, func(ctx context.Context, number uint64) (*source.Header, error) {
		header, err := r.Header(ctx, number)
		if lacksBlock(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return &header, ix.approve(ctx, r.node, header)
	})
	if err != nil {
		return 0, err
	}
	var heads []ingest.Record
	for _, header := range headers {
		if header != nil {
			heads = append(heads, ix.bareHead(*header, finalized))
		}
	}
	if err := ix.api.Publish(ctx, heads...); err != nil {
		return 0, chainbellError{err}
	}
	return len(heads), nil
}

// publish sends transactions, any that is too large for one record in parts. A request is about a megabyte, since both
// sides hold several copies of one. Two go at once, so that one is encoded while Chainbell checks the other.
func (ix *Indexer) publish(ctx context.Context, txs []source.Transaction, send func(context.Context, ...ingest.Record) error) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(2)
	request := func(records []ingest.Record) { requests.Go(func() error { return send(ctx, records...) }) }
	var records []ingest.Record
	entries := 0
	for i := range txs {
		parts := fit(txs[i].Transaction)
		first := &parts[0].Item
		if first.Details.Abridged != nil {
			ix.metrics.abridged.Add(ctx, 1, ix.onChain())
			ix.metrics.omitted.Add(ctx, int64(first.Details.OmittedEntries))
			ix.log.WarnContext(ctx, "a transaction is over 768 KiB: publishing it in parts", "chain_gid", first.ChainGID, "txid", first.TxID,
				"entries", len(txs[i].Item.Activity), "parts", len(parts), "omitted_entries", first.Details.OmittedEntries)
		}
		for _, part := range parts {
			records = append(records, part)
			entries = entries + 1 + len(part.Item.Activity) + len(part.Item.Details.Events)
			if entries >= requestEntries {
				request(records)
				records, entries = nil, 0
			}
		}
	}
	request(records)
	return requests.Wait()
}
