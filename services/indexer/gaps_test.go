package indexer

import (
	"slices"
	"testing"

	"github.com/chainbell/chainbell/pkg/ingest"
)

func TestLacking(t *testing.T) {
	tip := func(from, to uint64, gaps ...ingest.Gap) *ingest.Tip {
		return &ingest.Tip{BlockHeight: to, Coverage: &ingest.Coverage{FromHeight: from, ToHeight: to, Gaps: gaps}}
	}
	gap := func(from, to uint64, reason ingest.GapReason) ingest.Gap {
		return ingest.Gap{FromHeight: from, ToHeight: to, Reason: reason}
	}
	for name, tc := range map[string]struct {
		tip       *ingest.Tip
		isSettled bool
		want      []span
	}{
		"nothing": {tip: tip(10, 50)},
		"only unread gaps": {
			tip:  tip(10, 50, gap(11, 12, ingest.GapSkipped), gap(13, 14, ingest.GapUnread), gap(20, 29, ingest.GapNoTraces), gap(40, 40, ingest.GapUnread)),
			want: []span{{13, 14}, {40, 40}},
		},
		"what is the follower's to read":    {tip: tip(10, 90, gap(45, 60, ingest.GapUnread), gap(70, 80, ingest.GapUnread)), want: []span{{45, 50}}},
		"a first block that was never read": {tip: tip(12, 50), want: []span{{10, 11}}},
		"a tip that is on its way":          {tip: tip(10, 47)},
		"a tip that was rewound":            {tip: tip(10, 47), isSettled: true, want: []span{{48, 50}}},
		"no head yet":                       {},
		"no head left":                      {isSettled: true, want: []span{{10, 50}}},
	} {
		if got := lacking(tc.tip, span{10, 50}, tc.isSettled); !slices.Equal(got, tc.want) {
			t.Errorf("%s: %v; want %v", name, got, tc.want)
		}
	}
}
