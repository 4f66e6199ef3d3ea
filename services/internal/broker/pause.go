package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Work moves between the streams and the history in circles, so no order of copying them catches it all. A backup
// therefore has the stages that move it stand still. It asks through a lease, which ends by itself if the backup dies.
const (
	pauseKey     = "pause"
	pausedPrefix = "paused."
	pauseLook    = 500 * time.Millisecond
	// pauseWait is well beyond the time that the services take to drain.
	pauseWait = time.Minute
)

// Pause returns once every service has stopped moving work. resume lets them go on, and fails if any might have done so
// earlier. It may be called again.
func (b *Broker) Pause(ctx context.Context) (resume func() error, err error) {
	// Format 1 doesn't pause, and nothing runs on a broker that has no leases.
	if b.format == 1 || b.buckets[BucketLeases] == nil {
		stopped := func() error { return b.checkStopped(ctx) }
		return stopped, stopped()
	}
	release, err := b.hold(ctx, pauseKey)
	if IsConflict(err) {
		return nil, fmt.Errorf("another backup is running, or ended less than %s ago", LeaseTTL)
	}
	if err != nil {
		return nil, err
	}
	resume = func() error {
		if err := release(); err != nil {
			return fmt.Errorf("the services did not stay paused, so run the backup again: %w", err)
		}
		return nil
	}
	if err := b.awaitPaused(ctx); err != nil {
		return nil, errors.Join(err, resume())
	}
	return resume, nil
}

func (b *Broker) checkStopped(ctx context.Context) error {
	processes, err := b.Processes(ctx)
	if len(processes) > 0 {
		return fmt.Errorf("%s is running, and can't pause for a backup: stop every service first", processes[0])
	}
	return err
}

// hold takes a lease and renews it. release fails if it may have lapsed meanwhile, and may be called again.
func (b *Broker) hold(ctx context.Context, key string) (release func() error, err error) {
	leases := b.buckets[BucketLeases]
	id := []byte(b.Self().ID)
	renewed := time.Now()
	revision, err := leases.Create(ctx, key, id)
	if err != nil {
		return nil, err
	}
	holding, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	var lapse error
	go func() {
		defer close(ended)
		for lapse == nil && Sleep(holding, LeaseTTL/6) {
			began := time.Now()
			revision, lapse = leases.Update(HideDeadline(ctx), key, id, revision)
			if lapse == nil {
				renewed = began
			}
		}
		if lapse == nil && time.Since(renewed) > LeaseTTL {
			lapse = context.DeadlineExceeded
		}
		if lapse == nil {
			// If this fails, the lease expires.
			_ = leases.Delete(context.WithoutCancel(HideDeadline(ctx)), key, jetstream.LastRevision(revision))
		}
	}()
	return func() error {
		stop()
		<-ended
		return lapse
	}, nil
}

func (b *Broker) awaitPaused(ctx context.Context) error {
	for end, clean := time.Now().Add(pauseWait), 0; ; {
		processes, err := b.Processes(ctx)
		if err != nil {
			return err
		}
		var working []string
		for _, p := range processes {
			answer, err := b.buckets[BucketLeases].Get(ctx, pausedPrefix+p.ID)
			if p.Role != "" && (err != nil || string(answer.Value()) != b.Self().ID) {
				working = append(working, p.String())
			}
		}
		// A process is missing from the list between two of its pulls, so one look is not enough.
		clean++
		if len(working) > 0 {
			clean = 0
		}
		switch {
		case clean == 3:
			return nil
		case time.Now().After(end):
			return fmt.Errorf("these did not pause within %s: %s", pauseWait, strings.Join(working, ", "))
		case !Sleep(ctx, pauseLook/5):
			return ctx.Err()
		}
	}
}

// pausedBy is the id of the process that wants a pause, or empty.
func (b *Broker) pausedBy(ctx context.Context) (string, error) {
	entry, err := b.buckets[BucketLeases].Get(ctx, pauseKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return string(entry.Value()), nil
}

// Pausable calls run, ends its context for a Pause, and calls it again afterwards. While the broker doesn't answer,
// things stay as they are.
func (b *Broker) Pausable(ctx context.Context, run func(context.Context) error) error {
	for {
		for {
			by, err := b.pausedBy(ctx)
			if by == "" && err == nil {
				break
			}
			if err == nil {
				// The next round says it again.
				_, _ = b.buckets[BucketLeases].Put(ctx, pausedPrefix+b.Self().ID, []byte(by))
			}
			if !Sleep(ctx, pauseLook/2) {
				return nil
			}
		}
		running, stop := context.WithCancel(ctx)
		go func() {
			for Sleep(running, pauseLook) {
				if by, _ := b.pausedBy(running); by != "" {
					b.log.Info("pausing for a backup")
					stop()
				}
			}
		}()
		err := run(running)
		paused := running.Err() != nil && ctx.Err() == nil
		stop()
		if err != nil || !paused {
			return err
		}
	}
}
