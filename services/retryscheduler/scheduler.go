// Package retryscheduler decides what follows a failed attempt: another, which the broker holds until it is due, or the
// end of the notification and of its channel. Nothing waits in this service's memory.
package retryscheduler

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/parking"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	concurrency = 256
	// MaxStep bounds a schedule's step, so that no wait can overflow or outlive the mark of a resend.
	MaxStep = 7 * 24 * time.Hour
)

var scheduled = telemetry.Counter("chainbell.retries.scheduled", "Retries that were scheduled.")

// Config is what the retry-scheduler needs. Each schedule has at least one step.
type Config struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	// Schedule is for channels, which have their own number of attempts.
	Schedule            []time.Duration
	OutboundSchedule    []time.Duration
	OutboundMaxAttempts int
	Logger              *slog.Logger
}

type service struct {
	Config
	lot *parking.Lot
}

// Run handles failures until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	if len(cfg.Schedule) == 0 || len(cfg.OutboundSchedule) == 0 {
		return errors.New("--retry-schedule and --outbound-retry-schedule each need a step")
	}
	var refused atomic.Bool
	full, err := cfg.Broker.OnFull(func() { refused.Store(true) })
	if err != nil {
		return err
	}
	defer func() { _ = full.Unsubscribe() }()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := service{cfg, parking.NewLot(cfg.Broker, cfg.Catalog)}
	watching.Go(func() { s.watchOverdue(ctx, &refused) })
	return cfg.Broker.Route(ctx, broker.QueueFailures, concurrency, s.handle)
}

func (s service) policyOf(channel *catalog.Channel) policy {
	p := policy{steps: s.Schedule, maxAttempts: channel.MaxAttempts, disables: channel.Profile().Disables}
	if channel.Outbound {
		p.steps, p.maxAttempts = s.OutboundSchedule, s.OutboundMaxAttempts
	}
	return p
}

// handle may see a failure twice. It then decides the same, and each of its writes drops its own repeat.
func (s service) handle(msg *message.Message) error {
	var f pb.Failure
	if err := errors.Join(proto.Unmarshal(msg.Payload, &f), broker.CheckDelivery(f.GetDelivery())); err != nil || f.GetAttempt().GetAttempt() == 0 {
		return broker.Permanent(errors.New("the message is not the failure of a scheduled attempt"))
	}
	ctx, attempt := msg.Context(), f.GetAttempt()
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	var messages []broker.Message
	if channel := s.Catalog.Channels.Get(attempt.GetChannelId()); !channel.Gone() {
		policy := s.policyOf(channel)
		wait, giveUp := policy.next(failure{
			attempt: int(attempt.GetAttempt()), status: int(attempt.GetStatusCode()), retryAfter: time.Duration(f.GetRetryAfter()),
			roll: float64(crc32.ChecksumIEEE([]byte(attempt.GetDeliveryId()))) / (math.MaxUint32 + 1),
		})
		var err error
		if giveUp == "" {
			messages = make([]broker.Message, 1)
			messages[0], err = s.lot.Retry(ctx, s.retry(ctx, &f, wait))
		} else {
			messages, err = s.giveUp(ctx, &f, giveUp, policy.disables)
		}
		if err != nil {
			return fmt.Errorf("follow up on %s: %w", attempt.GetNotificationId(), err)
		}
	}
	return s.Broker.Publish(ctx, append(messages, broker.Message{Subject: broker.SubjectAttempts, Body: &pb.Attempts{Attempts: []*pb.Attempt{attempt}}})...)
}

func (s service) retry(ctx context.Context, f *pb.Failure, wait time.Duration) *pb.Delivery {
	n, attempt := f.GetDelivery().GetNotification(), f.GetAttempt()
	failedAt := endOf(attempt)
	due := failedAt.Add(wait)
	attempt.NextAttemptAt = due.UnixNano()

	// The span is written now, with its end in the future, so that a trace shows a wait that isn't over yet.
	span := telemetry.Trace{Parent: f.GetTraceparent(), State: n.GetTracestate()}.Start("wait for retry", trace.SpanKindProducer, failedAt)
	if span.IsRecording() {
		span.SetAttributes(telemetry.Messaging("send", broker.SubjectDue)...)
		span.SetAttributes(telemetry.Notification(n)...)
		span.SetAttributes(telemetry.Attempt.Int(int(attempt.GetAttempt()+1)), attribute.Float64("chainbell.retry.wait", wait.Seconds()))
	}
	span.End(trace.WithTimestamp(due))
	scheduled.Add(ctx, 1)
	return &pb.Delivery{Notification: n, Attempt: attempt.GetAttempt() + 1, Version: attempt.GetVersion(), DueAt: due.UnixNano()}
}
