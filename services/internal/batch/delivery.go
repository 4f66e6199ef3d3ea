package batch

import (
	"errors"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// Delivery is a delivery outside any batch, with its body.
type Delivery struct {
	*pb.Delivery
	Body *Body
}

// First asks for a notification's first attempt.
func First(n *pb.Notification, body *Body) Delivery {
	return Delivery{&pb.Delivery{Notification: n, Attempt: 1, DueAt: n.GetCreatedAt()}, body}
}

// Parked names the delivery in the history's table.
func (d Delivery) Parked() *pb.Parked {
	n := d.GetNotification()
	return &pb.Parked{
		ChannelId: n.GetChannelId(), NotificationId: n.GetId(),
		Attempt: d.GetAttempt(), ResendKey: d.GetResendKey(), Version: d.GetVersion(), DueAt: d.GetDueAt(),
	}
}

// Read returns a batch's deliveries. It refuses a batch that names a record or body that it lacks, or whose ids could not
// go into a subject or the history.
func Read(b *pb.Batch) ([]Delivery, error) {
	records := b.GetRecords()
	bodies := make([]*Body, len(b.GetBodies()))
	for i, body := range b.GetBodies() {
		if int(body.GetRecord()) >= len(records) {
			return nil, errors.New("a body of the batch has no record")
		}
		bodies[i] = &Body{records[body.GetRecord()], body.GetCuts(), body.GetText()}
		if !bodies[i].isValid() {
			return nil, errors.New("a body of the batch does not fit its record")
		}
	}
	for _, fact := range b.GetFacts().GetTransactions() {
		if int(fact.GetRecord()) >= len(records) {
			return nil, errors.New("a fact of the batch has no record")
		}
	}
	deliveries := make([]Delivery, len(b.GetDeliveries()))
	for i, d := range b.GetDeliveries() {
		n := d.GetNotification()
		if !isID(n.GetId()) || !isID(n.GetChannelId()) || !isID(n.GetProjectId()) || n.GetContent() == nil {
			return nil, errors.New("a delivery of the batch holds no notification")
		}
		if int(d.GetBody()) >= len(bodies) {
			return nil, errors.New("a delivery of the batch has no body")
		}
		deliveries[i] = Delivery{d, bodies[d.GetBody()]}
	}
	return deliveries, nil
}

func isID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }
