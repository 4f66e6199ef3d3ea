package recorder

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
)

const heldBatch = 256

// moveHeld keeps an abandoned channel from filling the broker. What it holds past the limit, for long, or while storage
// is short moves to the history, where it expires with the retention, and moves back when the channel is enabled.
func (s service) moveHeld(ctx context.Context) error {
	lanes, err := s.Broker.Lanes(ctx)
	if err != nil {
		return err
	}
	storage, err := s.Broker.Storage(ctx)
	if err != nil {
		return err
	}
	for id, count := range lanes {
		channel := s.Catalog.Channels.Get(id)
		if channel.Active() || channel.Gone() {
			continue
		}
		excess := int(count) - s.HeldLimit
		if storage.Above(trimAbove) || time.Since(channel.DisabledAt) > min(24*time.Hour, s.Retention/2) {
			excess = int(count)
		}
		if err := s.spill(ctx, id, excess); err != nil {
			return err
		}
	}

	ids, err := s.History.DueEndpoints(ctx, time.Now())
	if err != nil {
		return err
	}
	for _, id := range ids {
		if channel := s.Catalog.Channels.Get(id); channel != nil && channel.Deleted {
			err = s.History.DropParked(ctx, id)
		} else if lanes[id] == 0 || !storage.Above(trimAbove) {
			err = s.restore(ctx, id, s.HeldLimit-int(lanes[id]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spill moves up to n deliveries from a lane to the history.
func (s service) spill(ctx context.Context, channelID string, n int) error {
	if n <= 0 {
		return nil
	}
	if err := s.History.Ping(ctx); err != nil {
		return err
	}
	consumer, err := s.Broker.Lane(ctx, channelID)
	if err != nil {
		return err
	}
	for n > 0 && !s.Catalog.Channels.Get(channelID).Active() {
		batch, err := broker.Take(consumer, min(n, heldBatch))
		if len(batch) == 0 {
			return err
		}
		n -= len(batch)
		var held []history.Parked
		var moved []jetstream.Msg
		for _, msg := range batch {
			h, err := heldOf(msg)
			if err != nil {
				s.Broker.Reject(ctx, msg, err)
				continue
			}
			held, moved = append(held, h), append(moved, msg)
		}
		if err := s.History.Park(ctx, held); err != nil {
			broker.Nak(moved...)
			return err
		}
		broker.Ack(moved...)
	}
	return nil
}

func heldOf(msg jetstream.Msg) (history.Parked, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return history.Parked{}, err
	}
	delivery, err := broker.DecodeDelivery(msg.Headers(), msg.Data())
	if err != nil {
		return history.Parked{}, err
	}
	data, err := proto.Marshal(delivery)
	return history.Parked{EndpointID: delivery.GetNotification().GetChannelId(), Sequence: meta.Sequence.Stream, DueAt: time.Unix(0, delivery.GetNotification().GetCreatedAt()), Data: data}, err
}

// restore moves about n deliveries back to an active channel's lane, so that the lane never grows much past the limit.
func (s service) restore(ctx context.Context, channelID string, n int) error {
	for ; n > 0 && s.Catalog.Channels.Get(channelID).Active(); n -= heldBatch {
		held, err := s.History.Due(ctx, channelID, time.Now(), heldBatch)
		if len(held) == 0 {
			return err
		}
		messages := make([]broker.Message, len(held))
		for i, h := range held {
			// The id stops a second copy from another replica, or after a crash before the release.
			messages[i] = broker.Message{Subject: broker.PrefixLane + channelID, ID: "held." + strconv.FormatUint(h.Sequence, 10)}
			if delivery := new(pb.Delivery); proto.Unmarshal(h.Data, delivery) == nil {
				messages[i].Body = delivery
			} else {
				messages[i].Data = h.Data // the dispatcher sets it aside
			}
		}
		if err := s.Broker.Publish(ctx, messages...); err != nil {
			return err
		}
		if err := s.History.Unpark(ctx, channelID, held); err != nil {
			return err
		}
	}
	return nil
}
