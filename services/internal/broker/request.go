package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// errorHeader is in an answer that failed.
const errorHeader = "Chainbell-Error"

// AskRecorder asks any recorder, for a service that has no database. ctx must have a deadline.
func (b *Broker) AskRecorder(ctx context.Context, subject string, question, answer proto.Message) error {
	return b.request(ctx, "a recorder", subject, question, answer)
}

// AskProducer asks the producer that owns a chain. ctx must have a deadline.
func (b *Broker) AskProducer(ctx context.Context, chainGID string, question *pb.BlocksQuestion) (*pb.BlocksAnswer, error) {
	answer := &pb.BlocksAnswer{}
	return answer, b.request(ctx, "the chain's producer", SubjectBlocks(chainGID), question, answer)
}

func (b *Broker) request(ctx context.Context, whom, subject string, question, answer proto.Message) error {
	msg, err := Message{Subject: subject, Body: question}.encode()
	if err != nil {
		return err
	}
	reply, err := b.Conn.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return fmt.Errorf("ask %s: %w", whom, err)
	}
	text := reply.Header.Get(errorHeader)
	if text != "" {
		return errors.New(text)
	}
	return Decode(reply.Header, reply.Data, answer)
}

// Answer has this replica answer its share of the questions on a subject, one at a time, until stop is called.
func Answer[Q any, PQ interface {
	*Q
	proto.Message
}](b *Broker, subject string, answer func(PQ) (proto.Message, error)) (stop func(), err error) {
	sub, err := b.Conn.QueueSubscribe(subject, "replicas", func(msg *nats.Msg) {
		question := PQ(new(Q))
		reply := Message{Subject: msg.Reply}
		err := Decode(msg.Header, msg.Data, question)
		if err == nil {
			reply.Body, err = answer(question)
		}
		if err != nil {
			reply = Message{Subject: msg.Reply, Header: nats.Header{errorHeader: {oneLine(err)}}}
		}
		// An asker that gets no answer asks again.
		if encoded, err := reply.encode(); err == nil {
			_ = b.Conn.PublishMsg(encoded)
		}
	})
	return func() { _ = sub.Unsubscribe() }, err
}

// SignalParked tells the dispatchers that endpoints have newly parked deliveries. If it is lost, they find them a
// second later.
func (b *Broker) SignalParked(channelIDs ...string) {
	const perMessage = 4096
	for some := range slices.Chunk(channelIDs, perMessage) {
		msg, err := Message{Subject: subjectParked, Body: &pb.Endpoints{ChannelIds: some}}.encode()
		if err == nil {
			_ = b.Conn.PublishMsg(msg)
		}
	}
}

// OnParked calls found with each SignalParked, until stop is called.
func (b *Broker) OnParked(found func(channelIDs []string)) (stop func(), err error) {
	sub, err := b.Conn.Subscribe(subjectParked, func(msg *nats.Msg) {
		var endpoints pb.Endpoints
		if Decode(msg.Header, msg.Data, &endpoints) == nil {
			found(endpoints.GetChannelIds())
		}
	})
	return func() { _ = sub.Unsubscribe() }, err
}
