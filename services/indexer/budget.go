package indexer

import "time"

const (
	// balanceShare is what checking by itself may add to the calls that follow the chain, unless a rate is set.
	balanceShare = 0.25
	// maxSavedCalls keeps a backfill's calls from paying for one great burst.
	maxSavedCalls = 200
	// callsPerLookup allows for the calls that find a reading's block. What is not used stays in the budget.
	callsPerLookup = 2
	// minRoundCalls pays for one look-up between two readings of the tip.
	minRoundCalls = 4
)

// budget is how many calls the checking that runs by itself may make. It does no I/O.
type budget struct {
	// rate is in calls a second. Nil takes a share of the live chain's calls.
	rate *float64
	// calls is below zero after a round that took more than was allowed for.
	calls float64

	earnedAt  time.Time
	liveCalls int64
}

// earn takes the count of all the live chain's calls so far.
func (b *budget) earn(now time.Time, liveCalls int64) {
	switch {
	case b.rate == nil:
		b.calls = min(b.calls+balanceShare*float64(liveCalls-b.liveCalls), maxSavedCalls)
	case !b.earnedAt.IsZero():
		most := max(*b.rate*claimEvery.Seconds(), 2*minRoundCalls)
		b.calls = min(b.calls+*b.rate*now.Sub(b.earnedAt).Seconds(), most)
	}
	b.earnedAt = now
	b.liveCalls = liveCalls
}

func (b *budget) spend(calls int64) { b.calls -= float64(calls) }

// lookups returns how many it can pay for now, up to a limit.
func (b *budget) lookups(limit int) int {
	if b.calls < minRoundCalls {
		return 0
	}
	return int(min(b.calls/callsPerLookup, float64(limit)))
}
