package recorder

import (
	"context"
	"slices"
	"time"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history/outbox"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// outboxEvents is how many events are read at a time.
	outboxEvents = 512
	// Events follow from writes, so for eventMemory after one, rows wait for company for eventLinger at most.
	eventMemory = time.Minute
	eventLinger = 300 * time.Millisecond
)

var outboxPublished = telemetry.Counter(
	"chainbell.outbox.published",
	"Events of invoices, payouts and balances that were handed to the broker.",
)

// publishOutbox publishes the events that wait in the history, and then waits until there may be more.
//
// Replicas need no lease. Each publishes from the oldest row that is left, and removes only what the broker has, so no
// event is stored before an earlier one of its project. The producer drops the repeats by their ids.
func (s *service) publishOutbox(ctx context.Context) error {
	waiting, err := s.History.Outbox.Oldest(ctx, outboxEvents)
	if err != nil {
		return err
	}
	if len(waiting) > 0 {
		s.lastEventAt.Store(time.Now().UnixNano())
		if err := s.publishEvents(ctx, waiting); err != nil {
			return err
		}
		return s.History.Outbox.Remove(ctx, waiting)
	}
	select {
	case <-s.History.OutboxFilled():
	case <-time.After(lookEvery):
	case <-ctx.Done():
	}
	return nil
}

// longestLinger gives up the saving of large writes while payers are waiting for what those writes decide.
func (s *service) longestLinger() time.Duration {
	if time.Since(time.Unix(0, s.lastEventAt.Load())) < eventMemory {
		return eventLinger
	}
	return maxLinger
}

// publishEvents sends one message at a time, since of several in flight a later one might be stored alone.
func (s *service) publishEvents(ctx context.Context, waiting []outbox.Waiting) error {
	isOfNoProject := func(e outbox.Waiting) bool { return s.Catalog.Projects.Get(e.ProjectID) == nil }
	if slices.ContainsFunc(waiting, isOfNoProject) {
		// The project has been deleted, unless it is too new for this process's copy of the catalog.
		if err := s.Catalog.Sync(ctx); err != nil {
			return err
		}
		waiting = slices.DeleteFunc(slices.Clone(waiting), isOfNoProject)
	}
	for len(waiting) > 0 {
		message := packEvents(waiting)
		if _, err := s.Broker.Append(ctx, broker.Message{Subject: broker.SubjectEvents, Body: message}); err != nil {
			return err
		}
		outboxPublished.Add(ctx, int64(len(message.GetEvents())))
		waiting = waiting[len(message.GetEvents()):]
	}
	return nil
}

// packEvents returns a message with as many of the first events as fit, and at least one.
func packEvents(waiting []outbox.Waiting) *chainbellv1.Events {
	message := &chainbellv1.Events{}
	size := 0
	for i, e := range waiting {
		size += len(e.Record) + len(e.Trace.Parent) + len(e.Trace.State)
		if i > 0 && size > broker.BatchBytes {
			break
		}
		message.Events = append(message.Events, e.Record)
		message.Traces = append(message.Traces, &chainbellv1.Trace{Traceparent: e.Trace.Parent, Tracestate: e.Trace.State})
	}
	return message
}
