package broker

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// A message that is set aside has its subject and the reason in these headers.
const (
	AsideSubjectHeader = "Chainbell-Subject"
	AsideReasonHeader  = "Chainbell-Reason"
)

var setAside = telemetry.Counter("chainbell.messages.set_aside", "Messages that could not be handled and were kept for the operator.")

// SetAside keeps a message for the operator, so that those behind it flow. The caller then acknowledges it.
func (b *Broker) SetAside(ctx context.Context, subject string, header nats.Header, data []byte, reason error) error {
	text := OneLine(reason)
	kept := Portable(header)
	kept.Set(AsideSubjectHeader, subject)
	kept.Set(AsideReasonHeader, text)
	room := MaxPayload - 8<<10
	if len(data) > room {
		// Its own headers would push it past the broker's limit.
		plain, err := Plain(header, data)
		if err == nil {
			data, err = packThoroughly(plain)
			if err != nil {
				return err
			}
			kept.Set(encodingHeader, thorough)
		}
		data = data[:min(len(data), room)]
	}
	if err := b.PublishWithRetry(ctx, Message{Subject: SubjectAside, Header: kept, Data: data}); err != nil {
		return err
	}
	setAside.Add(ctx, 1)
	b.Config.Logger.Error("set a message aside; see `chainbell aside list`", "subject", subject, "reason", text,
		"trace_id", telemetry.Extract(Header(header, "traceparent"), "").ID())
	return nil
}

// OneLine fits an error in a header, though it may quote what was published.
func OneLine(err error) string { return strings.Join(strings.Fields(fmt.Sprintf("%.500s", err)), " ") }

// Reject sets a consumed message aside and settles it.
func (b *Broker) Reject(ctx context.Context, msg jetstream.Msg, reason error) {
	if err := b.SetAside(ctx, msg.Subject(), msg.Headers(), msg.Data(), reason); err != nil {
		Nak(msg)
		return
	}
	Ack(msg)
}

// Portable keeps the headers that still mean something when a message is stored again.
func Portable(header nats.Header) nats.Header {
	kept := nats.Header{}
	for _, name := range []string{"traceparent", "tracestate", encodingHeader, DeliveriesHeader} {
		value := Header(header, name)
		if value != "" && len(value) <= 512 {
			kept.Set(name, value)
		}
	}
	return kept
}

// Header finds a header in any letter case: NATS keeps the case that each publisher's library chose.
func Header(header nats.Header, name string) string {
	for key, values := range header {
		if len(values) > 0 && strings.EqualFold(key, name) {
			return values[0]
		}
	}
	return ""
}
