// Package jsapi makes the requests of JetStream's API that the NATS client lacks, or makes badly.
package jsapi

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Answer is what the callers of Ask read of an answer.
type Answer struct {
	Error          *jetstream.APIError `json:"error"`
	State          json.RawMessage     `json:"state"`
	DeliverSubject string              `json:"deliver_subject"`
}

// Ask makes a request of JetStream's API for which the client has no call.
func Ask(
	ctx context.Context, b *broker.Broker,
	wait time.Duration,
	subject string,
	request []byte,
) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	msg, err := b.Conn.RequestWithContext(ctx, subject, request)
	// A cluster may name a subject before every server has heard of it.
	for tries := 0; errors.Is(err, nats.ErrNoResponders) && tries < 50 && broker.Sleep(ctx, 100*time.Millisecond); tries++ {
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
