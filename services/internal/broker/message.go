package broker

import (
	"context"
	"errors"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
)

const (
	// BatchBytes is how much of a message a batch of records may fill.
	BatchBytes = batch.MaxBytes
	// DeliveriesHeader counts the deliveries of a message that holds any.
	DeliveriesHeader = "Chainbell-Deliveries"
)

// Message is something to store. It has a Body, or Data that is already encoded.
type Message struct {
	Subject string
	Body    proto.Message
	Data    []byte
	Header  nats.Header
	// ID makes the broker drop a repeat that comes within two minutes.
	ID string
	// Once stores the message only if its subject holds none. Finding one there is success.
	Once bool
}

// BatchMessage stores a batch.
func BatchMessage(subject string, b *pb.Batch) Message {
	return Message{Subject: subject, Body: b, Header: countHeader(b)}
}

// FailuresMessage asks the retry-scheduler what follows failures.
func FailuresMessage(f *pb.Failures) Message {
	return Message{Subject: SubjectFailure, Body: f, Header: countHeader(f.GetBatch())}
}

// PartMessages store a large record, unless it is there already.
func PartMessages(parts []*pb.RecordPart) []Message {
	messages := make([]Message, len(parts))
	for i, part := range parts {
		messages[i] = Message{Subject: SubjectRecordPart(part.GetKey(), part.GetIndex()), Body: part, Once: true}
	}
	return messages
}

// RecordPart reads a part of a large record, or gives jetstream.ErrMsgNotFound once it has been trimmed.
func (b *Broker) RecordPart(ctx context.Context, key string, index uint32) (*pb.RecordPart, error) {
	stored, err := b.Stream(StreamNotifications).GetLastMsgForSubject(ctx, SubjectRecordPart(key, index))
	if err != nil {
		return nil, err
	}
	part := new(pb.RecordPart)
	return part, Decode(stored.Header, stored.Data, part)
}

func countHeader(b *pb.Batch) nats.Header {
	return nats.Header{DeliveriesHeader: {strconv.Itoa(len(b.GetDeliveries()))}}
}

// DecodeBatch reads a batch and its deliveries, and refuses one that can't be sent or recorded.
func DecodeBatch(header nats.Header, data []byte) (*pb.Batch, []batch.Delivery, error) {
	b := new(pb.Batch)
	if err := Decode(header, data, b); err != nil {
		return nil, nil, err
	}
	// Many wrong bytes decode as a message with nothing in it.
	if len(b.GetDeliveries()) == 0 && b.GetFacts() == nil {
		return nil, nil, errEmptyBatch
	}
	deliveries, err := batch.Read(b)
	return b, deliveries, err
}

var errEmptyBatch = errors.New("the message holds no notification and no fact")

// Encode compresses the body, and turns the options into headers.
func (m Message) Encode() (*nats.Msg, error) {
	msg := &nats.Msg{Subject: m.Subject, Data: m.Data, Header: nats.Header{}}
	maps.Copy(msg.Header, m.Header)
	if m.ID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, m.ID)
	}
	if m.Once {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
	}
	if m.Body == nil {
		return msg, nil
	}
	data, encoding, err := pack(m.Body)
	msg.Data = data
	if encoding != "" {
		msg.Header.Set(encodingHeader, encoding)
	}
	return msg, err
}
