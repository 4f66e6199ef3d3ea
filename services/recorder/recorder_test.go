package recorder

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/request"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// rig is a recorder's surroundings: a real broker, catalog and history, and one channel.
type rig struct {
	*service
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
	cfg := Config{Broker: brokertest.New(t), Retention: time.Hour, Window: time.Hour, WindowSize: 1000, Logger: brokertest.Logger(t)}
	cfg.Catalog = must(catalog.Open(t.Context(), catalog.Config{Broker: cfg.Broker, Box: must(secret.NewBox(secret.NewEncryptionKey())), Logger: cfg.Logger}))
	t.Cleanup(cfg.Catalog.Close)
	cfg.History = must(history.Open(t.Context(), historytest.SQLiteURL(t)))
	t.Cleanup(func() { cfg.History.Close() })
	r := &rig{service: &service{Config: cfg}, t: t, channel: &catalog.Channel{ID: uuid.NewString(), ProjectID: uuid.NewString()}}
	r.check(cfg.Catalog.Channels.Put(t.Context(), r.channel))
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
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
		Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{Txid: "0x1"}},
	}
}

func batchOf(notifications ...*pb.Notification) *pb.Batch {
	var deliveries []batch.Delivery
	for _, n := range notifications {
		deliveries = append(deliveries, batch.First(n, batch.Whole([]byte(`{},"references":{}`))))
	}
	return batch.Pack(deliveries)[0]
}

func firstAttempts(notifications ...*pb.Notification) broker.Message {
	return broker.BatchMessage(broker.PrefixFirst+broker.PartitionEvents, batchOf(notifications...))
}

// claim asks as a dispatcher does, and returns the notifications' ids.
func (r *rig) claim() (ids []string) {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	var answer pb.Claimed
	r.check(request.AskRecorder(ctx, r.Broker, broker.SubjectClaim, &pb.Claim{Wants: []*pb.Want{{ChannelId: r.channel.ID, Count: 10}}}, &answer))
	for _, d := range must(batch.Read(answer.GetBatch())) {
		ids = append(ids, d.GetNotification().GetId())
	}
	return ids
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

func (r *rig) inHistory() int {
	count := must(r.History.Parked.Count(r.t.Context(), time.Now()))[r.channel.ID]
	return count.Due + count.Later
}

func (r *rig) recorded() int {
	rows, _, err := r.History.Notifications(r.t.Context(), history.Scope{ProjectID: r.channel.ProjectID}, history.Filter{}, sqldb.Page{})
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
	r.publish(firstAttempts(r.notification()), broker.Message{Subject: broker.PrefixFirst + "x", Data: []byte("\xff")},
		broker.Message{Subject: broker.SubjectAttempts, Data: []byte("\xff")}, firstAttempts(r.notification()))
	r.start()
	r.await("recorded", 2, r.recorded)
	r.await("set aside", 2, r.stored(broker.StreamAside))
}

func TestADeferredBatchParksOnlyWhatTheHistoryLacks(t *testing.T) {
	r := setup(t)
	known, fresh := r.notification(), r.notification()
	r.check(r.History.Write(t.Context(), history.Batch{Batches: []*pb.Batch{batchOf(known)}}))
	deferred := broker.BatchMessage(broker.PrefixDeferred+broker.PartitionEvents, batchOf(known, fresh))
	r.publish(deferred, deferred)
	r.start()
	r.check(r.Broker.Await(t.Context(), broker.QueueRecordDeferred))
	if got := r.claim(); !slices.Equal(got, []string{fresh.GetId()}) {
		t.Errorf("claimed %v, want only %s", got, fresh.GetId())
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
		r.publish(firstAttempts(r.notification()))
	}
	r.finish(broker.QueueRecordBatches, 10)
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
			r.publish(firstAttempts(r.notification()))
		}
		r.finish(broker.QueueRecordBatches, step.more)
		r.finish(broker.QueueFirstAttempts, step.more)
		r.check(r.trim(t.Context(), time.Hour, time.Now().Add(time.Minute)))
		if got := r.stored(broker.StreamNotifications)(); got != step.want {
			t.Errorf("after %d more, %d are left, want %d", step.more, got, step.want)
		}
	}
}

func TestAParkedRetryIsDueOnceItsChannelIsEnabled(t *testing.T) {
	r := setup(t)
	first, second, later := r.notification(), r.notification(), r.notification()
	var outcomes broker.Outcomes
	for n, dueAt := range map[*pb.Notification]int64{first: 1, second: 2, later: time.Now().Add(time.Hour).UnixNano()} {
		outcomes.Parked(&pb.Parked{ChannelId: r.channel.ID, NotificationId: n.GetId(), Attempt: 2, DueAt: dueAt})
	}
	r.publish(append(outcomes.Messages(), firstAttempts(later, second, first))...)
	r.start()
	r.check(r.Broker.Await(t.Context(), broker.QueueRecordBatches, broker.QueueRecordOutcomes))
	if got := r.claim(); !slices.Equal(got, []string{first.GetId(), second.GetId()}) {
		t.Errorf("claimed %v, want the first and then the second", got)
	}
	r.change(func(c *catalog.Channel) { c.Enable(time.Now()) })
	r.await("claimed after enabling", 1, func() int { return len(r.claim()) })

	r.check(r.Catalog.DeleteChannel(t.Context(), r.channel, time.Now()))
	r.await("left of a deleted channel", 0, r.inHistory)
}

func TestADeletedChannelIsForgottenOnceNothingReadsAsCancelled(t *testing.T) {
	r := setup(t)
	unused, recent := &catalog.Channel{ID: uuid.NewString(), ProjectID: r.channel.ProjectID}, &catalog.Channel{ID: uuid.NewString(), ProjectID: r.channel.ProjectID}
	long := time.Now().Add(-2 * deletedFor)
	r.check(errors.Join(
		r.History.Write(t.Context(), history.Batch{Batches: []*pb.Batch{batchOf(r.notification())}}),
		r.Catalog.DeleteChannel(t.Context(), r.channel, long), r.Catalog.DeleteChannel(t.Context(), unused, long), r.Catalog.DeleteChannel(t.Context(), recent, time.Now()),
		r.forgetDeleted(t.Context(), []string{r.channel.ID, unused.ID, recent.ID}),
	))
	for channel, want := range map[*catalog.Channel]bool{r.channel: true, recent: true, unused: false} {
		if kept := r.Catalog.Channels.Get(channel.ID) != nil; kept != want {
			t.Errorf("%s: kept is %t", channel.ID, kept)
		}
	}
}
