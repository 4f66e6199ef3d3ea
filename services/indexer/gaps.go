package indexer

import (
	"cmp"
	"sync"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// span is a range of heights or of numbers, with both ends included.
type span struct{ from, to uint64 }

func (s span) size() uint64 { return s.to - s.from + 1 }

// lacking returns the heights that Chainbell lacks and an indexer should publish, lowest first. owed is from the lowest
// height that it should have to the last that the follower has published. tip is nil if Chainbell has no head, and
// isSettled says that it is not just slow to apply the last ones.
func lacking(tip *ingest.Tip, owed span, isSettled bool) (spans []span) {
	add := func(from, end uint64) {
		end = min(end, owed.to+1)
		if from < end {
			spans = append(spans, span{from, end - 1})
		}
	}
	if tip != nil && tip.Coverage != nil {
		// Chainbell knows of no gap below the first block that was read.
		add(owed.from, tip.Coverage.FromHeight)
		for _, gap := range tip.Coverage.Gaps {
			if gap.Reason == ingest.GapUnread {
				add(gap.FromHeight, gap.ToHeight+1)
			}
		}
	}
	// Nor does it know of what a rewind took, until the next head comes.
	if isSettled && tip == nil {
		add(owed.from, owed.to+1)
	} else if isSettled {
		add(max(tip.BlockHeight+1, owed.from), owed.to+1)
	}
	return spans
}

// gap is heights that Chainbell lacks, and how filling them goes.
type gap struct {
	span
	// shrunkAt is when it was found, or last got smaller.
	shrunkAt time.Time
	// next is the first height that has not been published here, and linked the first number without a bare head.
	// Chainbell's list trails both.
	next, linked uint64

	// failures counts the attempts in a row that read nothing, and problem is why the last didn't.
	failures int
	problem  error
	// rereads counts the times that it was still listed long after it had been read.
	rereads int
	dueAt   time.Time
}

// track carries what is known of gaps over to the present ones.
func track(known []*gap, spans []span, now time.Time) []*gap {
	byFrom, byTo := map[uint64]*gap{}, map[uint64]*gap{}
	for _, g := range known {
		byFrom[g.from], byTo[g.to] = g, g
	}
	gaps := make([]*gap, len(spans))
	for i, s := range spans {
		g := gap{span: s, shrunkAt: now}
		before := cmp.Or(byFrom[s.from], byTo[s.to])
		if before != nil && before.from <= s.from {
			g = *before
		}
		if s.size() < g.size() {
			g.shrunkAt = now
		}
		g.span, g.next = s, max(g.next, s.from)
		gaps[i] = &g
	}
	return gaps
}

// numbers remembers the numbers of published heights. Where they differ, a node is slow to find one, and may be
// unable to beside a block that it can't read.
type numbers struct {
	mu    sync.Mutex
	known source.Recent[uint64, uint64]
}

func (n *numbers) put(header source.Header) {
	if header.Number == header.Height {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.known.Limit = maxReorgDepth
	n.known.Put(header.Height, header.Number)
}

func (n *numbers) get(height uint64) (uint64, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.known.Get(height)
}
