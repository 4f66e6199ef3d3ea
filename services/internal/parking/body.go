package parking

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
)

// A body that is too large for a message, or that many notifications share, is stored apart from them, once. Its parts are
// recorded and trimmed as notifications are, so one that has left the broker is in the history.

const (
	// A dispatcher keeps up to cachedBodies, of cachedBytes in all.
	cachedBodies, cachedBytes = 4096, 64 << 20
)

// ErrBodyLost means that a notification's body is in neither the broker nor the history.
var ErrBodyLost = errors.New("the notification's body is no longer stored")

// Detach takes the body out of a notification, and returns the messages that store it.
func Detach(n *pb.Notification) (messages []broker.Message, err error) {
	tx, event := n.GetTransaction(), n.GetEvent()
	data, err := proto.Marshal(&pb.Body{Item: tx.GetItem(), References: tx.GetReferences(), Event: event.GetBody()})
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	n.BodyKey, n.BodySize = hex.EncodeToString(sum[:16]), uint32(len(data))
	setBody(n, nil)
	chunks := slices.Collect(slices.Chunk(data, broker.BatchBytes))
	for i, chunk := range chunks {
		part := &pb.BodyPart{Key: n.GetBodyKey(), Index: uint32(i), Count: uint32(len(chunks)), Data: chunk}
		messages = append(messages, broker.Message{Subject: broker.SubjectBody(part.GetKey(), part.GetIndex()), Body: part, Once: true})
	}
	return messages, nil
}

func setBody(n *pb.Notification, body *pb.Body) {
	if tx := n.GetTransaction(); tx != nil {
		tx.Item, tx.References = body.GetItem(), body.GetReferences()
	} else if event := n.GetEvent(); event != nil {
		event.Body = body.GetEvent()
	}
}

// withBody returns a copy of a notification that shares the body's bytes.
func withBody(n *pb.Notification, body *pb.Body) *pb.Notification {
	n = proto.CloneOf(n)
	setBody(n, body)
	return n
}

func join(parts []*pb.BodyPart) (*pb.Body, error) {
	var data []byte
	for _, part := range parts {
		data = append(data, part.GetData()...)
	}
	body := new(pb.Body)
	if err := proto.Unmarshal(data, body); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBodyLost, err)
	}
	return body, nil
}

// FillFromHistory returns a notification with its body, wherever that is stored.
func FillFromHistory(ctx context.Context, h *history.Store, n *pb.Notification) (*pb.Notification, error) {
	if n.GetBodyKey() == "" {
		return n, nil
	}
	parts, err := h.Body(ctx, n.GetBodyKey())
	if err != nil {
		return nil, err
	}
	body, err := join(parts)
	return withBody(n, body), err
}

// Bodies reads bodies for a service that has no database, and keeps the latest.
type Bodies struct {
	broker  *broker.Broker
	loading singleflight.Group

	mu     sync.Mutex
	cached *simplelru.LRU[string, *pb.Body]
	bytes  int
}

// NewBodies returns an empty cache.
func NewBodies(b *broker.Broker) *Bodies {
	c := &Bodies{broker: b}
	// It fails only for a size below 1.
	c.cached, _ = simplelru.NewLRU(cachedBodies, func(_ string, body *pb.Body) { c.bytes -= proto.Size(body) })
	return c
}

// Fill returns a notification with its body.
func (c *Bodies) Fill(ctx context.Context, n *pb.Notification) (*pb.Notification, error) {
	key := n.GetBodyKey()
	if key == "" {
		return n, nil
	}
	body, err, _ := c.loading.Do(key, func() (any, error) {
		c.mu.Lock()
		body, ok := c.cached.Get(key)
		c.mu.Unlock()
		if ok {
			return body, nil
		}
		body, err := c.load(ctx, key)
		if err != nil {
			return nil, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cached.Add(key, body)
		for c.bytes += proto.Size(body); c.bytes > cachedBytes; {
			c.cached.RemoveOldest()
		}
		return body, nil
	})
	if err != nil {
		return nil, err
	}
	return withBody(n, body.(*pb.Body)), nil
}

func (c *Bodies) load(ctx context.Context, key string) (*pb.Body, error) {
	var parts []*pb.BodyPart
	for len(parts) == 0 || len(parts) < int(parts[0].GetCount()) {
		part := &pb.BodyPart{Key: key, Index: uint32(len(parts))}
		stored, err := c.broker.Stream(broker.StreamNotifications).GetLastMsgForSubject(ctx, broker.SubjectBody(key, part.GetIndex()))
		if err == nil {
			err = broker.Decode(stored.Header, stored.Data, part)
		} else if errors.Is(err, jetstream.ErrMsgNotFound) {
			err = c.askKeeper(ctx, part)
		}
		if err != nil {
			return nil, fmt.Errorf("read a notification's body: %w", err)
		}
		if parts = append(parts, part); part.GetCount() == 0 {
			return nil, ErrBodyLost
		}
	}
	return join(parts)
}

// askKeeper fills in a part that has left the broker.
func (c *Bodies) askKeeper(ctx context.Context, part *pb.BodyPart) error {
	question, err := proto.Marshal(part)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, broker.AckWait)
	defer cancel()
	answer, err := c.broker.Conn.RequestWithContext(ctx, broker.SubjectBodyRequest, question)
	if err != nil {
		return fmt.Errorf("ask the recorder: %w", err)
	}
	if len(answer.Data) == 0 {
		return errors.New("the recorder can't reach the history")
	}
	return proto.Unmarshal(answer.Data, part)
}

// serveBodies answers askKeeper: with the part, with its name alone if it is lost, or with nothing if that is not known.
func (k *Keeper) serveBodies(ctx context.Context) (*nats.Subscription, error) {
	return k.Broker.Conn.QueueSubscribe(broker.SubjectBodyRequest, "recorder", func(msg *nats.Msg) {
		part := new(pb.BodyPart)
		if proto.Unmarshal(msg.Data, part) != nil {
			return
		}
		parts, err := k.History.Body(ctx, part.GetKey())
		if int(part.GetIndex()) < len(parts) {
			part = parts[part.GetIndex()]
		}
		var answer []byte
		if err == nil || errors.Is(err, history.ErrNotFound) {
			answer, _ = proto.Marshal(part) // It was decoded a moment ago.
		}
		// An asker that gets no answer asks again.
		_ = msg.Respond(answer)
	})
}
