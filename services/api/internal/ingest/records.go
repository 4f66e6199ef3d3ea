package ingest

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

func (a *API) publisher(k *kind) func(context.Context, *rest.Call) (model.Accepted, error) {
	return func(ctx context.Context, call *rest.Call) (model.Accepted, error) {
		var warnings problem.Warnings
		records, batches, err := a.read(ctx, k, call.Body, &warnings)
		if err != nil || len(batches) == 0 {
			return model.Accepted{}, err
		}

		parent := telemetry.Extract(call.Request.Header.Get("Traceparent"), call.Request.Header.Get("Tracestate"))
		span := telemetry.Span{Trace: parent}
		isTraced := slices.ContainsFunc(batches, func(b batch) bool { return b.isTraced })
		// Several records with no parent each get a trace of their own from the producer.
		if isTraced && (parent.Parent != "" || len(records) == 1) {
			span = parent.Start(call.Request.Method+" "+call.Request.Pattern, trace.SpanKindServer, call.Now)
		}
		for _, b := range batches {
			a.room.Take(b.bytes)
		}
		err = a.store(ctx, k, batches, span.Trace)
		if span.Span != nil && span.IsRecording() {
			finish(span, call.Request, batches[0].subject, len(records), err)
		}
		if err != nil {
			return model.Accepted{}, err
		}
		accepted.Add(ctx, int64(len(records)), k.labels)
		return model.Accepted{Accepted: len(records), Warnings: warnings.List()}, nil
	}
}

func (a *API) store(ctx context.Context, k *kind, batches []batch, trace telemetry.Trace) error {
	var header nats.Header
	messages := make([]broker.Message, len(batches))
	for i, b := range batches {
		body := k.pack(b.records)
		small, ok := body.(*chainbellv1.ChainRecords)
		if ok && len(batches) == 1 && len(b.records) <= combineRecords && b.bytes <= combineBytes {
			return a.combiner.publish(ctx, a.Broker, b.subject, small.GetRecords(), trace)
		}
		if header == nil && trace.Parent != "" {
			header = (nats.Header{"traceparent": {trace.Parent}})
			if trace.State != "" {
				header["tracestate"] = []string{trace.State}
			}
		}
		messages[i] = broker.Message{Subject: b.subject, Body: body, Header: header}
	}
	return a.Broker.Publish(ctx, messages...)
}

// read cuts a body into records, and checks them.
func (a *API) read(ctx context.Context, k *kind, body []byte, warnings *problem.Warnings) ([][]byte, []batch, error) {
	// A body of one line is nearly always one record, and then needs no pass of its own to cut it.
	line := bytes.Trim(body, " \t\r\n")
	if len(line) <= siftAbove && bytes.HasPrefix(line, []byte("{")) && !bytes.Contains(line, []byte("\n")) {
		records := [][]byte{line}
		batches, err := a.check(ctx, k, records, false, warnings)
		if _, isInvalid := errors.AsType[*record.Error](err); !isInvalid {
			return records, batches, err
		}
	}
	records, err := record.Split(body)
	if err != nil {
		return nil, nil, err
	}
	batches, err := a.check(ctx, k, records, k == transactions && len(body) > siftAbove, warnings)
	return records, batches, err
}

// check reads every record before any is stored. With sift, it stores only a stub of a transaction that nobody tracks.
func (a *API) check(ctx context.Context, k *kind, records [][]byte, sift bool, warnings *problem.Warnings) ([]batch, error) {
	if k.syncs || sift {
		if err := a.Catalog.Sync(ctx); err != nil {
			return nil, err
		}
	}
	var packer packer
	var ownerID string
	var to owner
	var sifted bool
	for i, raw := range records {
		read, err := k.parse(a.Catalog, raw)
		if err == nil && read.ownerID != ownerID {
			ownerID = read.ownerID
			to, err = a.findOwner(ctx, k, ownerID)
			sifted = sift && err == nil && !a.Catalog.HasXpubs(to.family)
		}
		if err != nil {
			return nil, record.Within("["+strconv.Itoa(i)+"]", err)
		}
		read.doubt(to, func(err error) { warnings.Add("", "%v", record.Within("["+strconv.Itoa(i)+"]", err)) })
		if sifted && !a.mayMatter(read.tx) {
			raw = read.tx.Stub()
		}
		packer.add(to.subject, raw, telemetry.IsTracing() && (read.tx == nil || a.isLatelyTracked(read.tx)))
	}
	return packer.batches, nil
}

func (a *API) findOwner(ctx context.Context, k *kind, id string) (owner, error) {
	if found, ok := k.find(a.Catalog, id); ok {
		return found, nil
	}
	// Another replica may have added it a moment ago.
	if err := a.Catalog.Sync(ctx); err != nil {
		return owner{}, err
	}
	if found, ok := k.find(a.Catalog, id); ok {
		return found, nil
	}
	return owner{}, record.Invalid(k.ownerField, "%s", k.unknown)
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
