package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
)

const (
	// A step converts up to stepMessages, or a little over stepBytes once they are unpacked.
	stepMessages, stepBytes = 2048, 1 << 20
	// widestRead bounds the requests for messages that are under way at once.
	widestRead = 32
)

// span is some of a stream's old messages. The zero values of its other fields select all.
type span struct {
	stream, subject string
	// The messages below from are removed unread. The first for which endsAt holds stays, with all after it.
	from   uint64
	endsAt func(*jetstream.RawStreamMsg) bool
}

// conversion adds what an old message becomes to an output. A permanent error sets the message aside.
type conversion func(ctx context.Context, out *output, msg *jetstream.RawStreamMsg) error

// drain converts and removes the messages of a span, oldest first, until it meets one of format 3.
func (c *converter) drain(ctx context.Context, s span, convert conversion) error {
	stream, err := c.broker.JS.Stream(ctx, s.stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	storage, err := capacity.Read(ctx, c.broker)
	if err != nil {
		return err
	}
	r := reader{stream: stream, span: s, next: max(s.from, 1), width: 1}
	for {
		last, err := c.convertChunk(ctx, &r, chunkBytes(storage), convert)
		if last == 0 {
			return err
		}
		// After an error this may free the room that was lacking.
		purgeErr := stream.Purge(ctx, jetstream.WithPurgeSubject(s.subject), jetstream.WithPurgeSequence(last+1))
		if err != nil || purgeErr != nil {
			return errors.Join(err, purgeErr)
		}
	}
}

// chunkBytes is how much is stored between two purges: a small part of the room, but as much as may be, since after each
// purge the broker writes out every subject that is left.
func chunkBytes(storage capacity.Storage) int {
	if storage.Limit == 0 {
		return 16 * stepBytes
	}
	room := storage.Limit - min(storage.Used, storage.Limit)
	return int(min(room/32, 64*stepBytes))
}

// convertChunk converts at least one step. It returns the last sequence whose conversion is stored, even with an error.
func (c *converter) convertChunk(ctx context.Context, r *reader, size int, convert conversion) (stored uint64, _ error) {
	for {
		var out output
		last, err := c.convertStep(ctx, r, &out, convert)
		if err != nil || last == 0 {
			return stored, err
		}
		if err := out.publish(ctx, c.broker); err != nil {
			return stored, err
		}
		stored = last
		// A step of rows alone stores less than this.
		size -= max(out.bytes, stepBytes/4)
		if size <= 0 {
			return stored, nil
		}
	}
}

// convertStep returns the sequence of the last message that it has converted, or 0 if none was left.
func (c *converter) convertStep(ctx context.Context, r *reader, out *output, convert conversion) (last uint64, err error) {
	for count := 0; count < stepMessages && out.bytes < stepBytes; count++ {
		msg, err := r.read(ctx)
		if msg == nil {
			return last, err
		}
		if err := c.convertOrSetAside(ctx, out, msg, convert); err != nil {
			return 0, err
		}
		last = msg.Sequence
	}
	return last, nil
}

// reader asks for a span's messages by sequence, since a queue allows no second consumer.
type reader struct {
	stream jetstream.Stream
	span
	// ahead has the messages below next that were not yet returned. width is how many sequences to ask for at once.
	ahead []*jetstream.RawStreamMsg
	next  uint64
	width int
}

// read returns nil at the span's end.
func (r *reader) read(ctx context.Context) (*jetstream.RawStreamMsg, error) {
	if len(r.ahead) == 0 {
		if err := r.readAhead(ctx); err != nil || len(r.ahead) == 0 {
			return nil, err
		}
	}
	msg := r.ahead[0]
	if isCurrent(msg) || r.endsAt != nil && r.endsAt(msg) {
		return nil, nil
	}
	r.ahead = r.ahead[1:]
	return msg, nil
}

func (r *reader) readAhead(ctx context.Context) error {
	found := make([]*jetstream.RawStreamMsg, r.width)
	var group errgroup.Group
	for i := range found {
		group.Go(func() (err error) {
			found[i], err = r.stream.GetMsg(ctx, r.next+uint64(i), jetstream.WithGetMsgSubject(cmp.Or(r.subject, ">")))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// Each answer is the first message from its sequence on. A timer may add one between two answers, so an answer
	// counts only if those before it have covered all that lies below its sequence.
	first := r.next
	for i, msg := range found {
		if first+uint64(i) > r.next {
			break
		}
		if msg != nil && msg.Sequence >= r.next {
			r.ahead = append(r.ahead, msg)
			r.next = msg.Sequence + 1
		}
	}
	// Where messages are far apart, most answers would be the same.
	r.width = min(max(2*len(r.ahead), 1), widestRead)
	return nil
}

func (c *converter) convertOrSetAside(ctx context.Context, out *output, msg *jetstream.RawStreamMsg, convert conversion) error {
	err := convert(ctx, out, msg)
	if broker.IsPermanent(err) {
		return c.broker.SetAside(ctx, msg.Subject, msg.Header, msg.Data, fmt.Errorf("the upgrade can't convert it: %w", err))
	}
	return err
}

// isCurrent tells a message of format 3 by its header, or by a subject that has a kind.
func isCurrent(msg *jetstream.RawStreamMsg) bool {
	name, isNotification := strings.CutPrefix(msg.Subject, broker.PrefixNotification)
	return msg.Header.Get(broker.DeliveriesHeader) != "" || isNotification && strings.Contains(name, ".")
}
