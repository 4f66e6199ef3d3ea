package broker

import (
	"context"
	"errors"
	"fmt"
	"time"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that trying again can't cure.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err was marked by Permanent.
func IsPermanent(err error) bool { return errors.As(err, &permanentError{}) }

// Retry calls try until it succeeds, fails permanently or ctx ends. A lasting fault is logged every few seconds.
func (b *Broker) Retry(ctx context.Context, what string, try func() error) error {
	wait := 10 * time.Millisecond
	logged := time.Now().Add(-9 * time.Second)
	for {
		err := try()
		if err == nil || IsPermanent(err) {
			return err
		}
		if time.Since(logged) > 10*time.Second && ctx.Err() == nil {
			logged = time.Now()
			b.log.Warn("still trying", "to", what, "error", err)
		}
		if !Sleep(ctx, wait) {
			return fmt.Errorf("%s: %w (%w)", what, err, ctx.Err())
		}
		wait = min(2*wait, time.Second)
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

// Patient hides a context's deadline, though it still ends then. The NATS client lets a request wait until the deadline
// if there is one, so a single request lost in an election would use up all the time meant for trying again.
func Patient(ctx context.Context) context.Context { return patient{ctx} }

type patient struct{ context.Context }

func (patient) Deadline() (time.Time, bool) { return time.Time{}, false }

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
