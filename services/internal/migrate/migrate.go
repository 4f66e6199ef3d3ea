// Package migrate opens what an earlier release stored, and keeps two formats from running together: a replica rewrites
// what it reads, so an older one would drop the fields that it doesn't know.
//
// Format 2 reads format 1's messages and catalog entries as they are. The step between them is therefore the streams'
// settings and stamps, which broker.SetUp brings up to date, and the history's schema, which migrates when it is opened.
// Callers open the history only after Open has returned.
package migrate

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// lookEvery is how often a process that waits for older ones looks again.
const lookEvery = 250 * time.Millisecond

// Open connects, waits until no process of an older format is running, and brings the broker to this format.
// It calls waiting, if that is set, with whom it waits for.
func Open(ctx context.Context, cfg broker.Config, waiting func(reason error)) (_ *broker.Broker, err error) {
	b, err := broker.Dial(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.Close()
		}
	}()
	ctx = broker.Patient(ctx)
	var stored int
	err = b.Retry(ctx, "read the stored format", func() (err error) {
		stored, err = b.StoredFormat(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if stored == 0 {
		return b, b.SetUp(ctx)
	}

	w := waiter{broker: b, log: cfg.Logger, waiting: waiting, upgrading: stored < broker.Format}
	// Nothing is changed while they run, so the upgrade can still be called off.
	if err := w.awaitOlder(ctx); err != nil {
		return nil, err
	}
	if err := b.SetUp(ctx); err != nil || !w.upgrading {
		return b, err
	}
	cfg.Logger.Info("upgraded the broker", "from_format", stored, "to_format", broker.Format)
	// An older process refuses to start from the first new stamp on, but one may have started just before.
	return b, w.awaitOlder(ctx)
}

// Check returns a permanent error if this process must stop because another format is in use. An older process can be
// back without a restart, after a pause or a partition, and knows no better; then the newer one restarts, and waits.
func Check(ctx context.Context, b *broker.Broker) error {
	if _, err := b.StoredFormat(ctx); err != nil {
		return err
	}
	older, err := olderProcesses(ctx, b)
	if err == nil && len(older) > 0 {
		err = broker.Permanent(fmt.Errorf("%s is running, and formats never run together: stop it", older[0]))
	}
	return err
}

type waiter struct {
	broker    *broker.Broker
	log       *slog.Logger
	waiting   func(error)
	upgrading bool
}

func (w waiter) awaitOlder(ctx context.Context) error {
	var said string
	for {
		var older []string
		err := w.broker.Retry(ctx, "look for older replicas", func() (err error) {
			older, err = w.older(ctx)
			return err
		})
		if err != nil || len(older) == 0 {
			return err
		}
		reason := fmt.Errorf("waiting to run format %d until these have stopped: %s", broker.Format, strings.Join(older, ", "))
		if reason.Error() != said {
			said = reason.Error()
			w.log.Warn(said)
			if w.waiting != nil {
				w.waiting(reason)
			}
		}
		if !broker.Sleep(ctx, lookEvery) {
			return fmt.Errorf("%w (%w)", reason, ctx.Err())
		}
	}
}

// older asks for connections first: they have addresses, and include a process that is starting or paused. An account
// may forbid that question, and mirrors tell without it.
func (w waiter) older(ctx context.Context) ([]string, error) {
	if w.upgrading {
		if connections, err := formatOneConnections(ctx, w.broker); err != nil || len(connections) > 0 {
			return connections, err
		}
	}
	return olderProcesses(ctx, w.broker)
}

func olderProcesses(ctx context.Context, b *broker.Broker) (older []string, err error) {
	processes, err := b.Processes(ctx)
	for _, p := range processes {
		if p.Format < broker.Format {
			older = append(older, p.String())
		}
	}
	return older, err
}
