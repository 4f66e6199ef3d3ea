package producer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/lease"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	batchMessages = 1024
	tidyEvery     = 15 * time.Second
	// stopGrace is how long a batch in hand has to finish.
	stopGrace = 10 * time.Second
)

// applier is the logic of one partition. After an error it is thrown away, and a new one starts from what is stored.
type applier interface {
	// apply stores everything that follows from the messages.
	apply(ctx context.Context, batch []input) error
	// tidy forgets what is no longer needed, and says what the broker can drop.
	tidy(ctx context.Context) ([]purge, error)
}

// input is an ingest message.
type input struct {
	jetstream.Msg
	sequence uint64
	// at is when the broker stored it.
	at    int64
	trace telemetry.Trace
}

// work runs a partition until ctx ends.
func (s *service) work(ctx context.Context, subject string) {
	// Retry ends only with ctx.
	_ = s.Broker.Retry(ctx, "apply "+subject, func() error {
		held, err := lease.Acquire(ctx, s.Broker, "partition."+broker.Token(subject))
		if err != nil {
			return err
		}
		work, cancel := broker.Grace(ctx, stopGrace)
		var keeping sync.WaitGroup
		keeping.Go(func() { held.Keep(work, cancel) })
		defer keeping.Wait()
		defer cancel()
		return s.session(ctx, work, subject, held)
	})
}

// session applies messages in order until ctx ends, or until the order is in doubt.
func (s *service) session(ctx, work context.Context, subject string, held *lease.Lease) error {
	consumer, err := s.freshConsumer(work, subject)
	if err != nil {
		return err
	}
	logic, err := s.newApplier(work, subject)
	if err != nil {
		return err
	}
	defer s.gauges.forget(logic)
	logic, stopAnswering, err := answerBetweenSteps(logic, held)
	if err != nil {
		return err
	}
	defer stopAnswering()
	feed, err := broker.NewFeed(consumer, batchMessages)
	if err != nil {
		return err
	}
	// The next session's consumer delivers whatever is left.
	defer feed.Stop()

	tidier := &tidier{service: s, subject: subject, logic: logic, lease: held}
	defer tidier.purging.Wait()
	tidyNow := func() {
		tidier.begin(work)
		tidier.purging.Wait()
	}
	var delivered uint64
	for {
		round, cancel := context.WithTimeout(ctx, tidyEvery)
		stop := context.AfterFunc(work, cancel)
		err := s.applyUntil(round, work, feed, func(batch []jetstream.Msg) error {
			inputs, repeats, err := inOrder(batch, &delivered)
			if err != nil {
				return err
			}
			for _, in := range inputs {
				// Its bytes may be written twice: as a stored transaction, and in a batch.
				s.spare.Take(2 * len(in.Data()))
			}
			// When storage is tight, each message waits for room, and frees its own before the next.
			for len(inputs) > 0 {
				part := inputs
				if s.spare.IsOut() {
					part = inputs[:1]
					err = s.awaitRoom(ctx, tidyNow)
					if err != nil {
						return err
					}
				}
				if err := applyAndAck(work, held, logic, part); err != nil {
					return err
				}
				inputs = inputs[len(part):]
			}
			broker.Ack(repeats...)
			return nil
		})
		stop()
		cancel()
		err = errors.Join(err, ctx.Err(), work.Err())
		if err != nil {
			return err
		}
		tidier.begin(work)
	}
}

func (s *service) applyUntil(round, work context.Context, feed *broker.Feed, apply func([]jetstream.Msg) error) error {
	for {
		batch, err := feed.Next(round)
		if err != nil {
			return unlessOver(round, err)
		}
		// This is what makes an answered change apply to everything published after the answer.
		if err := s.Catalog.CatchUp(work); err != nil {
			return err
		}
		if err := apply(batch); err != nil {
			return err
		}
	}
}

func applyAndAck(ctx context.Context, held *lease.Lease, logic applier, inputs []input) error {
	if !held.IsValid() {
		return errors.New("the partition's lease ran out")
	}
	if err := logic.apply(ctx, inputs); err != nil {
		return err
	}
	for _, in := range inputs {
		broker.Ack(in.Msg)
	}
	return nil
}

func unlessOver(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// inOrder refuses a batch that follows a lost message. With none lost, a repeat is of a message that this session has
// already had, and kept past the ack wait.
func inOrder(batch []jetstream.Msg, delivered *uint64) (inputs []input, repeats []jetstream.Msg, err error) {
	inputs = make([]input, 0, len(batch))
	for _, msg := range batch {
		meta, err := msg.Metadata()
		if err != nil {
			return nil, nil, err
		}
		*delivered++
		if meta.Sequence.Consumer != *delivered {
			return nil, nil, errors.New("a message came out of order")
		}
		if meta.NumDelivered > 1 {
			repeats = append(repeats, msg)
			continue
		}
		trace := telemetry.Extract(broker.Header(msg.Headers(), "traceparent"), broker.Header(msg.Headers(), "tracestate"))
		inputs = append(inputs, input{msg, meta.Sequence.Stream, meta.Timestamp.UnixNano(), trace})
	}
	return inputs, repeats, nil
}

// freshConsumer replaces the partition's consumer. An old one would hand out new messages before the unacknowledged
// ones; a new one starts at the oldest message left in the queue.
func (s *service) freshConsumer(ctx context.Context, subject string) (jetstream.Consumer, error) {
	name := "producer-" + broker.Token(subject)
	if err := s.Broker.JS.DeleteConsumer(ctx, broker.StreamIngest, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, fmt.Errorf("replace the consumer: %w", err)
	}
	return s.Broker.MakeConsumer(ctx, broker.StreamIngest, jetstream.ConsumerConfig{
		Durable: name, Description: subject, FilterSubject: subject, InactiveThreshold: 10 * time.Minute,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: broker.AckWait, MaxAckPending: 4 * batchMessages,
	})
}

func (s *service) newApplier(ctx context.Context, subject string) (applier, error) {
	if subject == broker.SubjectEvents {
		out, err := s.loadOutbox(ctx, broker.PartitionEvents)
		return &eventApplier{service: s, out: out, listeners: map[string]listeners{}}, err
	}
	gid, ok := strings.CutPrefix(subject, broker.PrefixIngestChain)
	if ok && record.IsChainGID(gid) {
		return s.loadChain(ctx, gid)
	}
	return strayApplier{s}, nil
}

// strayApplier takes the messages of a subject that means nothing.
type strayApplier struct{ *service }

func (a strayApplier) apply(ctx context.Context, batch []input) error {
	for _, in := range batch {
		reason := fmt.Errorf("the subject must be %s or %s<chain_gid>", broker.SubjectEvents, broker.PrefixIngestChain)
		if err := a.setAside(ctx, in, reason); err != nil {
			return err
		}
	}
	return nil
}

func (strayApplier) tidy(context.Context) ([]purge, error) { return nil, nil }

func (s *service) setAside(ctx context.Context, in input, reason error) error {
	return s.Broker.SetAside(ctx, in.Subject(), in.Headers(), in.Data(), reason)
}
