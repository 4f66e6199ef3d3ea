package broker

import (
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

const (
	// BatchBytes is how much of a message a batch of records may fill.
	BatchBytes = 800 << 10
	// farOff is well past the two minutes for which the broker remembers a message's ID.
	farOff = 5 * time.Minute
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

// FirstAttempt queues a notification. Its subject is also the duplicate check.
func FirstAttempt(n *pb.Notification, catalogRevision uint64) Message {
	return Message{
		Subject: PrefixNotification + n.GetId(), Once: true,
		Body: &pb.Delivery{Notification: n, Attempt: 1, DueAt: n.GetCreatedAt(), CatalogRevision: catalogRevision},
	}
}

// Resend asks for one attempt outside the schedule. Repeats of one request ask once.
func Resend(n *pb.Notification, version, requestID string) Message {
	return Message{
		Subject: SubjectDue, ID: "resend." + requestID + "." + n.GetId(),
		Body: &pb.Delivery{Notification: n, Version: version, DueAt: time.Now().UnixNano()},
	}
}

// Retry has the broker hold a delivery until it is due. A repeat replaces it, or is dropped.
func Retry(d *pb.Delivery) Message {
	name := d.GetNotification().GetId() + "." + strconv.FormatUint(uint64(d.GetAttempt()), 10)
	due := time.Unix(0, d.GetDueAt())
	m := Message{
		Subject: PrefixRetryWait + name, Body: d,
		Header: nats.Header{
			// The client's own option would cut the time to whole seconds.
			"Nats-Schedule":        {"@at " + due.UTC().Format(time.RFC3339Nano)},
			"Nats-Schedule-Target": {SubjectDue},
		},
	}
	// An ID costs the broker memory, and matters only if the retry can fire while the ID is still remembered.
	if time.Until(due) < farOff {
		m.ID = name
	}
	return m
}

// encode may put the body in the room given.
func (m Message) encode(room []byte) (*nats.Msg, error) {
	msg := &nats.Msg{Subject: m.Subject, Data: m.Data, Header: maps.Clone(m.Header)}
	set := func(name, value string) {
		if msg.Header == nil {
			msg.Header = nats.Header{}
		}
		msg.Header[name] = []string{value}
	}
	if m.ID != "" {
		set(jetstream.MsgIDHeader, m.ID)
	}
	if m.Once {
		set(jetstream.ExpectedLastSubjSeqHeader, "0")
	}
	if m.Body == nil {
		return msg, nil
	}
	data, encoding, err := pack(m.Body, room)
	if msg.Data = data; encoding != "" {
		set(encodingHeader, encoding)
	}
	return msg, err
}

// DecodeDelivery reads a delivery and refuses one that can't be sent.
func DecodeDelivery(header nats.Header, data []byte) (*pb.Delivery, error) {
	var d pb.Delivery
	if err := Decode(header, data, &d); err != nil {
		return nil, err
	}
	return &d, CheckDelivery(&d)
}

// CheckDelivery refuses a delivery whose ids could not go into a subject or the history.
func CheckDelivery(d *pb.Delivery) error {
	n := d.GetNotification()
	if !isID(n.GetId()) || !isID(n.GetChannelId()) || !isID(n.GetProjectId()) || n.GetContent() == nil {
		return errors.New("the message holds no notification")
	}
	return nil
}

func isID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }
