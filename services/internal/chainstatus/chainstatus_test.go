package chainstatus

import (
	"fmt"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/family"
)

func TestJudge(t *testing.T) {
	const bitcoin = "bip122:000000000019d6689c085ae165831e93"
	now := time.Unix(1e9, 0)
	for name, tc := range map[string]struct {
		gid        string
		quiet, lag time.Duration
		wasStalled bool
		want       Stall
	}{
		"a few missed slots":              {gid: "eip155:1", quiet: time.Minute},
		"no head for minutes":             {gid: "eip155:1", quiet: 3 * time.Minute, want: NoBlocks},
		"an hour is ordinary on Bitcoin":  {gid: bitcoin, quiet: time.Hour, lag: time.Hour},
		"three are not":                   {gid: bitcoin, quiet: 3 * time.Hour, want: NoBlocks},
		"a fast chain has a minute":       {gid: "tron:mainnet", quiet: 59 * time.Second},
		"an unlisted chain has five":      {gid: "xrpl:0", quiet: 4 * time.Minute},
		"heads that come late":            {gid: "eip155:1", lag: 3 * time.Minute, want: Behind},
		"within the limit":                {gid: "eip155:1", lag: 2 * time.Minute},
		"which doesn't end a stall":       {gid: "eip155:1", lag: 2 * time.Minute, wasStalled: true, want: Behind},
		"catching up does":                {gid: "eip155:1", lag: time.Minute, wasStalled: true},
		"as does a head with no time":     {gid: "eip155:1", wasStalled: true},
		"an idle development chain":       {gid: "eip155:31337", quiet: 100 * time.Hour},
		"or one that forked an old block": {gid: "eip155:1337", lag: 100 * time.Hour},
	} {
		pace := Pace{CameAt: now.Add(-tc.quiet)}
		if tc.lag > 0 {
			pace.MadeAt = pace.CameAt.Add(-tc.lag)
		}
		if got := Judge(family.ChainOf(tc.gid), pace, tc.wasStalled, now); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func withUnread(tip uint64, ends ...uint64) *pb.ChainStatus {
	status := &pb.ChainStatus{Tip: &pb.Block{Height: tip}, Coverage: &pb.Coverage{FromHeight: 1, ToHeight: 1000}, UnreadSince: 1e9}
	for i := 0; i < len(ends); i += 2 {
		gap := &pb.Gap{FromHeight: ends[i], ToHeight: ends[i+1], Reason: pb.GapReason_GAP_REASON_UNREAD}
		status.Coverage.Gaps = append(status.Coverage.Gaps, gap)
	}
	return status
}

func TestEachGapIsDatedByItself(t *testing.T) {
	gaps := FirstUnread(withUnread(60, 5, 9, 20, 29, 40, 49))
	gaps = FollowUnread(gaps, withUnread(90, 5, 9, 21, 29, 40, 50, 80, 999), time.Unix(2, 0))
	var got string
	for _, g := range gaps {
		got += fmt.Sprintf("%d-%d@%d ", g.From, g.To, g.Since.Unix())
	}
	if want := "5-9@1 21-29@2 40-50@1 80-90@2 "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
