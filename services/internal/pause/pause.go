// Package pause has the services stand still while a backup copies the streams.
package pause

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/lease"
	"github.com/chainbell/chainbell/services/internal/process"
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

// Request returns once every service has stopped moving work. resume lets them go on, and fails if any might have done so
// earlier. It may be called again.
func Request(ctx context.Context, b *broker.Broker) (resume func() error, err error) {
	// Format 1 doesn't pause, and nothing runs on a broker that has no leases.
	if b.Stores.Format == 1 || b.Bucket(broker.BucketLeases) == nil {
		stopped := func() error { return checkStopped(ctx, b) }
		return stopped, stopped()
	}
	release, err := lease.Hold(ctx, b, pauseKey)
	if broker.IsConflict(err) {
		return nil, fmt.Errorf("another backup is running, or ended less than %s ago", broker.LeaseTTL)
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
	if err := awaitPaused(ctx, b); err != nil {
		return nil, errors.Join(err, resume())
	}
	return resume, nil
}

func checkStopped(ctx context.Context, b *broker.Broker) error {
	processes, err := process.List(ctx, b)
	if len(processes) > 0 {
		return fmt.Errorf("%s is running, and can't pause for a backup: stop every service first", processes[0])
	}
	return err
}

func awaitPaused(ctx context.Context, b *broker.Broker) error {
	for end, clean := time.Now().Add(pauseWait), 0; ; {
		processes, err := process.List(ctx, b)
		if err != nil {
			return err
		}
		var working []string
		for _, p := range processes {
			answer, err := b.Bucket(broker.BucketLeases).Get(ctx, pausedPrefix+p.ID)
			if p.Role != "" && (err != nil || string(answer.Value()) != b.Config.Process.ID) {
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
		case !broker.Sleep(ctx, pauseLook/5):
			return ctx.Err()
		}
	}
}

// IsRequested reports whether a backup is copying the streams, or about to.
func IsRequested(ctx context.Context, b *broker.Broker) (bool, error) {
	by, err := pausedBy(ctx, b)
	return by != "", err
}

// pausedBy is the id of the process that wants a pause, or empty.
func pausedBy(ctx context.Context, b *broker.Broker) (string, error) {
	entry, err := b.Bucket(broker.BucketLeases).Get(ctx, pauseKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return string(entry.Value()), nil
}

// Obey calls run, ends its context for a Request, and calls it again afterwards. While the broker doesn't answer,
// things stay as they are.
func Obey(ctx context.Context, b *broker.Broker, run func(context.Context) error) error {
	for {
		for {
			by, err := pausedBy(ctx, b)
			if by == "" && err == nil {
				break
			}
			if err == nil {
				// The next round says it again.
				_, _ = b.Bucket(broker.BucketLeases).Put(ctx, pausedPrefix+b.Config.Process.ID, []byte(by))
			}
			if !broker.Sleep(ctx, pauseLook/2) {
				return nil
			}
		}
		running, stop := context.WithCancel(ctx)
		go func() {
			for broker.Sleep(running, pauseLook) {
				by, _ := pausedBy(running, b)
				if by != "" {
					b.Config.Logger.Info("pausing for a backup")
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
