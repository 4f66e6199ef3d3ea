package ingest

import (
	"context"
	"sync"
	"time"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// A request within both of these may share a message with others.
	combineRecords = 16
	combineBytes   = 64 << 10
	// combineWait keeps requests from queueing behind a write that the broker doesn't answer.
	combineWait = 100 * time.Millisecond
)

// combiner lets the small requests that come while a chain's last write is in flight share the next one. A message costs
// the broker far more than its bytes do, and a request that comes alone waits for nothing.
type combiner struct {
	mu   sync.Mutex
	last map[string]*group
}

// group is one message and the requests that wait for it.
type group struct {
	records []*chainbellv1.ChainRecord
	bytes   int
	closed  bool
	// stored is closed once err is set.
	stored chan struct{}
	err    error
}

// publish returns once the broker has stored the records, or refused them.
func (c *combiner) publish(
	ctx context.Context,
	b *broker.Broker,
	subject string,
	records []*chainbellv1.ChainRecord,
	trace telemetry.Trace,
) error {
	size := 0
	for _, r := range records {
		r.Traceparent, r.Tracestate = trace.Parent, trace.State
		size += len(r.GetTransaction()) + len(r.GetHead()) + len(r.GetDrop()) + len(trace.Parent) + len(trace.State) + 2*framing
	}
	g, before, first := c.join(subject, records, size)
	if !first {
		<-g.stored
		return g.err
	}

	if before != nil {
		select {
		case <-before.stored:
		case <-time.After(combineWait):
		}
	}
	c.mu.Lock()
	g.closed = true
	c.mu.Unlock()
	// The others still want their answer if this caller hangs up. The write has a time limit of its own.
	g.err = b.Publish(context.WithoutCancel(ctx), broker.Message{Subject: subject, Body: &chainbellv1.ChainRecords{Records: g.records}})
	close(g.stored)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last[subject] == g {
		delete(c.last, subject)
	}
	return g.err
}

// join adds records to the chain's open group, or starts one, which its first request then writes.
func (c *combiner) join(subject string, records []*chainbellv1.ChainRecord, size int) (g, before *group, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g = c.last[subject]
	first = g == nil || g.closed || g.bytes+size > broker.BatchBytes || len(g.records)+len(records) > maxBatchRecords
	if first {
		if c.last == nil {
			c.last = map[string]*group{}
		}
		before, g = g, &group{stored: make(chan struct{})}
		c.last[subject] = g
	}
	g.records = append(g.records, records...)
	g.bytes += size
	return g, before, first
}
