package chainstatus

import (
	"cmp"
	"fmt"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// UnreadGap is an unread gap, and the time since which it has not shrunk.
type UnreadGap struct {
	From, To uint64
	Since    time.Time
}

// FirstUnread lists a chain's unread gaps, dated by when any of them last shrank.
func FirstUnread(status *pb.ChainStatus) []UnreadGap {
	return FollowUnread(nil, status, time.Unix(0, cmp.Or(status.GetUnreadSince(), status.GetTipAt())))
}

// FollowUnread lists a chain's unread gaps, given the list from a moment before. Each is dated by itself, so that one which
// is stuck is not hidden by others that are being filled.
func FollowUnread(before []UnreadGap, status *pb.ChainStatus, now time.Time) (gaps []UnreadGap) {
	for _, g := range Unread(status) {
		gap := UnreadGap{g.GetFromHeight(), g.GetToHeight(), now}
		for _, was := range before {
			if gap.From <= was.From && was.To <= gap.To && was.Since.Before(gap.Since) {
				gap.Since = was.Since
			}
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

// Advise tells the operator of the first of a chain's gaps, and what to do.
func Advise(gid string, gaps []UnreadGap, now time.Time) string {
	g := gaps[0]
	text := fmt.Sprintf("blocks %d to %d are unread, so their deposits are not notified, and that gap has not shrunk for %s",
		g.From, g.To, max(now.Sub(g.Since), 0).Round(time.Second))
	if len(gaps) > 1 {
		text += fmt.Sprintf(" (the first of %d gaps)", len(gaps))
	}
	return fmt.Sprintf("%s: run the indexer with a node that has them, such as an archive node with traces, "+
		"or give up on them with `chainbell blockchains skip %s --from %d --to %d`", text, gid, g.From, g.To)
}
