// Package parking owns the deliveries that wait. Each endpoint has a queue of them, its lane, in the broker. Past
// its project's share of the broker they overflow into the history, from which the Keeper brings them back as the
// lane empties.
//
// A project has a lane of its own too, for its fan-outs.
package parking

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// surveyEvery is how long a Lot goes by its own count, which leaves out what other replicas park.
const surveyEvery = 250 * time.Millisecond

var (
	inLane, inHistory = telemetry.Labels("in", "lane"), telemetry.Labels("in", "history")

	parked = telemetry.Counter("chainbell.deliveries.parked", "Deliveries that had to wait, by where they went.", inLane, inHistory)
)

// Lot parks deliveries.
type Lot struct {
	broker  *broker.Broker
	catalog *catalog.Catalog

	mu         sync.Mutex
	budget     *budget
	surveyedAt time.Time
}

// NewLot returns a Lot, which needs no database.
func NewLot(b *broker.Broker, c *catalog.Catalog) *Lot { return &Lot{broker: b, catalog: c} }

// Delivery is one to park.
type Delivery struct {
	*pb.Delivery
	// ID stops a second copy, if the delivery's source comes again before its acknowledgement.
	ID string
}

// Park stores deliveries, in order, and tries until ctx ends.
func (l *Lot) Park(ctx context.Context, deliveries ...Delivery) error {
	messages := make([]broker.Message, len(deliveries))
	err := l.broker.Retry(ctx, "find room for deliveries", func() error {
		return l.spend(ctx, func(b *budget) {
			for i, d := range deliveries {
				n := d.GetNotification()
				messages[i] = broker.Message{Subject: broker.PrefixLane + n.GetChannelId(), Body: d.Delivery, ID: d.ID}
				where := inLane
				if !b.takeLane(n.GetProjectId(), n.GetChannelId(), proto.Size(d.Delivery)) {
					messages[i].Subject, where = broker.SubjectOverflow, inHistory
				}
				parked.Add(ctx, 1, where)
			}
		})
	})
	if err != nil {
		return err
	}
	return l.broker.Insist(ctx, messages...)
}

// Retry returns the message that keeps a delivery until it is due: on the broker's timer, or else in the history.
func (l *Lot) Retry(ctx context.Context, d *pb.Delivery) (broker.Message, error) {
	m := broker.Retry(d)
	return m, l.spend(ctx, func(b *budget) {
		if !b.takeTimer(proto.Size(d), time.Until(time.Unix(0, d.GetDueAt()))) {
			m = broker.Message{Subject: broker.SubjectOverflow, Body: d}
			parked.Add(ctx, 1, inHistory)
		}
	})
}

func (l *Lot) spend(ctx context.Context, from func(*budget)) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.surveyedAt) > surveyEvery {
		if l.budget, err = survey(ctx, l.broker, l.catalog); err != nil {
			return err
		}
		l.surveyedAt = time.Now()
	}
	from(l.budget)
	return nil
}

// OnRefill calls filled with the id of each lane that the Keeper puts deliveries in, which saves waiting to find it.
func (l *Lot) OnRefill(filled func(id string)) (stop func()) {
	// The signal is only a hint, so a connection too closed to take it needs no error.
	sub, err := l.broker.Conn.Subscribe(broker.SubjectRefilled, func(msg *nats.Msg) { filled(string(msg.Data)) })
	return func() {
		if err == nil {
			_ = sub.Unsubscribe()
		}
	}
}
