package ingest

import (
	"context"
	"net/http"
	"strconv"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// kind is what differs between the three kinds of record.
type kind struct {
	labels metric.MeasurementOption
	// parse checks a record and returns the chain or project that it is for, which ownerField names.
	parse      func(raw []byte) (owner string, err error)
	ownerField string
	known      func(c *catalog.Catalog, owner string) bool
	unknown    string
	subject    func(owner string) string
	pack       func(records [][]byte) proto.Message
}

var (
	transactions = chainKind("transaction", "item.chain_gid", func(raw []byte) (string, error) {
		tx, err := record.ParseTransaction(raw)
		if err != nil {
			return "", err
		}
		return tx.ChainGID, nil
	}, func(raw []byte) *chainbellv1.ChainRecord {
		return &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Transaction{Transaction: raw}}
	})

	heads = chainKind("head", "chain_gid", func(raw []byte) (string, error) {
		head, err := record.ParseHead(raw)
		if err != nil {
			return "", err
		}
		return head.ChainGID, nil
	}, func(raw []byte) *chainbellv1.ChainRecord {
		return &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Head{Head: raw}}
	})

	outboundEvents = &kind{
		labels: telemetry.Labels("kind", "event"), ownerField: "projectId", unknown: "is not a known project",
		parse: func(raw []byte) (string, error) {
			event, err := events.Parse(raw)
			if err != nil {
				return "", err
			}
			return event.ProjectID, nil
		},
		known:   func(c *catalog.Catalog, id string) bool { return c.Projects.Get(id) != nil },
		subject: func(string) string { return broker.SubjectEvents },
		pack:    func(records [][]byte) proto.Message { return &chainbellv1.Events{Events: records} },
	}

	accepted = telemetry.Counter("chainbell.ingest.records", "Records accepted over HTTP.", transactions.labels, heads.labels, outboundEvents.labels)
)

func chainKind(name, field string, parse func([]byte) (string, error), wrap func([]byte) *chainbellv1.ChainRecord) *kind {
	return &kind{
		labels: telemetry.Labels("kind", name), parse: parse, ownerField: field,
		unknown: "is not a known chain; add it with PUT /v1/ingest/blockchains/{gid}",
		known:   func(c *catalog.Catalog, gid string) bool { return c.Blockchains.Get(gid) != nil },
		subject: func(gid string) string { return broker.PrefixIngestChain + gid },
		pack: func(records [][]byte) proto.Message {
			message := &chainbellv1.ChainRecords{Records: make([]*chainbellv1.ChainRecord, len(records))}
			for i, raw := range records {
				message.Records[i] = wrap(raw)
			}
			return message
		},
	}
}

func (a *API) publisher(k *kind) func(context.Context, *rest.Call) (model.Accepted, error) {
	return func(ctx context.Context, call *rest.Call) (model.Accepted, error) {
		records, err := record.Split(call.Body)
		if err != nil {
			return model.Accepted{}, err
		}
		batches, err := a.check(ctx, k, records)
		if err != nil || len(batches) == 0 {
			return model.Accepted{}, err
		}

		var span telemetry.Span
		parent := telemetry.Extract(call.Request.Header.Get("Traceparent"), call.Request.Header.Get("Tracestate"))
		// Several records with no parent each get a trace of their own from the producer.
		if parent.Parent != "" || len(records) == 1 {
			span = parent.Start(call.Request.Method+" "+call.Request.Pattern, trace.SpanKindServer, call.Now)
		}
		a.room.Take(len(call.Body))
		err = a.store(ctx, k, batches, span.Trace)
		if span.Span != nil && span.IsRecording() {
			finish(span, call.Request, batches[0].subject, len(records), err)
		}
		if err != nil {
			return model.Accepted{}, err
		}
		accepted.Add(ctx, int64(len(records)), k.labels)
		return model.Accepted{Accepted: len(records)}, nil
	}
}

func (a *API) store(ctx context.Context, k *kind, batches []batch, trace telemetry.Trace) error {
	var header nats.Header
	messages := make([]broker.Message, len(batches))
	for i, b := range batches {
		body := k.pack(b.records)
		if small, ok := body.(*chainbellv1.ChainRecords); ok && len(batches) == 1 && len(b.records) <= combineRecords && b.bytes <= combineBytes {
			return a.combiner.publish(ctx, a.Broker, b.subject, small.GetRecords(), trace)
		}
		if header == nil && trace.Parent != "" {
			if header = (nats.Header{"traceparent": {trace.Parent}}); trace.State != "" {
				header["tracestate"] = []string{trace.State}
			}
		}
		messages[i] = broker.Message{Subject: b.subject, Body: body, Header: header}
	}
	return a.Broker.Publish(ctx, messages...)
}

// check reads every record before any is stored.
func (a *API) check(ctx context.Context, k *kind, records [][]byte) ([]batch, error) {
	var packer packer
	var owner, subject string
	for i, raw := range records {
		next, err := k.parse(raw)
		if err == nil && next != owner {
			owner, subject = next, k.subject(next)
			err = a.checkOwner(ctx, k, owner)
		}
		if err != nil {
			return nil, record.Within("["+strconv.Itoa(i)+"]", err)
		}
		packer.add(subject, raw)
	}
	return packer.batches, nil
}

func (a *API) checkOwner(ctx context.Context, k *kind, owner string) error {
	if k.known(a.Catalog, owner) {
		return nil
	}
	// Another replica may have added it a moment ago.
	if err := a.Catalog.Sync(ctx); err != nil || k.known(a.Catalog, owner) {
		return err
	}
	return record.Invalid(k.ownerField, "%s", k.unknown)
}

func finish(span telemetry.Span, req *http.Request, subject string, records int, err error) {
	status := http.StatusAccepted
	if err != nil {
		p, _ := problem.From(err)
		status = p.Status
		span.SetStatus(codes.Error, p.Detail)
	}
	scheme := "http"
	if req.TLS != nil {
		scheme = "https"
	}
	span.SetAttributes(append(telemetry.Messaging("send", subject),
		attribute.String("http.request.method", req.Method),
		attribute.String("http.route", req.Pattern),
		attribute.String("url.path", req.URL.Path),
		attribute.String("url.scheme", scheme),
		attribute.Int("http.response.status_code", status),
		attribute.Int("messaging.batch.message_count", records),
	)...)
	span.End()
}
