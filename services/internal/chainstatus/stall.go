package chainstatus

import (
	"time"

	"github.com/chainbell/chainbell/services/internal/family"
)

// Stall says why a chain's deposits are delayed. It is empty if they are not.
type Stall string

// The stalls, as tenants read them.
const (
	// NoBlocks is a chain whose heads have stopped coming.
	NoBlocks Stall = "no_blocks"
	// Behind is a chain whose heads come long after their blocks were made.
	Behind Stall = "behind"
)

// Pace is when a chain's tip came, and when its block was made, which is zero if its head didn't say.
type Pace struct{ CameAt, MadeAt time.Time }

// StallAfter is how long a chain may go without a head, or run behind. Where blocks come at random, as Bitcoin's do, twelve
// block times pass without one about once in 160,000 blocks.
func StallAfter(chain family.Chain) time.Duration {
	least := time.Minute
	if !chain.IsListed {
		least = 5 * time.Minute
	}
	return max(12*chain.BlockTime, least)
}

// Judge says whether a chain is stalled. One that wasStalled must catch up by half, so that an indexer which hovers at
// the limit makes one stall and not many.
func Judge(chain family.Chain, pace Pace, wasStalled bool, now time.Time) Stall {
	stallAfter := StallAfter(chain)
	allowedLag := stallAfter
	if wasStalled {
		allowedLag /= 2
	}
	switch {
	case chain.IsLocal:
		return ""
	case now.Sub(pace.CameAt) > stallAfter:
		return NoBlocks
	case !pace.MadeAt.IsZero() && pace.CameAt.Sub(pace.MadeAt) > allowedLag:
		return Behind
	}
	return ""
}
