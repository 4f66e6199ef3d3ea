// Package request carries the questions and signals between services that the broker doesn't store.
package request

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// errorHeader is in an answer that failed.
const errorHeader = "Chainbell-Error"

// AskRecorder asks any recorder, for a service that has no database. ctx must have a deadline.
func AskRecorder(ctx context.Context, b *broker.Broker, subject string, question, answer proto.Message) error {
	return request(ctx, b, "a recorder", subject, question, answer)
}

// AskProducer asks the producer that owns a chain. ctx must have a deadline.
func AskProducer(ctx context.Context, b *broker.Broker, chainGID string, question *pb.BlocksQuestion) (*pb.BlocksAnswer, error) {
	answer := &pb.BlocksAnswer{}
	return answer, request(ctx, b, "the chain's producer", broker.SubjectBlocks(chainGID), question, answer)
}

func request(ctx context.Context, b *broker.Broker, whom, subject string, question, answer proto.Message) error {
	msg, err := broker.Message{Subject: subject, Body: question}.Encode()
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
	return broker.Decode(reply.Header, reply.Data, answer)
}

// Answer has this replica answer its share of the questions on a subject, one at a time, until stop is called.
func Answer[Q any, PQ interface {
	*Q
	proto.Message
}](b *broker.Broker, subject string, answer func(PQ) (proto.Message, error)) (stop func(), err error) {
	sub, err := b.Conn.QueueSubscribe(subject, "replicas", func(msg *nats.Msg) {
		question := PQ(new(Q))
		reply := broker.Message{Subject: msg.Reply}
		err := broker.Decode(msg.Header, msg.Data, question)
		if err == nil {
			reply.Body, err = answer(question)
		}
		if err != nil {
			reply = broker.Message{Subject: msg.Reply, Header: nats.Header{errorHeader: {broker.OneLine(err)}}}
		}
		// An asker that gets no answer asks again.
		encoded, err := reply.Encode()
		if err == nil {
			_ = b.Conn.PublishMsg(encoded)
		}
	})
	return func() { _ = sub.Unsubscribe() }, err
}

// SignalParked tells the dispatchers that endpoints have newly parked deliveries. If it is lost, they find them a
// second later.
func SignalParked(b *broker.Broker, channelIDs ...string) {
	const perMessage = 4096
	for some := range slices.Chunk(channelIDs, perMessage) {
		msg, err := broker.Message{Subject: broker.SubjectParked, Body: &pb.Endpoints{ChannelIds: some}}.Encode()
		if err == nil {
			_ = b.Conn.PublishMsg(msg)
		}
	}
}

// OnParked calls found with each SignalParked, until stop is called.
func OnParked(b *broker.Broker, found func(channelIDs []string)) (stop func(), err error) {
	sub, err := b.Conn.Subscribe(broker.SubjectParked, func(msg *nats.Msg) {
		var endpoints pb.Endpoints
		if broker.Decode(msg.Header, msg.Data, &endpoints) == nil {
			found(endpoints.GetChannelIds())
		}
	})
	return func() { _ = sub.Unsubscribe() }, err
}
