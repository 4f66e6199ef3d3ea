package migrate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/aside"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// Requeue is the broker's Requeue for a message of any format. An upgrade leaves what was set aside as it is, with its
// sequence, time and reason, so an old message is converted here.
func Requeue(ctx context.Context, b *broker.Broker, mirror *catalog.Catalog, sequence uint64) error {
	msg, err := b.Stream(broker.StreamAside).GetMsg(ctx, sequence)
	if err != nil {
		return fmt.Errorf("read message %d: %w", sequence, err)
	}
	msg.Subject = aside.Subject(msg)
	c := newConverter(b, mirror)
	defer c.owners.close()
	convert, isRetired := c.conversionOfAside(msg)
	if convert == nil {
		return aside.Requeue(ctx, b, sequence)
	}
	var out output
	err = convert(ctx, &out, msg)
	switch {
	case err == nil:
		err = out.publish(ctx, b)
	case !broker.IsPermanent(err):
	case !isRetired:
		// It may be one of this format that has lost its header.
		return aside.Requeue(ctx, b, sequence)
	default:
		// Nothing reads its subject any more, so it comes back at once.
		err = b.SetAside(ctx, msg.Subject, msg.Header, msg.Data, err)
	}
	if err != nil {
		return err
	}
	return aside.Discard(ctx, b, sequence)
}

// conversionOfAside is nil for a message that needs none. isRetired says that this format doesn't read its subject.
func (c *converter) conversionOfAside(msg *jetstream.RawStreamMsg) (_ conversion, isRetired bool) {
	_, kind := kindOf(msg.Subject)
	subject := msg.Subject
	switch {
	case isCurrent(msg):
		return nil, false
	case subject == broker.SubjectFailure:
		return c.failure, false
	case subject == broker.SubjectDue:
		return c.requeueDelivery, false
	case strings.HasPrefix(subject, oldBodyPrefix):
		return c.requeueBody, true
	case subject == layout.SubjectCheck, strings.HasPrefix(subject, layout.PrefixLane),
		strings.HasPrefix(subject, broker.PrefixNotification), strings.HasPrefix(subject, broker.PrefixRetryWait):
		return c.requeueDelivery, true
	case strings.HasPrefix(subject, broker.PrefixChain) && kind == "reports":
		return c.requeueReports, true
	}
	return nil, false
}

// requeueDelivery keeps the notification too, since the recorder may be the one that set it aside.
func (c *converter) requeueDelivery(_ context.Context, out *output, msg *jetstream.RawStreamMsg) error {
	d, err := decodeDelivery(msg)
	switch {
	case err != nil:
		return err
	case len(d.GetRecipients()) > 0:
		return out.expand(d)
	case d.GetAttempt() == 1:
		return out.queue(d)
	}
	c.park(out, d)
	return out.keep(d)
}

// requeueBody fails for a body of several parts, whose others the upgrade has removed.
func (c *converter) requeueBody(ctx context.Context, out *output, msg *jetstream.RawStreamMsg) error {
	if err := c.body(ctx, out, msg, 0); err != nil || len(out.notifications) > 0 {
		return err
	}
	return broker.Permanent(errors.New("the other parts of this body are no longer stored"))
}

func (c *converter) requeueReports(ctx context.Context, out *output, msg *jetstream.RawStreamMsg) error {
	t, err := c.newTeller(ctx, 0)
	if err != nil {
		return err
	}
	err = t.tell(ctx, out, msg)
	t.closeBatch(out)
	return err
}
