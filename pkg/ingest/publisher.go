package ingest

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

const (
	maxBatchRecords = 10_000
	// recordOverhead covers a comma in JSON and two tags and lengths in protobuf.
	recordOverhead = 8
)

// Option changes a default of [NewHTTP] or [NewJetStream].
type Option func(*options)

type options struct {
	retryFor time.Duration
	client   *http.Client
	warn     func(string)
}

// WithRetryFor sets how long one request is retried before its error is returned. The default is two minutes, and
// zero turns retries off.
func WithRetryFor(d time.Duration) Option { return func(o *options) { o.retryFor = d } }

// WithHTTPClient sets the client of [NewHTTP]. Redirects are never followed, as they would carry the key elsewhere.
func WithHTTPClient(c *http.Client) Option { return func(o *options) { o.client = c } }

// WithWarnings has the client of [NewHTTP] call warn with each thing that Chainbell found odd in records that it accepted.
func WithWarnings(warn func(warning string)) Option { return func(o *options) { o.warn = warn } }

func newOptions(opts []Option) options {
	o := options{retryFor: 2 * time.Minute, warn: func(string) {}}
	for _, apply := range opts {
		apply(&o)
	}
	return o
}

// Publisher publishes records. It is safe for concurrent use, but concurrent calls have no order, so publish each
// chain's blocks from one goroutine.
type Publisher struct {
	transport transport
	retryFor  time.Duration
}

type transport interface {
	// destination is equal for records that can travel together.
	destination(encoded) string
	maxBatchBytes() int
	// send returns nil once the broker has stored the batch. It marks an error that may pass as temporary.
	send(ctx context.Context, destination string, batch []encoded) error
}

// Publish returns nil once Chainbell's broker has stored every record.
//
// It sends records in the order given, in batches within Chainbell's limits, and sends a batch only after the one
// before is stored: a head never overtakes its transactions. It retries network errors, 429 and 5xx with back-off,
// honouring Retry-After; any other refusal by the API is returned at once as an [*Error]. After an error, earlier
// batches may be stored, and repeating the call is safe. Nothing is sent if a record is not JSON or is too large.
//
// If ctx holds an OpenTelemetry span, every delivery continues its trace. Otherwise each record starts its own.
func (p *Publisher) Publish(ctx context.Context, records ...Record) error {
	all := make([]encoded, len(records))
	for i, record := range records {
		var err error
		all[i], err = encode(record)
		if err != nil {
			return fmt.Errorf("ingest: record %d: %w", i, err)
		}
	}
	for start := 0; start < len(all); {
		destination, batch := p.firstBatch(all[start:])
		err := retry(ctx, p.retryFor, func(ctx context.Context) error { return p.transport.send(ctx, destination, batch) })
		if err != nil {
			return fmt.Errorf("ingest: publish the batch of records %d to %d: %w", start, start+len(batch)-1, err)
		}
		start += len(batch)
	}
	return nil
}

func (p *Publisher) firstBatch(records []encoded) (destination string, batch []encoded) {
	destination = p.transport.destination(records[0])
	room := p.transport.maxBatchBytes()
	for i, record := range records {
		room -= len(record.json) + recordOverhead
		if i > 0 && (room < 0 || i == maxBatchRecords || p.transport.destination(record) != destination) {
			return destination, records[:i]
		}
	}
	return destination, records
}
