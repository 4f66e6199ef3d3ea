package indexer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// Asking for work is also how Chainbell knows that the chain has an indexer.
	claimEvery = 2 * time.Second
	// turnFor ends a turn well within its lease, and lets the next project have one.
	turnFor = 10 * time.Second
	// yieldAtLag is how far the live chain may trail before rescans wait for it.
	yieldAtLag   = 32
	rescanWindow = 2
	// turnsToFail is how many turns in a row every node must lack something before the rescan fails.
	turnsToFail = 3
)

var errAboveTip = errors.New("the chain has not reached this height")

// rescanner reads old blocks for the projects that ask, beside the live chain.
type rescanner struct {
	*Indexer
	// lacking counts, for each rescan, the turns in a row that no node could serve.
	lacking source.Recent[string, int]
}

func (ix *Indexer) runRescans(ctx context.Context) {
	r := &rescanner{Indexer: ix, lacking: source.Recent[string, int]{Limit: 1000}}
	for wait := time.Duration(0); rpc.Sleep(ctx, wait); {
		wait = min(claimEvery, 2*ix.poll)
		turn, err := ix.api.ClaimRescan(ctx, ix.chain.GID)
		if err != nil {
			// An older Chainbell has no such route, and an outage is the follower's to report.
			ix.log.DebugContext(ctx, "could not ask for a rescan", "error", err)
			wait = claimEvery
			if explainRefusal(err) != nil {
				wait = time.Minute
			}
		}
		if turn == nil {
			continue
		}
		progress, err := r.take(ctx, turn)
		if err == nil {
			err = ix.api.EndRescanTurn(ctx, turn.ID, progress)
		}
		switch {
		case isOver(err) || err == nil && progress.Waiting == "":
			wait = 0
		case err != nil && ctx.Err() == nil:
			ix.log.WarnContext(ctx, "a rescan's turn failed; it will be offered again", "rescan_id", turn.ID, "error", err)
		}
	}
}

// isOver reports whether Chainbell says that a rescan is cancelled or finished.
func isOver(err error) bool {
	refusal, ok := errors.AsType[*ingest.Error](err)
	return ok && (refusal.Status == http.StatusNotFound || refusal.Status == http.StatusConflict)
}

// take tries each node until one gets somewhere. The project reads Waiting and Error, so they never quote a node.
func (r *rescanner) take(ctx context.Context, turn *ingest.RescanTurn) (progress ingest.RescanProgress, _ error) {
	unstarted := ingest.RescanProgress{FromHeight: turn.FromHeight, NextHeight: turn.FromHeight}
	if r.lag.Load() > yieldAtLag {
		unstarted.Waiting = "the indexer is catching up with the chain"
		return unstarted, nil
	}
	var lack string
	lasting := len(r.nodes.where(func(s *nodeState) bool { return s.isDown && !s.isElsewhere })) == 0
	for _, n := range r.nodes.inOrder() {
		progress = unstarted
		err := r.read(ctx, n.beside, turn, &progress)
		_, ours := errors.AsType[chainbellError](err)
		if ours || ctx.Err() != nil {
			return progress, errors.Join(err, ctx.Err())
		}
		if err == nil || progress.NextHeight != turn.FromHeight {
			r.lacking.Delete(turn.ID)
			return progress, nil
		}
		r.log.WarnContext(ctx, "a node can't serve a rescan", "rescan_id", turn.ID, "node", n.label, "error", err)
		switch {
		case isAny(err, errOtherChain, errOutvoted, source.ErrNoTraces): // it has no say
		case errors.Is(err, source.ErrNoTransaction):
			lack = "the indexer's node knows of no block that holds this transaction; if it is mined, rescan its block"
		case errors.Is(err, errAboveTip):
			lack = fmt.Sprintf("the chain has not reached height %d", *turn.FromHeight)
		case errors.Is(err, errLacks) || errors.Is(err, source.ErrPruned):
			lack = "the indexer's node has pruned the next block, or what is needed to read it"
		default:
			lasting = false
		}
	}
	progress = unstarted
	if !lasting || lack == "" {
		progress.Waiting = "the indexer's node is failing"
		return progress, nil
	}
	turns, _ := r.lacking.Get(turn.ID)
	r.lacking.Put(turn.ID, turns+1)
	if turns+1 < turnsToFail {
		progress.Waiting = lack
	} else {
		progress.Error = lack
	}
	return progress, nil
}

// read does a turn with one node, and notes in progress how far it got.
func (r *rescanner) read(ctx context.Context, from *reader, turn *ingest.RescanTurn, progress *ingest.RescanProgress) error {
	latest, err := r.open(ctx, from)
	if err != nil {
		return err
	}
	if turn.FromHeight == nil || turn.ToHeight == nil {
		progress.Found, err = r.readTransaction(ctx, from, turn)
		return err
	}
	// A node that trails the follower will have the block soon.
	if *turn.FromHeight > max(latest.Number, r.reached.Load()) ||
		*turn.FromHeight > latest.Number && latest.Number+1 >= r.reached.Load() {
		return errAboveTip
	}
	first, err := from.numberAt(ctx, *turn.FromHeight)
	if errors.Is(err, rpc.ErrNotYet) && latest.Number+1 >= r.reached.Load() {
		return errAboveTip
	}
	if err != nil {
		return err
	}
	if first > latest.Number {
		return rpc.ErrNotYet
	}
	// Slots outnumber heights, so on Solana this may stop short, and the next turn goes on.
	w := r.newWalk(from, first, first+*turn.ToHeight-*turn.FromHeight, latest.Number, time.Now().Add(turnFor))
	w.window = rescanWindow
	err = w.run(ctx, func(block source.Block) error {
		found, err := r.offer(ctx, from, turn.ID, block)
		if err != nil {
			return err
		}
		progress.Found, progress.NextHeight = progress.Found+found, new(block.Height+1)
		if r.lag.Load() > yieldAtLag {
			w.until = time.Time{}
		}
		return nil
	})
	if err == nil && !from.isSlotted() && w.next > w.to {
		progress.NextHeight = new(*turn.ToHeight + 1) // the last heights may have had no block
	}
	return err
}

func (r *rescanner) readTransaction(ctx context.Context, from *reader, turn *ingest.RescanTurn) (found int, _ error) {
	number, err := from.Locate(ctx, turn.TxID)
	if err != nil {
		return 0, err
	}
	block, err := r.readBlock(ctx, from, number)
	if errors.Is(err, source.ErrNoBlock) {
		return 0, fmt.Errorf("block %d: %w: %w", number, errLacks, err)
	}
	if err != nil {
		return 0, err
	}
	txid := strings.TrimPrefix(oneForm(turn.TxID), "0x")
	block.Transactions = slices.DeleteFunc(
		block.Transactions,
		func(tx source.Transaction) bool { return strings.TrimPrefix(tx.Item.TxID, "0x") != txid },
	)
	return r.offer(ctx, from, turn.ID, block)
}

// offer publishes a block's transactions to one rescan.
func (r *rescanner) offer(ctx context.Context, from *reader, id string, block source.Block) (found int, err error) {
	var total atomic.Int64
	err = r.publish(ctx, block.Transactions, func(ctx context.Context, records ...ingest.Record) error {
		more, err := r.api.PublishRescan(ctx, id, records...)
		total.Add(int64(more))
		return err
	})
	if err != nil {
		return 0, chainbellError{err}
	}
	r.metrics.rescanned.Add(ctx, 1, r.onChain())
	found = int(total.Load())
	if found > 0 {
		err = r.linkTo(ctx, from, block)
	}
	return found, err
}

// linkTo publishes bare heads from Chainbell's lowest down to a block, since only linked heads confirm a recent one. They
// say that nothing was read, so they neither open a gap nor close one.
func (r *rescanner) linkTo(ctx context.Context, from *reader, block source.Block) error {
	tip, err := r.api.Tip(ctx, r.chain.GID)
	if err != nil && !errors.Is(err, ingest.ErrNotFound) {
		return chainbellError{err}
	}
	// Further down, age stands in for heads. On a fast chain, that may mean waiting until the block is a day old.
	if tip.LinkedFrom == nil || block.Height >= *tip.LinkedFrom || tip.BlockHeight-block.Height > maxReorgDepth {
		return nil
	}
	number, err := from.numberAt(ctx, *tip.LinkedFrom)
	if err != nil {
		return err
	}
	child, err := from.Header(ctx, number)
	for err == nil && child.Number > block.Number {
		var numbers []uint64
		for ; number > block.Number && len(numbers) < linkBatch; number-- {
			numbers = append(numbers, number-1)
		}
		if len(numbers) == 0 {
			return fmt.Errorf("link block %d: %w", block.Number, rpc.ErrNotYet)
		}
		child, err = r.linkDown(ctx, from, child, numbers)
	}
	return err
}

// linkDown publishes the heads with some falling numbers below child, and returns the lowest.
func (r *rescanner) linkDown(ctx context.Context, from *reader, child source.Header, numbers []uint64) (source.Header, error) {
	headers, err := source.Each(ctx, besideInFlight-1, numbers, func(ctx context.Context, number uint64) (source.Header, error) {
		header, err := from.Header(ctx, number)
		if errors.Is(err, source.ErrNoBlock) {
			return source.Header{}, nil
		}
		return header, err
	})
	if err != nil {
		return child, err
	}
	var heads []ingest.Record
	for _, header := range headers {
		if header.Hash == "" {
			continue
		}
		if header.Hash != child.Parent {
			return child, fmt.Errorf("the parent of block %d: %w", child.Number, rpc.ErrNotYet)
		}
		heads = append(heads, r.bareHead(header, nil))
		child = header
	}
	if err := r.api.Publish(ctx, heads...); err != nil {
		return child, chainbellError{err}
	}
	return child, nil
}
