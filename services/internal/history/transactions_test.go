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
	mempool, gone, a, b := step{}, step{block: "drop"}, step{block: "a"}, step{block: "b"}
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
		"a drop":                             {[]step{mempool, gone}, "dropped", 1},
		"the mempool after a drop":           {[]step{mempool, gone, mempool}, "mempool", 3},
		"a block after a drop":               {[]step{mempool, gone, a}, "included", 3},
		"a drop never undoes a block":        {[]step{mempool, a, gone}, "included", 2},
		"a drop of an orphan":                {[]step{a, {"a", orphaned}, gone}, "dropped", 1},
		"an orphan that was once dropped":    {[]step{mempool, gone, a, {"a", orphaned}}, "orphaned", 3},
	}
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		for name, tc := range cases {
			// The sequence must decide, and not the order or the batches of writing.
			for _, order := range []string{"forwards", "backwards", "together"} {
				txid := name + order
				var batches []history.Batch
				for i, s := range tc.steps {
					switch sequence := uint64(i + 1); {
					case s == gone:
						batches = append(batches, drop(sequence, txid))
					case s == mempool:
						batches = append(batches, report(sequence, txid, ""))
					case s.verdict != 0:
						batches = append(batches, verdict(sequence, txid+s.block, s.verdict))
					default:
						batches = append(batches, report(sequence, txid, txid+s.block))
					}
				}
				switch order {
				case "backwards":
					slices.Reverse(batches)
				case "together":
					batches = []history.Batch{merge(batches...)}
				}
				for _, batch := range slices.Concat(batches, batches) {
					check(t, store.Write(t.Context(), batch))
				}
				got, err := store.Transaction(t.Context(), project, chain, txid)
				check(t, err)
				equal(t, txid, [3]any{got.State, string(got.Record), got.ReplacedBy != ""},
					[3]any{tc.state, string(published(txid, fmt.Sprint(tc.record), tc.record, "alice usd 1")), tc.state == "dropped"})
			}
		}
	})
}

func TestDepth(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		check(t, store.Write(t.Context(), report(1, "tx", "seven.."))) // at height 7
		for i, step := range []struct {
			status  *pb.ChainStatus
			verdict *pb.Verdict
			want    uint64
		}{
			{&pb.ChainStatus{Tip: &pb.Block{Height: 90}}, &pb.Verdict{BlockHash: "of format 1"}, 83},
			{&pb.ChainStatus{TipRank: new(int64(90))}, &pb.Verdict{BlockHash: "other"}, 0},
			{nil, &pb.Verdict{BlockHash: "seven.."}, 83},
			{&pb.ChainStatus{TipRank: new(int64(20))}, &pb.Verdict{BlockHash: "seven..", HeadsAbove: &pb.Verdict_Rank{Rank: -2}}, 22},
			{nil, &pb.Verdict{BlockHash: "seven..", Cohort: pb.Cohort_COHORT_COINBASE, State: orphaned}, 22},
			{nil, &pb.Verdict{BlockHash: "seven..", HeadsAbove: &pb.Verdict_Depth{Depth: 3}}, 3},
		} {
			update := &pb.ChainUpdate{ChainGid: chain, Status: step.status, Verdicts: []*pb.Verdict{step.verdict}}
			check(t, store.Write(t.Context(), history.Batch{Updates: []history.SequencedUpdate{{Sequence: uint64(i + 2), ChainUpdate: update}}}))
			got, err := store.Transaction(t.Context(), project, chain, "tx")
			check(t, err)
			equal(t, fmt.Sprint("step ", i), got.Depth, &step.want)
		}
		for _, name := range [][3]string{{"another", chain, "tx"}, {project, "eip155:10", "tx"}, {project, chain, "other"}, {project, chain, ""}} {
			if _, err := store.Transaction(t.Context(), name[0], name[1], name[2]); !errors.Is(err, history.ErrNotFound) {
				t.Errorf("Transaction(%v) = %v", name, err)
			}
		}
	})
}
