package migrate

import (
	"math"
	"testing"

	"google.golang.org/protobuf/proto"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
)

func TestAJournalEntryOfFormatOneIsConvertedOnce(t *testing.T) {
	tip, heads := &format2.Block{Hash: "b", Height: 20_000}, []*format2.Head{{Hash: "b", Height: 20_000, ParentHash: "a"}}
	entry := &format2.ChainUpdate{
		ReportedAt: 7, Heads: heads, Status: &format2.ChainStatus{Tip: tip, Floor: 10_000},
		Blocks:   []*format2.Block{{Hash: "below the floor", Height: 9_999}, {Hash: "a", Height: 19_999}},
		Verdicts: []*format2.Verdict{{BlockHash: "a"}},
	}
	want := &format2.ChainUpdate{
		ReportedAt: 7, Heads: heads, Status: &format2.ChainStatus{Tip: tip, TipRank: new(int64(20_000)), TipParentHash: "a"},
		Blocks:   []*format2.Block{{Hash: "a", Height: 19_999, CreatedAt: 7}},
		Verdicts: []*format2.Verdict{{BlockHash: "a", HeadsAbove: &format2.Verdict_Depth{Depth: math.MaxUint64}}},
	}
	for _, wantChange := range []bool{true, false} {
		if isChanged := convertEntry(entry); isChanged != wantChange || !proto.Equal(entry, want) {
			t.Errorf("got %v (changed: %t), want %v (changed: %t)", entry, isChanged, want, wantChange)
		}
	}
}
