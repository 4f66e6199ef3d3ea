package history_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/history/txread"
)

func TestTransactionState(t *testing.T) {
	// The nth step has the revision n. One with no judged blocks is the fact of its block.
	type step struct {
		state  pb.TransactionState
		block  string
		judged string
	}
	waiting, gone := step{mempool, "", "-"}, step{dropped, "", "-"}
	inA, finalA, lostA := step{included, "a", "a"}, step{confirmed, "a", "a"}, step{orphaned, "a", "a"}
	cases := map[string]struct {
		steps []step
		state txdata.State
		block string
	}{
		"from the mempool to confirmed":             {[]step{waiting, inA, finalA}, "confirmed", "a"},
		"a drop":                                    {[]step{waiting, gone}, "dropped", ""},
		"the mempool after a drop":                  {[]step{waiting, gone, waiting}, "mempool", ""},
		"a confirmation is taken back":              {[]step{finalA, lostA}, "orphaned", "a"},
		"a confirmation is lowered in its block":    {[]step{finalA, inA}, "included", "a"},
		"a branch returns":                          {[]step{inA, lostA, inA}, "included", "a"},
		"the mempool after an orphaning":            {[]step{inA, lostA, waiting}, "mempool", ""},
		"the mempool, judged in the block":          {[]step{inA, {mempool, "", "a"}}, "mempool", ""},
		"the mempool leaves a forgotten block":      {[]step{finalA, waiting}, "confirmed", "a"},
		"a drop leaves a forgotten block":           {[]step{inA, gone}, "included", "a"},
		"an orphan leaves a forgotten block":        {[]step{finalA, {orphaned, "b", "b"}}, "confirmed", "a"},
		"an inclusion leaves a confirmation":        {[]step{finalA, {included, "b", "b"}}, "confirmed", "a"},
		"as firm a fact needs no judging":           {[]step{finalA, {confirmed, "b", "b"}}, "confirmed", "b"},
		"what waited behind a block takes over":     {[]step{finalA, {included, "b", "b"}, lostA}, "included", "b"},
		"a block's fact orphans":                    {[]step{finalA, {orphaned, "a", ""}}, "orphaned", "a"},
		"a block's fact confirms":                   {[]step{inA, {confirmed, "a", ""}}, "confirmed", "a"},
		"a block's fact leaves later facts":         {[]step{{orphaned, "a", ""}, inA}, "included", "a"},
		"a block's fact leaves other blocks":        {[]step{inA, {included, "b", "a b"}, {orphaned, "a", ""}}, "included", "b"},
		"mined again after a deep reorganisation":   {[]step{finalA, {orphaned, "a", ""}, {included, "b", "b"}}, "included", "b"},
		"waiting again after a deep reorganisation": {[]step{finalA, {orphaned, "a", ""}, waiting}, "mempool", ""},
	}
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		for name, tc := range cases {
			// The revision must decide, and not the order or the batches of writing.
			for _, order := range []string{"forwards", "backwards", "together"} {
				txid := name + order
				hash := func(block string) string { return strings.Repeat(txid, len(block)) + block }
				var batches []history.Batch
				for i, s := range tc.steps {
					if s.judged == "" {
						batches = append(batches, blockFact(i, &pb.BlockFact{Hash: hash(s.block), State: s.state}))
						continue
					}
					var judged []string
					for block := range strings.FieldsSeq(s.judged) {
						judged = append(judged, hash(block))
					}
					batches = append(batches, judgedIn(fact(i, txid, s.state, hash(s.block)), judged...))
				}
				switch order {
				case "backwards":
					slices.Reverse(batches)
				case "together":
					batches = []history.Batch{merge(batches...)}
				}
				for _, batch := range slices.Concat(batches, batches) {
					write(t, store, batch)
				}
				got := get(t, store, txid)
				equal(t, txid, [4]any{got.State, got.BlockHash, string(got.Record), got.ReplacedBy != ""},
					[4]any{tc.state, hash(tc.block), string(published(txid, hash(tc.block), 0, "alice usd 1")), tc.state == "dropped"})
			}
		}
	})
}

func TestEntriesOnlyGrow(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		for i, step := range []struct {
			what  string
			batch history.Batch
			want  []int
		}{
			{"in the mempool", fact(1, "tx", mempool, "", " d usd 1", "c usd 1"), []int{1}},
			{"mined with none of it", fact(2, "tx", included, "a", " d usd 1"), []int{}},
			{"mined again, with c removed", fact(3, "tx", included, "b", " c usd 1", " e usd 1", " d usd 1", " c eur 1"), []int{0, 3}},
			{"d is added and rescanned", fact(4, "tx", confirmed, "b", " c usd 1", " e usd 1", "d usd 1", " c eur 1"), []int{0, 2, 3}},
			{"a late fact names e", fact(0, "tx", mempool, "", "e usd 1"), []int{0, 1, 2, 3}},
		} {
			write(t, store, step.batch)
			equal(t, fmt.Sprint(i, step.what), get(t, store, "tx").Entries, step.want)
		}
	})
}

func TestARescanAfterRetentionIsConfirmed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		write(t, store, fact(1, "first", confirmed, "a"), blockFact(1, ranked("a", 10)), tip(1, 30))
		_, err := store.Expire(t.Context(), at(100), at(100), nil, nil)
		check(t, err)
		write(t, store, fact(200, "second", confirmed, "a"), blockFact(200, ranked("a", 10)))
		got := get(t, store, "second")
		equal(t, "state and depth", [2]any{got.State, *got.Depth}, [2]any{txdata.StateConfirmed, uint64(20)})
	})
}

func TestSkips(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		skip := func(second int, subscriptions ...string) history.Batch {
			return with(fact(second, "tx", included, "a"), func(_ *pb.Facts, f *pb.TransactionFact) {
				for _, id := range subscriptions {
					f.Skips = append(f.Skips, &pb.Skip{SubscriptionId: id, Reason: "min_amount", Detail: fmt.Sprint(second)})
				}
			})
		}
		for _, b := range []history.Batch{skip(2, "a"), skip(1, "a", "b"), skip(3)} {
			write(t, store, b)
		}
		equal(t, "skips", get(t, store, "tx").Skips, []txread.Skip{
			{SubscriptionID: "a", Reason: "min_amount", Detail: "2", At: at(2)}, {SubscriptionID: "b", Reason: "min_amount", Detail: "1", At: at(1)},
		})
		var many history.Batch
		for i := range 100 {
			many = merge(many, skip(10+i, fmt.Sprint(i)))
		}
		write(t, store, many)
		skips := get(t, store, "tx").Skips
		equal(t, "the latest of many", [3]any{len(skips), skips[0].SubscriptionID, skips[len(skips)-1].SubscriptionID}, [3]any{64, "99", "36"})
	})
}

func TestDepth(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		for i, step := range []struct {
			batch history.Batch
			want  uint64
		}{
			{fact(1, "tx", included, "a"), 0},
			{blockFact(2, ranked("a", -2)), 0},
			{tip(4, 20), 22},
			{merge(tip(3, 90), blockFact(1, ranked("a", 5))), 22},
			{blockFact(5, &pb.BlockFact{Hash: "a", Class: pb.Class_CLASS_COINBASE, State: orphaned}), 22},
			{blockFact(6, &pb.BlockFact{Hash: "a", HeadsAbove: &pb.BlockFact_Depth{Depth: 3}}), 3},
			{blockFact(7, &pb.BlockFact{Hash: "a"}), 0},
		} {
			write(t, store, step.batch)
			equal(t, fmt.Sprint("step ", i), get(t, store, "tx").Depth, &step.want)
		}
		for _, name := range [][3]string{{"another", chain, "tx"}, {project, "eip155:10", "tx"}, {project, chain, "other"}, {project, chain, ""}} {
			if _, err := store.Transactions.Get(t.Context(), name[0], name[1], name[2]); !errors.Is(err, sqldb.ErrNotFound) {
				t.Errorf("Transaction(%v) = %v", name, err)
			}
		}
	})
}
