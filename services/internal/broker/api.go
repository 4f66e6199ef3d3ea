package broker

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// APIAnswer is what the callers of AskAPI read of an answer.
type APIAnswer struct {
	Error          *jetstream.APIError `json:"error"`
	State          json.RawMessage     `json:"state"`
	DeliverSubject string              `json:"deliver_subject"`
}

// AskAPI makes a request of JetStream's API for which the client has no call.
func (b *Broker) AskAPI(
	ctx context.Context,
	wait time.Duration,
	subject string,
	request []byte,
) (answer APIAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	msg, err := b.Conn.RequestWithContext(ctx, subject, request)
	// A cluster may name a subject before every server has heard of it.
	for tries := 0; errors.Is(err, nats.ErrNoResponders) && tries < 50 && Sleep(ctx, 100*time.Millisecond); tries++ {
		msg, err = b.Conn.RequestWithContext(ctx, subject, request)
	}
	if err != nil || len(msg.Data) == 0 {
		return answer, err
	}
	if strings.HasPrefix(string(msg.Data), "-ERR") {
		return answer, errors.New(string(msg.Data))
	}
	if err := json.Unmarshal(msg.Data, &answer); err != nil || answer.Error == nil {
		return answer, err
	}
	return answer, answer.Error
}
