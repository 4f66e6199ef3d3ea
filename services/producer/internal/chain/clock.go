package chain

import (
	"cmp"
	"slices"
)

// Clock says up to what time a chain has been confirmed, and from where it has been read.
type Clock struct {
	// Time is in nanoseconds since 1970, or 0 while no block proves any.
	Time int64
	// ReadFrom is the lowest height above which, up to the tip, there is no unread gap.
	ReadFrom uint64
}

// Clock reads the clock of a status that the state has just given. Its time is the median of the last span confirmed
// heads: on a chain whose blocks' times may go back, no later block is dated before that. A head with no time of its own
// counts with the time at which it came.
func (s *State) Clock(status Status, span int) (clock Clock) {
	if status.Tip == nil || status.Confirmed == nil || status.Coverage == nil {
		return Clock{}
	}
	for _, g := range status.Coverage.Gaps {
		if g.Reason == Unread && g.From <= status.Tip.Height {
			clock.ReadFrom = g.To + 1
		}
	}
	c := &s.heads
	above, _ := find(c.chain, *status.Confirmed+1)
	var times []int64
	for i := above - 1; i >= 0 && len(times) < span; i-- {
		times = append(times, cmp.Or(c.chain[i].time, c.chain[i].cameAt))
		if !c.linked(i) {
			break
		}
	}
	// Heads that are not known count as earlier than any, so the clock may be slow but never fast.
	slices.Sort(times)
	median := len(times) - 1 - span/2
	if median >= 0 {
		clock.Time = times[median]
	}
	return clock
}
