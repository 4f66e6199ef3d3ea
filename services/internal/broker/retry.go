package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that trying again can't cure.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err was marked by Permanent.
func IsPermanent(err error) bool { return errors.As(err, &permanentError{}) }

// NewBackOff returns waits that start at first, and double up to longest.
func NewBackOff(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
}

// Retry calls try until it succeeds, fails permanently or ctx ends. A lasting fault is logged every few seconds.
func (b *Broker) Retry(ctx context.Context, what string, try func() error) error {
	waits := NewBackOff(10*time.Millisecond, time.Second)
	logged := time.Now().Add(-9 * time.Second)
	for {
		err := try()
		if err == nil || IsPermanent(err) {
			return err
		}
		if time.Since(logged) > 10*time.Second && ctx.Err() == nil {
			logged = time.Now()
			b.Config.Logger.Warn("still trying", "to", what, "error", err)
		}
		if !Sleep(ctx, waits.NextBackOff()) {
			return fmt.Errorf("%s: %w (%w)", what, err, ctx.Err())
		}
	}
}

// Every repeats a pass until ctx ends, and tries each again until it succeeds.
func (b *Broker) Every(ctx context.Context, period time.Duration, what string, pass func(context.Context) error) {
	for {
		err := b.Retry(ctx, what, func() error { return pass(ctx) })
		if err != nil && ctx.Err() == nil {
			b.Config.Logger.Error("upkeep failed", "to", what, "error", err)
		}
		if !Sleep(ctx, period) {
			return
		}
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// HideDeadline hides a context's deadline, though it still ends then. The NATS client lets a request wait until the deadline
// if there is one, so a single request lost in an election would use up all the time meant for trying again.
func HideDeadline(ctx context.Context) context.Context { return hiddenDeadline{ctx} }

type hiddenDeadline struct{ context.Context }

func (hiddenDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// Grace returns a context that outlives ctx by d: the time that work in hand has to finish after a stop.
func Grace(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(work, d)
		cancel()
	})
	return work, func() {
		stop()
		cancel()
	}
}
