package telemetry

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// Attributes that an SRE searches by.
const (
	Project      = attribute.Key("chainbell.project.id")
	Channel      = attribute.Key("chainbell.channel.id")
	Subscription = attribute.Key("chainbell.subscription.id")
	Chain        = attribute.Key("chainbell.chain")
	Txid         = attribute.Key("chainbell.txid")
	EventID      = attribute.Key("chainbell.event.id")
	Attempt      = attribute.Key("chainbell.attempt")
)

var (
	tracer    = otel.Tracer(scope)
	exporting atomic.Bool
)

// Trace is a place in a trace, as the W3C traceparent and tracestate headers. The zero value is no trace.
type Trace struct {
	Parent, State string
}

// Extract reads headers from outside, and returns the zero Trace if they are malformed.
func Extract(traceparent, tracestate string) Trace {
	if traceparent == "" {
		return Trace{}
	}
	if len(tracestate) > 512 {
		tracestate = ""
	}
	return traceOf(trace.SpanContextFromContext(Trace{traceparent, tracestate}.context()))
}

// ID is the trace's id, or "".
func (t Trace) ID() string {
	if len(t.Parent) < 35 {
		return ""
	}
	return t.Parent[3:35]
}

// IsSampled reports whether the trace's spans are being recorded, which is the lowest bit of its flags.
func (t Trace) IsSampled() bool {
	return t.Parent != "" && strings.ContainsAny(t.Parent[len(t.Parent)-1:], "13579bdf")
}

func (t Trace) context() context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), carrier{Trace: t})
}

// carrier can only be read. It saves making a map for every record.
type carrier struct {
	propagation.TextMapCarrier
	Trace
}

func (c carrier) Get(header string) string {
	if header == "tracestate" {
		return c.State
	}
	return c.Parent
}

func traceOf(sc trace.SpanContext) Trace {
	if !sc.IsValid() {
		return Trace{}
	}
	return Trace{"00-" + sc.TraceID().String() + "-" + sc.SpanID().String() + "-" + sc.TraceFlags().String(), sc.TraceState().String()}
}

// Span is a step in a trace. Set its attributes only if it IsRecording, so that they cost nothing otherwise.
type Span struct {
	trace.Span
	// Trace is what the next hop continues. It is valid with or without an exporter.
	Trace Trace
}

// Start begins a span below t, or a new trace if t is none.
func (t Trace) Start(name string, kind trace.SpanKind, at time.Time) Span {
	if exporting.Load() {
		_, span := tracer.Start(t.context(), name, trace.WithSpanKind(kind), trace.WithTimestamp(at))
		return Span{span, traceOf(span.SpanContext())}
	}
	if t.Parent == "" {
		var ids trace.SpanContextConfig
		binary.BigEndian.PutUint64(ids.TraceID[:], rand.Uint64())
		binary.BigEndian.PutUint64(ids.TraceID[8:], rand.Uint64()|1)
		binary.BigEndian.PutUint64(ids.SpanID[:], rand.Uint64()|1)
		t = traceOf(trace.NewSpanContext(ids))
	}
	return Span{noop.Span{}, t}
}

// Messaging returns the semantic-convention attributes of a span that sends or processes a broker message.
func Messaging(operation, subject string) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("messaging.system", "nats"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
		attribute.String("messaging.destination.name", subject),
	}
}

// Notification returns the attributes that identify a notification. None is a secret or a part of the payload.
func Notification(n *pb.Notification) []attribute.KeyValue {
	attributes := []attribute.KeyValue{Project.String(n.GetProjectId()), Channel.String(n.GetChannelId()), EventID.String(n.GetId())}
	tx := n.GetTransaction()
	if tx != nil {
		return append(attributes, Subscription.String(tx.GetSubscriptionId()), Chain.String(tx.GetChainGid()), Txid.String(tx.GetTxid()))
	}
	return append(attributes, attribute.String("chainbell.event.type", n.GetEvent().GetEventType()))
}
