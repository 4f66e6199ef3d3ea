package retryscheduler

import (
	"net/http"
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog"
)

// policy is what follows a failure on one endpoint.
type policy struct {
	steps       []time.Duration
	maxAttempts int
	// disables says that giving up on a notification disables the endpoint, and that a 410 gives up at once.
	disables bool
}

// failure is a scheduled attempt that failed.
type failure struct {
	// attempt counts from 1.
	attempt, status int
	retryAfter      time.Duration
	// isGone is another destination's way of saying 410.
	isGone bool
	// roll, in [0, 1), spreads out the retries of deliveries that failed together.
	roll float64
}

// next returns the wait before the next attempt, or else the reason for giving up.
func (p policy) next(f failure) (wait time.Duration, giveUp string) {
	if p.disables && (f.status == http.StatusGone || f.isGone) {
		return 0, catalog.DisabledGone
	}
	if f.attempt >= p.maxAttempts {
		return 0, catalog.DisabledExhausted
	}
	step := p.steps[min(f.attempt, len(p.steps))-1]
	wait = time.Duration(float64(step) * (0.9 + 0.2*f.roll))
	return max(wait, min(f.retryAfter, max(2*step, time.Hour))), ""
}
