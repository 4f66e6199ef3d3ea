package ingest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/protobuf/proto"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
)

const (
	chainSubjectPrefix = "chainbell.v1.ingest.chain."
	eventsSubject      = "chainbell.v1.ingest.events"

	// maxMessageBytes leaves room for headers under NATS's default max_payload of 1 MiB.
	maxMessageBytes = 900 << 10
	ackTimeout      = 10 * time.Second
)

// NewJetStream returns a publisher that writes straight to Chainbell's broker. The caller keeps the connection.
//
// The broker checks nothing: a message with an invalid record, or for an unknown chain, is stored and then set aside
// whole for the operator. Develop against [NewHTTP], which names the field at fault.
func NewJetStream(js jetstream.JetStream, opts ...Option) *Publisher {
	return &Publisher{transport: jetStreamTransport{js}, retryFor: newOptions(opts).retryFor}
}

type jetStreamTransport struct{ js jetstream.JetStream }

func (jetStreamTransport) destination(record encoded) string {
	if record.kind == events {
		return eventsSubject
	}
	return chainSubjectPrefix + record.chain
}

func (jetStreamTransport) maxBatchBytes() int { return maxMessageBytes }

func (t jetStreamTransport) send(ctx context.Context, subject string, batch []encoded) error {
	data, err := proto.Marshal(message(batch))
	if err != nil {
		return err
	}
	// NATS headers are case-sensitive, so HeaderCarrier's "Traceparent" would be missed.
	msg := &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}}
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	for name, value := range trace {
		msg.Header.Set(name, value)
	}

	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	_, err = t.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	if err != nil && !isFinal(err) {
		return temporary{err}
	}
	return err
}

// isFinal is false for a missing or full stream, a lost leader and a timeout, all of which pass.
func isFinal(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code < http.StatusInternalServerError && refusal.Code != http.StatusTooManyRequests
	}
	return errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload)
}

func message(batch []encoded) proto.Message {
	var (
		chain    chainbellv1.ChainRecords
		outbound chainbellv1.Events
	)
	for _, record := range batch {
		switch record.kind {
		case transactions:
			chain.Records = append(chain.Records,
				&chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Transaction{Transaction: record.json}})
		case heads:
			chain.Records = append(chain.Records,
				&chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Head{Head: record.json}})
		case drops:
			chain.Records = append(chain.Records,
				&chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Drop{Drop: record.json}})
		case events:
			outbound.Events = append(outbound.Events, record.json)
		}
	}
	if len(outbound.Events) > 0 {
		return &outbound
	}
	return &chain
}
