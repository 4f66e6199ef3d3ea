package recorder

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// checkDuplicates takes the notifications that may have been made before the broker's window, and queues those that the
// history doesn't know. One that is in neither yet is still in the window, which is trimmed only behind the recorder.
func (s service) checkDuplicates(ctx context.Context) {
	s.Broker.Consume(ctx, broker.QueueChecks, 512, func(batch []jetstream.Msg) {
		var readable []jetstream.Msg
		var deliveries []*pb.Delivery
		for _, msg := range batch {
			delivery, err := broker.DecodeDelivery(msg.Headers(), msg.Data())
			if err != nil {
				s.Broker.Reject(ctx, msg, err)
				continue
			}
			readable, deliveries = append(readable, msg), append(deliveries, delivery)
		}
		if s.Broker.Retry(ctx, "check for duplicates", func() error { return s.queueUnknown(ctx, deliveries) }) != nil {
			broker.Nak(readable...)
			return
		}
		broker.Ack(readable...)
	})
}

func (s service) queueUnknown(ctx context.Context, deliveries []*pb.Delivery) error {
	ids := make([]string, len(deliveries))
	for i, d := range deliveries {
		ids[i] = d.GetNotification().GetId()
	}
	known, err := s.History.Known(ctx, ids)
	if err != nil {
		return err
	}
	var fresh []broker.Message
	for i, d := range deliveries {
		if !known[ids[i]] {
			fresh = append(fresh, broker.FirstAttempt(d.GetNotification(), d.GetCatalogRevision()))
		}
	}
	return s.Broker.Publish(ctx, fresh...)
}
