package parking

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// moveBatch is how many deliveries move between the broker and the history at once.
	moveBatch = 256
	// The Keeper looks for due deliveries every idleEvery, or every busyEvery while it finds some to move.
	idleEvery, busyEvery = 200 * time.Millisecond, 10 * time.Millisecond
	countEvery           = 10 * time.Second
)

// Keeper moves waiting deliveries between the broker and the history. Several may run at once.
type Keeper struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
	// A disabled channel's lane keeps up to HeldLimit deliveries, for up to HeldFor.
	HeldLimit int
	HeldFor   time.Duration
	Logger    *slog.Logger
}

// Run works until ctx ends.
func (k *Keeper) Run(ctx context.Context) error {
	serving, err := k.serveBodies(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = serving.Unsubscribe() }()
	var count atomic.Pointer[history.ParkedCount]
	defer telemetry.Gauge("chainbell.history.parked", "", "Deliveries that wait in the history, by whether they are due.", func(observe telemetry.Observe) {
		if c := count.Load(); c != nil {
			observe(float64(c.Due), "due", "true")
			observe(float64(c.Later), "due", "false")
		}
	})()

	var running sync.WaitGroup
	repeat := func(what string, pass func(context.Context) (time.Duration, error)) {
		running.Go(func() {
			for wait := time.Duration(0); broker.Sleep(ctx, wait); {
				// Retry ends only with ctx.
				_ = k.Broker.Retry(ctx, what, func() (err error) {
					wait, err = pass(ctx)
					return err
				})
			}
		})
	}
	repeat("bring parked deliveries back", k.refill)
	repeat("clear the lanes that are not read", func(ctx context.Context) (time.Duration, error) { return time.Second, k.clear(ctx) })
	repeat("count the parked deliveries", func(ctx context.Context) (time.Duration, error) {
		counts, err := k.History.CountParked(ctx, time.Now())
		var sum history.ParkedCount
		for _, c := range counts {
			sum.Due, sum.Later = sum.Due+c.Due, sum.Later+c.Later
		}
		count.Store(&sum)
		return countEvery, err
	})
	k.Broker.Consume(ctx, broker.QueueOverflow, 4*moveBatch, func(batch []jetstream.Msg) {
		rows, messages := k.rowsOf(ctx, batch)
		if k.Broker.Retry(ctx, "park in the history", func() error { return k.History.Park(ctx, rows) }) != nil {
			broker.Nak(messages...)
			return
		}
		broker.Ack(messages...)
	})
	running.Wait()
	return nil
}

// rowsOf reads messages of the lanes' stream, and sets aside those that it can't.
func (k *Keeper) rowsOf(ctx context.Context, batch []jetstream.Msg) (rows []history.Parked, readable []jetstream.Msg) {
	for _, msg := range batch {
		meta, err1 := msg.Metadata()
		delivery, err2 := broker.DecodeDelivery(msg.Headers(), msg.Data())
		data, err3 := proto.Marshal(delivery)
		if err := errors.Join(err1, err2, err3); err != nil {
			k.Broker.Reject(ctx, msg, err)
			continue
		}
		row := history.Parked{EndpointID: delivery.GetNotification().GetChannelId(), Sequence: meta.Sequence.Stream, DueAt: time.Unix(0, delivery.GetDueAt()), Data: data}
		rows, readable = append(rows, row), append(readable, msg)
	}
	return rows, readable
}

// isGone reports whether a lane's endpoint, or its project, no longer exists.
func (k *Keeper) isGone(ctx context.Context, id string) (bool, error) {
	gone := func() bool { return k.Catalog.Channels.Get(id).Gone() && k.Catalog.Projects.Get(id) == nil }
	if !gone() {
		return false, nil
	}
	// It may have been created too recently for this process's copy of the catalog to have it.
	err := k.Catalog.Sync(ctx)
	return err == nil && gone(), err
}

// clear empties the lanes of deleted endpoints. It also keeps a disabled channel from using up its project's share: what
// that holds past the limit, for long, or while the share is full moves to the history, where it expires with the retention.
func (k *Keeper) clear(ctx context.Context) error {
	b, err := survey(ctx, k.Broker, k.Catalog)
	if err != nil {
		return err
	}
	for id, count := range b.lanes {
		gone, err := k.isGone(ctx, id)
		switch channel := k.Catalog.Channels.Get(id); {
		case gone:
			err = k.Broker.Stream(broker.StreamLanes).Purge(ctx, jetstream.WithPurgeSubject(broker.PrefixLane+id))
		case err != nil || channel.Gone() || channel.Active():
		case !b.hasRoom(channel.ProjectID) || time.Since(channel.DisabledAt) > k.HeldFor:
			err = k.spill(ctx, id, int(count))
		default:
			err = k.spill(ctx, id, int(count)-k.HeldLimit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spill moves up to n deliveries from a disabled channel's lane to the history.
func (k *Keeper) spill(ctx context.Context, channelID string, n int) error {
	lane := Lane{broker: k.Broker, id: channelID}
	for n > 0 && !k.Catalog.Channels.Get(channelID).Active() {
		if err := k.History.Ping(ctx); err != nil {
			return err
		}
		batch, err := lane.Take(ctx, min(n, moveBatch))
		if len(batch) == 0 {
			return err
		}
		rows, messages := k.rowsOf(ctx, batch)
		if err := k.History.Park(ctx, rows); err != nil {
			broker.Nak(messages...)
			return err
		}
		broker.Ack(messages...)
		n -= len(batch)
	}
	return nil
}
