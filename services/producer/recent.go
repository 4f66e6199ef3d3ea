package producer

import (
	"context"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/record"
)

// These bound recentBlocks on a chain whose heads don't come.
const (
	maxRecentBytes  = 64 << 20
	maxRecentBlocks = 1024
)

// recentBlocks holds the transactions of the blocks whose heads have not come yet. A block's order is not the order in
// which a wallet handed out its addresses, so when an extended key's window moves they are matched again.
type recentBlocks struct {
	blocks []*recentBlock
	bytes  int
	// isStale is set when a window has moved since they were matched.
	isStale bool
	// hasXpubs is the catalog's answer for the chain's family, as of the ingest message askedFor.
	hasXpubs bool
	askedFor uint64
}

type recentBlock struct {
	hash  string
	bytes int
	txs   []recentTransaction
}

type recentTransaction struct {
	in input
	tx *record.Transaction
	// record and parts are its report's, and entries counts what projects tracked of it.
	record  []byte
	parts   uint32
	entries int
}

// remember keeps a transaction until its block's head comes, if any project has an extended key for the chain.
func (a *chainApplier) remember(in input, tx *record.Transaction, report *pb.Report, entries int) {
	r := &a.recent
	if r.askedFor != in.sequence {
		r.hasXpubs = a.Catalog.HasXpubs(a.chain.Family)
		r.askedFor = in.sequence
	}
	if !r.hasXpubs || tx.Block.Hash == "" || report.GetIsRescan() {
		return
	}
	at := len(r.blocks) - 1
	for at >= 0 && r.blocks[at].hash != tx.Block.Hash {
		at--
	}
	if at < 0 {
		at = len(r.blocks)
		r.blocks = append(r.blocks, &recentBlock{hash: tx.Block.Hash})
	}
	block := r.blocks[at]
	block.txs = append(block.txs, recentTransaction{in, tx, report.GetRecord(), report.GetParts(), entries})
	block.bytes += len(tx.Raw)
	r.bytes += len(tx.Raw)
	for r.bytes > maxRecentBytes || len(r.blocks) > maxRecentBlocks {
		r.forget(r.blocks[0].hash)
	}
}

func (r *recentBlocks) forget(hash string) {
	at := slices.IndexFunc(r.blocks, func(b *recentBlock) bool { return b.hash == hash })
	if at >= 0 {
		r.bytes -= r.blocks[at].bytes
		r.blocks = slices.Delete(r.blocks, at, at+1)
	}
}

// matchAgain applies once more the recent transactions that pay an address which a window has reached since. That may
// move the window again.
func (a *chainApplier) matchAgain(ctx context.Context) error {
	for a.recent.isStale {
		a.recent.isStale = false
		for _, block := range a.recent.blocks {
			for i := range block.txs {
				if err := a.matchOneAgain(ctx, &block.txs[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (a *chainApplier) matchOneAgain(ctx context.Context, r *recentTransaction) error {
	if countEntries(a.track(r.tx, nil)) <= r.entries {
		return nil
	}
	// If it has not been notified yet, it goes out once, with all its entries.
	a.step.firings = slices.DeleteFunc(a.step.firings, func(f firing) bool { return f.tx == r.tx })
	report := &pb.Report{Txid: r.tx.Txid, Record: r.record, ReportedAt: r.in.at, Parts: r.parts}
	entries, err := a.applyWhole(ctx, r.in, r.tx, report)
	r.entries = entries
	return err
}
