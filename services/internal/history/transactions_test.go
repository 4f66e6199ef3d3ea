package history_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
)

const (
	included  = pb.BlockState_BLOCK_STATE_INCLUDED
	confirmed = pb.BlockState_BLOCK_STATE_CONFIRMED
	orphaned  = pb.BlockState_BLOCK_STATE_ORPHANED
)

func TestTransactionState(t *testing.T) {
	// A step with no verdict is a report. The nth has sequence n.
	type step struct {
		block   string
		verdict pb.BlockState
	}
	mempool, a, b := step{}, step{block: "a"}, step{block: "b"}
	cases := map[string]struct {
		steps  []step
		state  history.State
		record int
	}{
		"the latest mempool report":          {[]step{mempool, mempool}, "mempool", 2},
		"the mempool never undoes a block":   {[]step{mempool, a, mempool}, "included", 2},
		"the latest report for a block":      {[]step{a, a}, "included", 2},
		"the latest inclusion":               {[]step{a, b}, "included", 2},
		"confirmed beats a later inclusion":  {[]step{a, {"a", confirmed}, b}, "confirmed", 1},
		"a verdict before the report":        {[]step{{"a", confirmed}, a}, "confirmed", 2},
		"included beats a later orphan":      {[]step{a, b, {"b", orphaned}}, "included", 1},
		"a branch returns":                   {[]step{a, {"a", orphaned}, {"a", included}}, "included", 1},
		"the mempool before the orphaning":   {[]step{a, mempool, {"a", orphaned}}, "orphaned", 1},
		"the mempool after the orphaning":    {[]step{a, {"a", orphaned}, mempool}, "mempool", 3},
		"an orphan reported after all that":  {[]step{{"a", orphaned}, mempool, a}, "orphaned", 3},
		"the mempool between two orphanings": {[]step{a, b, {"b", orphaned}, mempool, {"a", orphaned}}, "orphaned", 2},
	}
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		for name, tc := range cases {
			block := func(s step) string {
				if s.block == "" {
					return ""
				}
				return name + s.block
			}
			// Backwards, since the sequence must decide and not the order of writing.
			for i, s := range slices.Backward(tc.steps) {
				batch := report(uint64(i+1), name, block(s))
				if s.verdict != 0 {
					batch = verdict(uint64(i+1), block(s), s.verdict)
				}
				check(t, store.Write(t.Context(), batch))
			}
			got, err := store.Transaction(t.Context(), chain, name)
			check(t, err)
			hash := block(tc.steps[tc.record-1])
			equal(t, name, got, history.Transaction{
				Record: fmt.Appendf(nil, "record %d", tc.record), State: tc.state, BlockHash: hash, BlockHeight: uint64(len(hash)),
			})
		}
	})
}

func tip(sequence, height uint64) history.Batch {
	update := &pb.ChainUpdate{ChainGid: chain, Status: &pb.ChainStatus{Tip: &pb.Block{Height: height}}}
	return history.Batch{Updates: []history.SequencedUpdate{{Sequence: sequence, ChainUpdate: update}}}
}

func TestTransactionTipAndChain(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		twice := report(1, "tx", "a")
		twice.Reports[0].Reports.Reports = append(twice.Reports[0].GetReports(), &pb.Report{Txid: "tx", Record: []byte("edited")})
		check(t, store.Write(t.Context(), merge(twice, tip(4, 90), tip(3, 100), verdict(5, "b", orphaned))))
		check(t, store.Write(t.Context(), tip(2, 110)))

		got, err := store.Transaction(t.Context(), chain, "tx")
		check(t, err)
		equal(t, "record", string(got.Record), "edited")
		equal(t, "tip", got.TipHeight, new(uint64(90)))
		for chain, txid := range map[string]string{"eip155:10": "tx", chain: "other"} {
			if _, err := store.Transaction(t.Context(), chain, txid); !errors.Is(err, history.ErrNotFound) {
				t.Errorf("Transaction(%s, %s) = %v", chain, txid, err)
			}
		}
	})
}
