package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/dupwindow"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// The consumers of formats 1 and 2 that format 3 lacks.
var (
	oldDispatcher    = broker.Queue{Stream: broker.StreamNotifications, Name: "dispatcher"}
	oldRecorder      = broker.Queue{Stream: broker.StreamNotifications, Name: "recorder"}
	oldChainRecorder = broker.Queue{Stream: broker.StreamChains, Name: "recorder"}
)

// converter turns the messages of formats 1 and 2 into those of format 3.
//
// It stores what some old messages become, and then removes them, so it needs little room and may be killed anywhere.
// What is converted twice is still sent once: every delivery goes through the history's table, which holds one row for
// each attempt and knows what has been sent. For the same reason two converters may run at once.
type converter struct {
	broker  *broker.Broker
	catalog *catalog.Catalog
	owners  *ownerFinder
	// marks is the stream behind the bucket of resends, if that has any.
	marks jetstream.Stream
	// laneStarts has the time of the first notification that is left in each outbound endpoint's lane that was read.
	laneStarts map[string]int64
}

func upgrade(ctx context.Context, cfg Config, b *broker.Broker) error {
	found, err := layout.Attach(ctx, b)
	if err != nil || found.Format == broker.Format {
		return err
	}
	began := time.Now()
	cfg.say(fmt.Errorf("upgrading the broker from format %d to %d", found.Format, broker.Format))
	// A wrong key or a loss is refused while the earlier release can still start.
	mirror, err := catalog.Open(ctx, catalog.Config{Broker: b, Box: cfg.Box, Logger: cfg.Broker.Logger})
	if err != nil {
		return err
	}
	defer mirror.Close()
	if !found.IsUpgrading {
		if err := integrity.CheckWhole(ctx, b); err != nil {
			return err
		}
	}
	if cfg.BeforeUpgrade != nil {
		if err := cfg.BeforeUpgrade(); err != nil {
			return broker.Permanent(err)
		}
	}
	if err := layout.BeginUpgrade(ctx, b); err != nil {
		return err
	}
	// An older process refuses to start from now on, but one may have started just before.
	if err := awaitOlder(ctx, cfg, b, true); err != nil {
		return err
	}
	c := newConverter(b, mirror)
	defer c.owners.close()
	if err := c.convert(ctx); err != nil {
		return err
	}
	if err := layout.SetUp(ctx, b); err != nil {
		return err
	}
	cfg.Broker.Logger.Info("upgraded the broker", "from_format", found.Format, "to_format", broker.Format,
		"took", time.Since(began).Round(time.Millisecond))
	return nil
}

func newConverter(b *broker.Broker, mirror *catalog.Catalog) *converter {
	return &converter{broker: b, catalog: mirror, owners: &ownerFinder{broker: b, box: mirror.Box}, laneStarts: map[string]int64{}}
}

func (c *converter) convert(ctx context.Context) error {
	// The first step that removes notifications frees the room for the rest. A row in the history's table comes after
	// its notification.
	for _, step := range []struct {
		what string
		run  func(context.Context) error
	}{
		{"read the marks of resends", c.findMarks},
		{"remove the finished notifications", c.removeFinished},
		{"convert the failures", c.convertFailures},
		{"convert the notifications", c.convertNotifications},
		{"convert the lanes", c.convertWaiting(layout.StreamLanes)},
		{"convert the checks", c.convertChecks},
		{"convert the retries", c.convertWaiting(broker.StreamRetries)},
		{"convert what the recorder had not read of the chains", c.convertUnrecorded},
		{"convert the chains' state", c.convertChainState},
		{"wait out the duplicate window", c.awaitWindow},
		// A timer may have been firing while the others were removed.
		{"convert the last retries", c.convertWaiting(broker.StreamRetries)},
		{"remove what is retired", c.removeRetired},
	} {
		c.broker.Config.Logger.Info("upgrading", "step", step.what)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

// awaitWindow lets the last record grow old enough for a producer to ask the history about it. A producer takes the
// most recent ones to be in its duplicate window, which starts empty.
func (c *converter) awaitWindow(ctx context.Context) error {
	ingest, err := c.broker.JS.Stream(ctx, broker.StreamIngest)
	if err != nil {
		return err
	}
	info := ingest.CachedInfo()
	age := max(info.TimeStamp.Sub(info.State.LastTime), 0)
	broker.Sleep(ctx, dupwindow.Min-age)
	return ctx.Err()
}

func (c *converter) removeRetired(ctx context.Context) error {
	for _, queue := range []broker.Queue{oldDispatcher, oldRecorder, oldChainRecorder} {
		err := c.broker.JS.DeleteConsumer(ctx, queue.Stream, queue.Name)
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
	}
	return layout.DeleteStreams(ctx, c.broker, layout.Retired()...)
}
