// Package retryscheduler decides what follows a failed attempt: another, which the broker holds until it is due, or the
// end of the notification and of its channel. Nothing waits in this service's memory.
package retryscheduler

import (
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// concurrency is how many batches of failures are handled at once.
	concurrency = 16
	// MaxStep bounds a schedule's step, so that no wait can overflow.
	MaxStep = 7 * 24 * time.Hour
)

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

type service struct{ Config }

// failed is a failure with its delivery.
type failed struct {
	*pb.Failure
	delivery batch.Delivery
}

func (f failed) trace() telemetry.Trace {
	return telemetry.Trace{Parent: f.GetTraceparent(), State: f.delivery.GetNotification().GetTracestate()}
}

// Run handles failures until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	if len(cfg.Schedule) == 0 || len(cfg.OutboundSchedule) == 0 {
		return errors.New("--retry-schedule and --outbound-retry-schedule each need a step")
	}
	var refused atomic.Bool
	full, err := capacity.OnFull(cfg.Broker, func() { refused.Store(true) })
	if err != nil {
		return err
	}
	defer func() { _ = full.Unsubscribe() }()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := service{cfg}
	watching.Go(func() { s.watchOverdue(ctx, &refused) })
	watching.Go(func() { s.Broker.Every(ctx, enabledEvery, "send the retries of enabled channels", s.newHastener()) })
	return cfg.Broker.Route(ctx, broker.QueueFailures, concurrency, s.handle)
}

func (s service) policyOf(channel *catalog.Channel) policy {
	p := policy{steps: s.Schedule, maxAttempts: channel.MaxAttempts, disables: channel.Profile().Disables}
	if channel.Outbound {
		p.steps, p.maxAttempts = s.OutboundSchedule, s.OutboundMaxAttempts
	}
	return p
}

func readFailures(payload []byte) ([]failed, error) {
	var message pb.Failures
	err := proto.Unmarshal(payload, &message)
	deliveries, readErr := batch.Read(message.GetBatch())
	unreadable := errors.New("the message is not the failures of scheduled attempts")
	if err != nil || readErr != nil || len(deliveries) == 0 || len(deliveries) != len(message.GetFailures()) {
		return nil, unreadable
	}
	failures := make([]failed, len(deliveries))
	for i, f := range message.GetFailures() {
		if f.GetAttempt().GetAttempt() == 0 {
			return nil, unreadable
		}
		failures[i] = failed{f, deliveries[i]}
	}
	return failures, nil
}

// handle may see a message twice. It then decides the same, and each of its writes drops its own repeat.
func (s service) handle(msg *message.Message) error {
	ctx := msg.Context()
	failures, err := readFailures(msg.Payload)
	if err != nil {
		return broker.Permanent(err)
	}
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	waiting, ended := s.decide(failures)
	messages, err := s.giveUp(ctx, ended)
	if err != nil {
		return err
	}
	room, err := s.timerRoom(ctx)
	if err != nil {
		return err
	}
	var outcomes broker.Outcomes
	for _, r := range waiting {
		messages = append(messages, r.schedule(ctx, &room, &outcomes)...)
	}
	for _, f := range failures {
		outcomes.Attempted(f.GetAttempt())
	}
	return s.Broker.Publish(ctx, append(messages, outcomes.Messages()...)...)
}

// decide sorts failures into those that are retried, in groups that wait together, and those that end.
func (s service) decide(failures []failed) (waiting []*retries, ended []ending) {
	// A channel's failures in one message share their jitter, so that they can share a timer.
	rolls := map[string]float64{}
	groups := map[retryKey]*retries{}
	for _, f := range failures {
		attempt := f.GetAttempt()
		channel := s.Catalog.Channels.Get(attempt.GetChannelId())
		if channel.Gone() {
			continue
		}
		if _, ok := rolls[channel.ID]; !ok {
			rolls[channel.ID] = float64(crc32.ChecksumIEEE([]byte(attempt.GetDeliveryId()))) / (math.MaxUint32 + 1)
		}
		policy := s.policyOf(channel)
		wait, reason := policy.next(failure{
			attempt: int(attempt.GetAttempt()), status: int(attempt.GetStatusCode()), isGone: f.GetIsGone(),
			retryAfter: time.Duration(f.GetRetryAfter()), roll: rolls[channel.ID],
		})
		if reason != "" {
			ended = append(ended, ending{f, channel, reason})
			continue
		}
		if f.GetChannelEpoch() < channel.EnabledEpoch {
			wait = 0
		}
		key := retryKey{channel, f.GetChannelEpoch(), wait}
		if groups[key] == nil {
			groups[key] = &retries{retryKey: key}
			waiting = append(waiting, groups[key])
		}
		groups[key].failures = append(groups[key].failures, f)
	}
	return waiting, ended
}
