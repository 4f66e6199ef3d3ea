package dispatcher

import (
	"cmp"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

var (
	// No endpoint's slowness or rate limit adds to queueWait, so it can alert the operator.
	queueWait = telemetry.Seconds("chainbell.queue.wait", "For each batch, from when it fell due until a dispatcher had it.")

	queueFirst = telemetry.Labels("queue", "first")
	queueRetry = telemetry.Labels("queue", "retry")

	blockToReceiver = telemetry.BlockSeconds("chainbell.block_to_receiver",
		"From the time of the block that made a notification due to the receiver's success.")
)

func (s *service) observeQueueWait(first batch.Delivery, now time.Time) {
	queue := queueFirst
	if first.GetAttempt() > 1 {
		queue = queueRetry
	}
	queueWait.Record(s.work, max(now.Sub(time.Unix(0, first.GetDueAt())), 0).Seconds(), queue)
}

// observeReceipt takes a job that has just been delivered.
func (s *service) observeReceipt(j *job) {
	tx := j.delivery.GetNotification().GetTransaction()
	if tx.GetDueBlockAt() == 0 || !j.onSchedule() {
		return
	}
	took := time.Duration(j.attempt.GetAttemptedAt() + j.attempt.GetDuration() - tx.GetDueBlockAt())
	// A block's time may be ahead of the clock.
	blockToReceiver.Record(s.work, max(took, 0).Seconds(), telemetry.ChainLabel(tx.GetChainGid()))
}

// traceWaits writes the spans from when a job fell due until its attempt begins.
func (j *job) traceWaits(endpoint *catalog.Channel, begins time.Time) {
	if !telemetry.IsTracing() {
		return
	}
	n := j.delivery.GetNotification()
	parent := telemetry.Trace{Parent: n.GetTraceparent(), State: n.GetTracestate()}
	attributes := append(telemetry.Notification(n), telemetry.Attempt.Int(int(j.delivery.GetAttempt())),
		attribute.Int("chainbell.channel.rate_limit", endpoint.RateLimit),
		attribute.Int("chainbell.channel.max_in_flight", endpoint.MaxInFlight))
	outside := "wait for dispatcher"
	if j.IsClaimed {
		outside = "wait in history"
	}
	inside := "wait for endpoint"
	if endpoint.RateLimit > 0 || endpoint.ServiceGapSeconds > 0 {
		inside = "wait for rate limit"
	}
	due := j.delivery.GetDueAt()
	if j.delivery.GetAttempt() == 1 {
		// A first attempt is due from its record's publishing, and the producer's spans have the time since.
		due = cmp.Or(n.GetQueuedAt(), due)
	}
	parent.Wait(outside, time.Unix(0, due), j.Arrived(), attributes...)
	parent.Wait(inside, j.Arrived(), begins, attributes...)
}
