package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const subjectMetadata = "subject"

// Route runs a Watermill handler on a queue until ctx ends, with up to concurrency messages in hand.
// An error hands the message back for later. A panic or a Permanent error sets it aside.
func (b *Broker) Route(ctx context.Context, queue Queue, concurrency int, handler message.NoPublishHandlerFunc) error {
	logger := watermill.NewSlogLoggerWithLevelMapping(b.Config.Logger, map[slog.Level]slog.Level{slog.LevelInfo: slog.LevelDebug})
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: AckWait}, logger)
	if err != nil {
		return err
	}
	work, cancel := Grace(ctx, 5*time.Second)
	defer cancel()
	poison, err := middleware.PoisonQueueWithFilter(asidePublisher{work, b}, SubjectAside, func(err error) bool {
		return IsPermanent(err) || errors.As(err, &middleware.RecoveredPanicError{})
	})
	if err != nil {
		return err
	}
	router.AddMiddleware(poison, middleware.Recoverer)
	sub := &subscriber{broker: b, queue: queue, work: work, slots: make(chan struct{}, concurrency)}
	router.AddConsumerHandler(queue.Name, queue.Stream, sub, handler)
	return errors.Join(router.Run(ctx), sub.Close())
}

// subscriber feeds a Router. watermill-nats's own subscribers hold one message in flight and drop acks at close.
type subscriber struct {
	broker *Broker
	queue  Queue
	// work outlasts the subscription, so that handlers in progress finish.
	work context.Context
	// slots bounds the Router, which starts a goroutine for every message.
	slots   chan struct{}
	running sync.WaitGroup
}

func (s *subscriber) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	out := make(chan *message.Message)
	s.running.Go(func() {
		defer close(out)
		s.broker.Consume(ctx, s.queue, cap(s.slots), func(batch []jetstream.Msg) {
			for _, msg := range batch {
				s.offer(ctx, msg, out)
			}
		})
	})
	return out, nil
}

func (s *subscriber) offer(ctx context.Context, msg jetstream.Msg, out chan<- *message.Message) {
	payload, err := Plain(msg.Headers(), msg.Data())
	if err != nil {
		s.broker.Reject(s.work, msg, err)
		return
	}
	handed := message.NewMessageWithContext(s.work, msg.Reply(), payload)
	handed.Metadata.Set(subjectMetadata, msg.Subject())
	s.slots <- struct{}{}
	select {
	case out <- handed:
	case <-ctx.Done():
		<-s.slots
		Nak(msg)
		return
	}
	s.running.Go(func() {
		defer func() { <-s.slots }()
		select {
		case <-handed.Acked():
			Ack(msg)
		case <-handed.Nacked():
			// The delay keeps a lasting fault from spinning. If it is lost, the ack wait does the same.
			_ = msg.NakWithDelay(time.Second)
		case <-s.work.Done():
			Nak(msg)
		}
	})
}

// Close waits until every message in hand is settled.
func (s *subscriber) Close() error {
	s.running.Wait()
	return nil
}

// asidePublisher is the poison queue.
type asidePublisher struct {
	ctx    context.Context
	broker *Broker
}

func (p asidePublisher) Publish(_ string, messages ...*message.Message) error {
	for _, msg := range messages {
		reason := errors.New(msg.Metadata.Get(middleware.ReasonForPoisonedKey))
		if err := p.broker.SetAside(p.ctx, msg.Metadata.Get(subjectMetadata), nats.Header{}, msg.Payload, reason); err != nil {
			return fmt.Errorf("set a message aside: %w", err)
		}
	}
	return nil
}

func (asidePublisher) Close() error { return nil }
