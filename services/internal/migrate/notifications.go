package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// oldBodyPrefix starts the subjects of the bodies that format 2 stored apart, among the notifications.
	oldBodyPrefix = broker.PrefixNotification + "body-"
	// bodyReach is more messages than can lie between the parts of one body.
	bodyReach = 4096
)

// progress is how far an old consumer had come. The zero value has finished nothing.
type progress struct {
	floor, delivered uint64
	// unsettled has the messages between the two that were not acknowledged.
	unsettled map[uint64]bool
}

func (p progress) hasFinished(sequence uint64) bool {
	return sequence <= p.floor || sequence <= p.delivered && !p.unsettled[sequence]
}

// floorOf is a sequence up to which an old consumer has finished every message.
func (c *converter) floorOf(ctx context.Context, queue broker.Queue) (uint64, error) {
	info, err := c.broker.QueueInfo(ctx, queue)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return info.AckFloor.Stream, nil
}

// dispatched finds what the old dispatchers had in hand. A server lists those messages only by sending them again.
func (c *converter) dispatched(ctx context.Context) (progress, error) {
	consumer, err := c.broker.JS.Consumer(ctx, oldDispatcher.Stream, oldDispatcher.Name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return progress{}, nil
	}
	if err != nil {
		return progress{}, err
	}
	info := consumer.CachedInfo()
	p := progress{floor: info.AckFloor.Stream, delivered: info.Delivered.Stream, unsettled: map[uint64]bool{}}
	if info.NumAckPending == 0 {
		return p, nil
	}
	if err := c.expireAcks(ctx, info.Config); err != nil {
		return p, err
	}
	for len(p.unsettled) < info.NumAckPending {
		before := len(p.unsettled)
		again, err := consumer.FetchNoWait(min(info.NumAckPending-before, 32))
		if err != nil {
			return p, err
		}
		for msg := range again.Messages() {
			meta, err := msg.Metadata()
			if err == nil && meta.Sequence.Stream <= p.delivered {
				p.unsettled[meta.Sequence.Stream] = true
			}
		}
		if len(p.unsettled) == before {
			// They are all queued again, and the history drops those that were sent.
			return progress{floor: p.floor}, nil
		}
	}
	return p, nil
}

// expireAcks makes every message that the old dispatchers had in hand overdue.
func (c *converter) expireAcks(ctx context.Context, cfg jetstream.ConsumerConfig) error {
	cfg.AckWait = time.Millisecond
	if _, err := c.broker.JS.UpdateConsumer(ctx, oldDispatcher.Stream, cfg); err != nil {
		return err
	}
	// The server looks for overdue messages 100 ms after the ack wait changes.
	broker.Sleep(ctx, 250*time.Millisecond)
	cfg.AckWait = time.Hour
	_, err := c.broker.JS.UpdateConsumer(ctx, oldDispatcher.Stream, cfg)
	return err
}

// removeFinished removes the old duplicate window. A producer asks the history about anything older than the stream's
// first message, once it can see that messages have left.
func (c *converter) removeFinished(ctx context.Context) error {
	state, err1 := c.broker.Info(ctx, broker.StreamNotifications)
	sent, err2 := c.floorOf(ctx, oldDispatcher)
	recorded, err3 := c.floorOf(ctx, oldRecorder)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	if state.LastSeq == 0 {
		return c.broker.Stream(broker.StreamNotifications).Purge(ctx, jetstream.WithPurgeSequence(2))
	}
	finished := min(sent, recorded)
	if finished == 0 {
		return nil
	}
	// The last of them may have the start of a body whose end is not recorded.
	s := span{stream: broker.StreamNotifications, from: finished - min(finished, bodyReach)}
	s.endsAt = func(msg *jetstream.RawStreamMsg) bool { return msg.Sequence > finished }
	return c.drain(ctx, s, c.notification(progress{floor: sent}, recorded))
}

func (c *converter) convertNotifications(ctx context.Context) error {
	sent, err1 := c.dispatched(ctx)
	recorded, err2 := c.floorOf(ctx, oldRecorder)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return c.drain(ctx, span{stream: broker.StreamNotifications}, c.notification(sent, recorded))
}

func (c *converter) notification(sent progress, recorded uint64) conversion {
	return func(ctx context.Context, out *output, msg *jetstream.RawStreamMsg) error {
		if strings.HasPrefix(msg.Subject, oldBodyPrefix) {
			return c.body(ctx, out, msg, recorded)
		}
		isSent := sent.hasFinished(msg.Sequence)
		if isSent && msg.Sequence <= recorded {
			return nil
		}
		d, err := decodeDelivery(msg)
		if err != nil {
			return err
		}
		if isSent {
			return out.keep(d)
		}
		if isOutbound(d.GetNotification()) {
			if err := c.convertLaneBefore(ctx, out, d.GetNotification()); err != nil {
				return err
			}
		}
		return out.queue(d)
	}
}

// body converts a whole body when it meets the first part, unless the history has every part. The history converts those.
func (c *converter) body(ctx context.Context, out *output, msg *jetstream.RawStreamMsg, recorded uint64) error {
	first := new(format2.BodyPart)
	if err := broker.Decode(msg.Header, msg.Data, first); err != nil {
		return broker.Permanent(err)
	}
	if first.GetIndex() > 0 {
		return nil
	}
	data, last := first.GetData(), msg.Sequence
	for index := uint32(1); index < first.GetCount(); index++ {
		subject := fmt.Sprint(oldBodyPrefix, first.GetKey(), "-", index)
		stored, err := c.broker.Stream(broker.StreamNotifications).GetLastMsgForSubject(ctx, subject)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			// Its producer stopped here, before any notification named it, and stores it again.
			return nil
		}
		if err != nil {
			return err
		}
		part := new(format2.BodyPart)
		if err := broker.Decode(stored.Header, stored.Data, part); err != nil {
			return broker.Permanent(err)
		}
		data = append(data, part.GetData()...)
		last = max(last, stored.Sequence)
	}
	if last <= recorded {
		return nil
	}
	body := new(format2.Body)
	if err := proto.Unmarshal(data, body); err != nil {
		return broker.Permanent(err)
	}
	chunks := slices.Collect(slices.Chunk(joinBody(body.GetItem(), body.GetReferences(), body.GetEvent()), batch.MaxBytes))
	parts := make([]*pb.RecordPart, len(chunks))
	for i, chunk := range chunks {
		parts[i] = &pb.RecordPart{Key: first.GetKey(), Index: uint32(i), Count: uint32(len(chunks)), Data: chunk}
	}
	out.notifications = append(out.notifications, broker.PartMessages(parts)...)
	out.bytes += len(data)
	return nil
}
