package catalog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/process"
)

const (
	// syncEvery keeps the mirror fresh enough for Fresh to cost nothing.
	syncEvery = 250 * time.Millisecond
	// maxStaleness is below the second within which a revoked key must stop working.
	maxStaleness = 750 * time.Millisecond
	// stallLimit is how long the mirror may be behind and receive nothing before it subscribes again.
	stallLimit = 2 * time.Second
	// maxStalls in a row fail a Sync. Together they outlast a few subscriptions that get no answer.
	maxStalls = 8
	// The server is taken for lost after two heartbeats.
	heartbeatEvery = 3 * time.Second
	// resubscribeWait keeps a subscription that fails at once from spinning.
	resubscribeWait = 50 * time.Millisecond
)

var stream = broker.BucketStream(broker.BucketCatalog)

// mirror is the progress of the copy in memory.
type mirror struct {
	// applied is the last sequence applied, received counts the changes and gaps the sequences skipped on the way.
	// Catalog.mu guards them, and progress, which is closed at the next change.
	applied  uint64
	received uint64
	gaps     uint64
	progress chan struct{}

	revision atomic.Uint64
	// syncedAt is when the last Sync that succeeded began.
	syncedAt atomic.Pointer[time.Time]
	// lastSync holds the latest Sync's result while no other is under way.
	lastSync chan syncResult
	stalled  chan struct{}
	stop     context.CancelFunc
	running  sync.WaitGroup
}

type syncResult struct {
	began time.Time
	err   error
}

func (c *Catalog) startMirror() {
	ctx, stop := context.WithCancel(context.Background())
	c.stop, c.stalled = stop, make(chan struct{})
	c.syncedAt.Store(&time.Time{})
	c.lastSync = make(chan syncResult, 1)
	c.lastSync <- syncResult{}
	c.running.Go(func() { c.broker.Every(ctx, resubscribeWait, "follow the catalog", c.follow) })
	c.running.Go(func() {
		for broker.Sleep(ctx, syncEvery) {
			if c.Age() >= syncEvery {
				// A failure shows as age, to those that care.
				_ = c.Sync(ctx)
			}
		}
	})
}

// Close stops following.
func (c *Catalog) Close() {
	c.stop()
	c.running.Wait()
}

// follow applies changes until the subscription is in doubt. A client's own watcher can miss changes after a broker
// restart; here Sync notices that, and a new subscription resumes from the last sequence applied.
func (c *Catalog) follow(ctx context.Context) error {
	applied, _ := c.position()
	consumer, release, err := process.FollowCatalog(ctx, c.broker, applied+1)
	defer release()
	if err != nil {
		return err
	}
	subscribed, doubt := context.WithCancel(ctx)
	defer doubt()
	next := uint64(1)
	pull, err := consumer.Consume(
		func(msg jetstream.Msg) {
			meta, err := msg.Metadata()
			if err != nil || meta.Sequence.Consumer != next {
				// One was lost on the way, so none after it counts.
				doubt()
				return
			}
			next++
			c.receive(msg, meta)
		},
		jetstream.PullMaxMessagesWithBytesLimit(4096, 16<<20),
		jetstream.PullHeartbeat(heartbeatEvery),
		jetstream.ConsumeErrHandler(func(jetstream.ConsumeContext, error) { doubt() }),
	)
	if err != nil {
		return err
	}
	defer pull.Stop()
	select {
	case <-subscribed.Done():
		return ctx.Err()
	case <-c.stalled:
		return errors.New("no changes arrive")
	}
}

func (c *Catalog) receive(msg jetstream.Msg, meta *jetstream.MsgMetadata) {
	kind, key, _ := strings.Cut(strings.TrimPrefix(msg.Subject(), broker.BucketPrefix(broker.BucketCatalog)), ".")
	value := msg.Data()
	if len(value) == 0 {
		value = nil
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if meta.Sequence.Stream <= c.applied {
		return
	}
	table := c.kinds[kind]
	if table != nil {
		if err := table.apply(key, value, meta.Sequence.Stream); err != nil {
			c.log.Error("skipped an unreadable catalog entry", "kind", kind, "key", key, "error", err)
		}
	}
	c.received++
	if value == nil {
		c.noteDeletion(kind, key)
	}
	if meta.Sequence.Stream > c.applied+1 {
		c.gaps++
	}
	c.applied = meta.Sequence.Stream
	if c.progress != nil {
		close(c.progress)
		c.progress = nil
	}
}

func (c *Catalog) position() (applied, gaps uint64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.applied, c.gaps
}

// Sync returns once the mirror holds every change made before the call. Calls that wait together share one request.
func (c *Catalog) Sync(ctx context.Context) error {
	called := time.Now()
	var last syncResult
	select {
	case last = <-c.lastSync:
		defer func() { c.lastSync <- last }()
	case <-ctx.Done():
		return fmt.Errorf("catch up with the catalog: %w", ctx.Err())
	}
	if last.began.After(called) {
		return last.err
	}
	began := time.Now()
	err := c.sync(ctx, began)
	// That this caller gave up is no answer for the others.
	if ctx.Err() == nil {
		last = syncResult{began, err}
	}
	return err
}

func (c *Catalog) sync(ctx context.Context, began time.Time) error {
	if err := c.CheckAway(); err != nil {
		return err
	}
	for {
		_, gapsBefore := c.position()
		state, err := c.broker.Info(ctx, stream)
		if err != nil {
			return err
		}
		if err := c.await(ctx, state.LastSeq); err != nil {
			return err
		}
		// A skipped sequence was overwritten, perhaps by a change beyond LastSeq. The mirror would then hold
		// neither value of that key, so go round again.
		_, gaps := c.position()
		if gaps == gapsBefore {
			c.revision.Store(state.LastSeq)
			c.syncedAt.Store(&began)
			return nil
		}
	}
}

func (c *Catalog) await(ctx context.Context, sequence uint64) error {
	for stalls := 0; stalls < maxStalls; {
		c.mu.Lock()
		if c.applied >= sequence {
			c.mu.Unlock()
			return nil
		}
		if c.progress == nil {
			c.progress = make(chan struct{})
		}
		progress := c.progress
		c.mu.Unlock()

		select {
		case <-progress:
			stalls = 0
		case <-time.After(stallLimit):
			stalls++
			select {
			case c.stalled <- struct{}{}:
			default:
			}
		case <-ctx.Done():
			return fmt.Errorf("catch up with the catalog: %w", ctx.Err())
		}
	}
	return errors.New("the catalog's mirror is behind")
}

// Revision names a state of the catalog that the mirror has wholly reached.
func (c *Catalog) Revision() uint64 { return c.revision.Load() }

// Age is how long ago the mirror was last known to be complete.
func (c *Catalog) Age() time.Duration { return time.Since(*c.syncedAt.Load()) }

// Fresh makes sure that the mirror is less than a second old. It asks the broker only when something is amiss.
func (c *Catalog) Fresh(ctx context.Context) error {
	if c.Age() < maxStaleness {
		return nil
	}
	return c.Sync(ctx)
}

// CatchUp is Sync that tries until ctx ends.
func (c *Catalog) CatchUp(ctx context.Context) error {
	return c.broker.Retry(ctx, "catch up with the catalog", func() error { return c.Sync(ctx) })
}
