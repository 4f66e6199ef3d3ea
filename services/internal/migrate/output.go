package migrate

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// partition has the converted batches. It is no producer's, so none takes them for its own.
const partition = "upgrade"

// output is the messages of format 3 that some old ones become. The zero value is empty.
type output struct {
	// bytes is about how much memory it holds.
	bytes int

	// notifications are in the order in which they must be stored, and open has the batches that are still filling.
	notifications []broker.Message
	open          map[string]*batch.Builder
	failures      []broker.Message
	outcomes      broker.Outcomes
	// bodies lets the notifications that had a copy each share one.
	bodies map[string]*batch.Body
}

// deliver adds a delivery to a batch on a subject.
func (o *output) deliver(subject string, d batch.Delivery) {
	if o.open == nil {
		o.open = map[string]*batch.Builder{}
	}
	if o.open[subject] == nil {
		o.open[subject] = new(batch.Builder)
	}
	if !o.open[subject].Add(d) {
		o.closeBatch(subject)
		o.open[subject].Add(d)
	}
	o.bytes += proto.Size(d.Delivery)
}

func (o *output) closeBatch(subject string) {
	o.notifications = append(o.notifications, broker.BatchMessage(subject, o.open[subject].Take()))
}

// record returns a record for a batch, and adds its parts if it has any.
func (o *output) record(data []byte) *pb.Record {
	record, parts := batch.NewRecord(data)
	o.notifications = append(o.notifications, broker.PartMessages(parts)...)
	o.bytes += len(data)
	return record
}

// body returns an old notification's body. One that was stored apart keeps its key, under which the history and
// converter.body put it. Its size stays the old one, which is a few bytes off.
func (o *output) body(n *format2.Notification) *batch.Body {
	isApart := n.GetBodyKey() != ""
	var data []byte
	name := n.GetBodyKey()
	if !isApart {
		data = joinBody(n.GetTransaction().GetItem(), n.GetTransaction().GetReferences(), n.GetEvent().GetBody())
		name = " " + string(data)
	}
	if o.bodies[name] != nil {
		return o.bodies[name]
	}
	if o.bodies == nil {
		o.bodies = map[string]*batch.Body{}
	}
	body := &batch.Body{Record: &pb.Record{Key: n.GetBodyKey(), Size: n.GetBodySize()}}
	if !isApart {
		body.Record = o.record(data)
	}
	o.bodies[name] = body
	return body
}

// joinBody spells a body as format 3 does, so that the payload keeps its bytes.
func joinBody(item, references, event []byte) []byte {
	if len(event) > 0 {
		return event
	}
	return slices.Concat(item, []byte(`,"references":`), references)
}

// publish stores the notifications before anything that names them.
func (o *output) publish(ctx context.Context, b *broker.Broker) error {
	for _, subject := range slices.Sorted(maps.Keys(o.open)) {
		o.closeBatch(subject)
	}
	if err := b.Publish(ctx, o.notifications...); err != nil {
		return err
	}
	return b.Publish(ctx, slices.Concat(o.failures, o.outcomes.Messages())...)
}

// recode reads a message as one of another type that has the same field numbers, and drops the fields that it lacks.
func recode(from, into proto.Message) error {
	data, err := proto.Marshal(from)
	if err == nil {
		err = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, into)
	}
	if err != nil {
		return broker.Permanent(err)
	}
	return nil
}
