package indexer

import (
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// defaultPoll is the wait between looks while a block is due, or may come at any time.
	defaultPoll = time.Second
	// slowPoll takes its place on a chain whose blocks are over slowChain apart.
	slowPoll, slowChain = 5 * time.Second, time.Minute
	// longestPoll bounds the delay of a block that comes early.
	longestPoll = 6 * time.Second
	// jitter is by how much a steady chain's blocks may seem to differ in their distance.
	jitter          = 2 * time.Second
	intervalsToKeep = 4
)

// schedule says when to look for the next block. It does no I/O.
type schedule struct {
	// usual is the chain's listed block time, or zero, and recent holds the last times between blocks.
	usual  time.Duration
	recent []time.Duration

	lookedAt time.Time
	// number is the latest block's. It came after cameAfter and was seen at seenAt. Either is zero if it is not known.
	number            uint64
	cameAfter, seenAt time.Time
}

// look takes the time at which a node was asked, and its answer.
func (s *schedule) look(now time.Time, latest source.Header) {
	switch {
	case s.lookedAt.IsZero():
		age := now.Sub(latest.Time)
		if age > -jitter && age < s.period() {
			s.cameAfter = latest.Time
		}
	case latest.Number > s.number:
		if !s.seenAt.IsZero() {
			interval := now.Sub(s.seenAt) / time.Duration(latest.Number-s.number)
			s.recent = append(s.recent[max(len(s.recent)+1-intervalsToKeep, 0):], interval)
		}
		wasDue := !now.Before(s.due())
		s.cameAfter, s.seenAt = s.lookedAt, now
		if wasDue && now.Sub(s.lookedAt) > jitter { // it is likelier to be a little early than very
			s.cameAfter = now.Add(-jitter)
		}
	}
	s.lookedAt, s.number = now, latest.Number
}

// period is how long after a block no other is expected, or zero if the chain keeps no time.
func (s *schedule) period() time.Duration {
	if len(s.recent) == 0 {
		return s.usual
	}
	shortest := slices.Min(s.recent)
	isSteady := len(s.recent) > 1 && slices.Max(s.recent)-shortest <= jitter
	switch {
	case isSteady && (shortest < s.usual*7/10 || shortest > s.usual*13/10):
		return shortest
	case shortest < s.usual*7/10:
		return 0
	}
	return s.usual
}

func (s *schedule) due() time.Time { return s.cameAfter.Add(s.period()) }

// isLate reports whether the next block should have come by now.
func (s *schedule) isLate(now time.Time) bool { return now.After(s.due().Add(jitter)) }

// blockTime is zero while it is not known.
func (s *schedule) blockTime() time.Duration {
	if s.usual > 0 || len(s.recent) == 0 {
		return s.usual
	}
	return slices.Min(s.recent)
}

// next is when to look again.
func (s *schedule) next() time.Time {
	wait := defaultPoll
	if s.usual > slowChain && (len(s.recent) == 0 || slices.Max(s.recent) > slowChain) {
		wait = slowPoll
	}
	return s.lookedAt.Add(max(wait, min(s.due().Sub(s.lookedAt), longestPoll)))
}
