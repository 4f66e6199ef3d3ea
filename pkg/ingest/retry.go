package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	firstBackoff = 75 * time.Millisecond
	maxBackoff   = 7500 * time.Millisecond
)

// temporary marks a failure that another attempt may get past.
type temporary struct{ error }

// retry repeats attempt while it fails temporarily and the next one would start within limit.
func retry(ctx context.Context, limit time.Duration, attempt func(context.Context) error) error {
	start := time.Now()
	// The waits are random, so that indexers which failed together return apart.
	waits := backoff.ExponentialBackOff{
		InitialInterval:     firstBackoff,
		RandomizationFactor: 1.0 / 3,
		Multiplier:          2,
		MaxInterval:         maxBackoff,
	}
	for {
		err := attempt(ctx)
		failure, ok := errors.AsType[temporary](err)
		if !ok {
			return err
		}
		wait := waits.NextBackOff()
		if refusal, ok := errors.AsType[*Error](failure.error); ok {
			wait = max(wait, refusal.RetryAfter)
		}
		if time.Since(start)+wait > limit {
			return failure.error
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; the last attempt: %w", ctx.Err(), failure.error)
		case <-time.After(wait):
		}
	}
}

// parseRetryAfter reads either form of the header, and gives zero for anything else.
func parseRetryAfter(header string, now time.Time) time.Duration {
	seconds, err := strconv.ParseUint(header, 10, 31)
	if err == nil {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(header)
	if err == nil {
		return min(max(at.Sub(now), 0), 24*time.Hour)
	}
	return 0
}
