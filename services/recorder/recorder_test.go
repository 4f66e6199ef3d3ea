package recorder

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// rig is a recorder's surroundings: a real broker, catalog and history, and one channel.
type rig struct {
	service
	t       *testing.T
	channel *catalog.Channel
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func setup(t *testing.T) *rig {
	t.Parallel()
	cfg := Config{Broker: brokertest.New(t), Retention: time.Hour, Window: time.Hour, WindowSize: 1000, HeldLimit: 3, Logger: brokertest.Logger(t)}
	cfg.Catalog = must(catalog.Open(t.Context(), catalog.Config{Broker: cfg.Broker, Box: must(secret.NewBox(secret.NewEncryptionKey())), Logger: cfg.Logger}))
	t.Cleanup(cfg.Catalog.Close)
	cfg.History = must(history.Open(t.Context(), historytest.SQLiteURL(t)))
	t.Cleanup(func() { cfg.History.Close() })
	r := &rig{service: service{Config: cfg}, t: t, channel: &catalog.Channel{ID: uuid.NewString(), ProjectID: uuid.NewString()}}
	r.check(cfg.Catalog.Channels.Put(t.Context(), r.channel))
	return r
}

func (r *rig) check(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := Run(ctx, r.Config); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

func (r *rig) notification() *pb.Notification {
	return &pb.Notification{
		Id: uuid.NewString(), ProjectId: r.channel.ProjectID, ChannelId: r.channel.ID, CreatedAt: time.Now().UnixNano(),
		Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{Txid: "0x1", Item: []byte("{}"), References: []byte("{}")}},
	}
}

func (r *rig) publish(messages ...broker.Message) {
	r.t.Helper()
	r.check(r.Broker.Publish(r.t.Context(), messages...))
}

// await waits for a count to be what is wanted.
func (r *rig) await(what string, want int, count func() int) {
	r.t.Helper()
	for began := time.Now(); count() != want; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			r.t.Fatalf("%s: %d, want %d", what, count(), want)
		}
	}
}

func (r *rig) stored(stream string) func() int {
	return func() int { return int(must(r.Broker.Info(r.t.Context(), stream)).Msgs) }
}

func (r *rig) inLane() int { return int(must(r.Broker.Lanes(r.t.Context()))[r.channel.ID]) }

func (r *rig) inHistory() int {
	count := must(r.History.CountParked(r.t.Context(), time.Now()))[r.channel.ID]
	return count.Due + count.Later
}

func (r *rig) recorded() int {
	rows, _, err := r.History.Notifications(r.t.Context(), history.Scope{ProjectID: r.channel.ProjectID}, history.Filter{}, history.Page{})
	r.check(err)
	return len(rows)
}

func (r *rig) change(change func(*catalog.Channel)) {
	must(r.Catalog.Channels.Update(r.t.Context(), r.channel.ID, func(c *catalog.Channel) error {
		change(c)
		return nil
	}))
}

func TestAnUnreadableMessageIsSetAsideAndTheRestAreRecorded(t *testing.T) {
	r := setup(t)
	r.publish(broker.FirstAttempt(r.notification(), 0), broker.Message{Subject: broker.PrefixNotification + "x", Data: []byte("\xff")},
		broker.Message{Subject: broker.SubjectOverflow, Data: []byte("\xff")}, broker.FirstAttempt(r.notification(), 0))
	r.start()
	r.await("recorded", 2, r.recorded)
	r.await("set aside", 2, r.stored(broker.StreamAside))
}

func TestACheckQueuesOnlyWhatTheHistoryLacks(t *testing.T) {
	r := setup(t)
	known, fresh := r.notification(), r.notification()
	r.check(r.History.Write(t.Context(), history.Batch{Notifications: []*pb.Notification{known}}))
	for _, n := range []*pb.Notification{known, fresh, fresh} {
		r.publish(broker.Message{Subject: broker.SubjectCheck, Body: broker.FirstAttempt(n, 0).Body})
	}
	r.start()
	r.await("checks", 0, r.stored(broker.StreamChecks))
	queued := must(r.Broker.Subjects(t.Context(), broker.StreamNotifications, broker.PrefixNotification+"*"))
	if len(queued) != 1 || queued[broker.PrefixNotification+fresh.GetId()] != 1 {
		t.Errorf("queued %v, want only %s", queued, fresh.GetId())
	}
}

func (r *rig) finish(queue broker.Queue, count int) {
	consumer := must(r.Broker.JS.Consumer(r.t.Context(), queue.Stream, queue.Name))
	for range count {
		r.check(must(consumer.Next()).DoubleAck(r.t.Context()))
	}
}

func TestTrimmingStaysBehindTheDispatcher(t *testing.T) {
	r := setup(t)
	for range 10 {
		r.publish(broker.FirstAttempt(r.notification(), 0))
	}
	r.finish(broker.QueueRecordNotifications, 10)
	r.finish(broker.QueueFirstAttempts, 4)
	for _, step := range []struct {
		after time.Duration
		want  int
	}{{time.Second, 10}, {48 * time.Hour, 6}} {
		r.check(r.trim(t.Context(), time.Hour, time.Now().Add(step.after)))
		if got := r.stored(broker.StreamNotifications)(); got != step.want {
			t.Errorf("after %s, %d are left, want %d", step.after, got, step.want)
		}
	}
}

func TestAWindowPastItsSizeLosesAFifth(t *testing.T) {
	r := setup(t)
	r.WindowSize = 20
	// The newest message outside the window stays too.
	for _, step := range []struct{ more, want int }{{20, 20}, {1, 17}, {3, 20}, {5, 17}} {
		for range step.more {
			r.publish(broker.FirstAttempt(r.notification(), 0))
		}
		r.finish(broker.QueueRecordNotifications, step.more)
		r.finish(broker.QueueFirstAttempts, step.more)
		r.check(r.trim(t.Context(), time.Hour, time.Now().Add(time.Minute)))
		if got := r.stored(broker.StreamNotifications)(); got != step.want {
			t.Errorf("after %d more, %d are left, want %d", step.more, got, step.want)
		}
	}
}

func TestWhatOverflowsComesBackWhenItIsDue(t *testing.T) {
	r := setup(t)
	first, second, later := r.notification(), r.notification(), r.notification()
	r.publish(
		broker.Message{Subject: broker.SubjectOverflow, Body: &pb.Delivery{Notification: second, Attempt: 2, Version: "v1", DueAt: 2}},
		broker.Message{Subject: broker.SubjectOverflow, Body: &pb.Delivery{Notification: later, Attempt: 2, DueAt: time.Now().Add(time.Hour).UnixNano()}},
		broker.Message{Subject: broker.SubjectOverflow, Body: &pb.Delivery{Notification: first, Attempt: 1, DueAt: 1}},
	)
	r.change(func(c *catalog.Channel) { c.Disable(catalog.DisabledByTenant, time.Now()) })
	r.start()
	r.await("in the history", 3, r.inHistory)
	r.change(func(c *catalog.Channel) { c.Enable(time.Now()) })
	r.await("in the lane", 2, r.inLane)
	r.await("left in the history", 1, r.inHistory)

	var got []string
	r.check(r.Broker.Scan(t.Context(), broker.StreamLanes, broker.PrefixLane+r.channel.ID, func(msg *jetstream.RawStreamMsg) error {
		d, err := broker.DecodeDelivery(msg.Header, msg.Data)
		got = append(got, d.GetNotification().GetId()+d.GetVersion())
		return err
	}))
	if got[0] != first.GetId() || got[1] != second.GetId()+"v1" {
		t.Errorf("the lane has %v, want the first and then the second with its version", got)
	}
}

func TestADisabledChannelsLaneIsBoundedAndADeletedOnesIsEmptied(t *testing.T) {
	r := setup(t)
	r.change(func(c *catalog.Channel) { c.Disable(catalog.DisabledByTenant, time.Now()) })
	for range 10 {
		r.publish(broker.Message{Subject: broker.PrefixLane + r.channel.ID, Body: broker.FirstAttempt(r.notification(), 0).Body})
	}
	r.start()
	r.await("in the history", 10-r.HeldLimit, r.inHistory)
	r.await("in the lane", r.HeldLimit, r.inLane)
	r.check(r.Catalog.DeleteChannel(t.Context(), r.channel, time.Now()))
	r.await("left anywhere", 0, func() int { return r.inLane() + r.inHistory() })
}

func TestADeletedChannelIsForgottenOnceNothingReadsAsCancelled(t *testing.T) {
	r := setup(t)
	unused, recent := &catalog.Channel{ID: uuid.NewString(), ProjectID: r.channel.ProjectID}, &catalog.Channel{ID: uuid.NewString(), ProjectID: r.channel.ProjectID}
	long := time.Now().Add(-2 * deletedFor)
	r.check(errors.Join(
		r.History.Write(t.Context(), history.Batch{Notifications: []*pb.Notification{r.notification()}}),
		r.Catalog.DeleteChannel(t.Context(), r.channel, long), r.Catalog.DeleteChannel(t.Context(), unused, long), r.Catalog.DeleteChannel(t.Context(), recent, time.Now()),
		r.forgetDeleted(t.Context(), []string{r.channel.ID, unused.ID, recent.ID}),
	))
	for channel, want := range map[*catalog.Channel]bool{r.channel: true, recent: true, unused: false} {
		if kept := r.Catalog.Channels.Get(channel.ID) != nil; kept != want {
			t.Errorf("%s: kept is %t", channel.ID, kept)
		}
	}
}
