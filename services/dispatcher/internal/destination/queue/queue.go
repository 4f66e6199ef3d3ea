// Package queue keeps a channel's connection to a message broker: one at a time, opened by the first attempt that needs
// it, and closed once it is idle or has failed.
package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/egress"
)

const (
	// An idle connection is kept for idleTime, or for crowdedIdleTime if it was opened beside mostKept others.
	idleTime, crowdedIdleTime = 30 * time.Second, time.Second
	mostKept                  = 1024
	// goodbyeTime is how long a client has to close its connection properly.
	goodbyeTime = time.Second
)

// Client is one broker's protocol, over sockets from a Dialer. When ctx ends, those are closed too.
type Client interface {
	// Publish returns the broker's receipt, or a Refusal, or why there is neither. It is safe for concurrent use.
	Publish(ctx context.Context, m destination.Message) (receipt string, err error)
	Close()
}

// Connect opens a Client, or returns a Refusal or another error.
type Connect func(ctx context.Context, dialer *Dialer) (Client, error)

// Refusal is a broker's answer that it won't take the credentials or the message. Its text is for the tenant.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refusef formats a Refusal.
func Refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Pool counts the connections of all channels.
type Pool struct {
	Route egress.Route
	open  atomic.Int64
}

// Queue returns a destination that connects when it has something to send.
func (p *Pool) Queue(connect Connect) destination.Destination {
	return &queue{pool: p, connect: connect}
}

type queue struct {
	pool    *Pool
	connect Connect

	// mu guards current, and the users and the idle timer of every connection.
	mu      sync.Mutex
	current *connection
}

type connection struct {
	// ctx ends, and with it the sockets, when cut is called.
	ctx    context.Context
	cut    context.CancelCauseFunc
	dialer *Dialer
	// client connects on its first call.
	client    func() (Client, error)
	hasWorked atomic.Bool

	users    int
	idleTime time.Duration
	idle     *time.Timer
}

// Send publishes once more, on a new connection, if it met one that was closed while idle or by another attempt.
func (q *queue) Send(ctx context.Context, m destination.Message) (destination.Reply, error) {
	receipt, wasStale, err := q.publish(ctx, m)
	if err != nil && wasStale && ctx.Err() == nil && !errors.As(err, new(Refusal)) {
		receipt, _, err = q.publish(ctx, m)
	}
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return destination.Reply{Outcome: destination.Refused, Cause: string(refusal)}, nil
	}
	if err != nil {
		return destination.Reply{}, err
	}
	return destination.Reply{Outcome: destination.Success, Body: []byte(receipt)}, nil
}

func (q *queue) publish(ctx context.Context, m destination.Message) (receipt string, wasStale bool, err error) {
	c := q.acquire()
	defer func() { q.release(c, err == nil) }()
	hadWorked := c.hasWorked.Load()
	// Nothing but closing its socket ends a client's write to a broker that has stopped reading.
	stop := context.AfterFunc(ctx, func() { c.cut(context.Cause(ctx)) })
	defer stop()

	client, err := c.client()
	if err == nil {
		receipt, err = client.Publish(c.ctx, m)
	}
	switch {
	case err == nil:
		c.hasWorked.Store(true)
		return receipt, false, nil
	case c.ctx.Err() != nil:
		return "", true, errors.Join(err, context.Cause(c.ctx))
	}
	return "", hadWorked, err
}

func (q *queue) acquire() *connection {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.current != nil && q.current.ctx.Err() != nil {
		q.retire(q.current)
	}
	if q.current == nil {
		q.current = q.newConnection()
	}
	q.current.users++
	return q.current
}

func (q *queue) newConnection() *connection {
	c := &connection{idleTime: idleTime}
	if q.pool.open.Add(1) > mostKept {
		c.idleTime = crowdedIdleTime
	}
	c.ctx, c.cut = context.WithCancelCause(context.Background())
	c.dialer = &Dialer{ctx: c.ctx, route: q.pool.Route}
	c.client = sync.OnceValues(func() (Client, error) { return q.connect(c.ctx, c.dialer) })
	c.idle = time.AfterFunc(c.idleTime, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if c.users == 0 {
			q.retire(c)
		}
	})
	return c
}

// release gives a connection back. After any failure the next attempt starts afresh.
func (q *queue) release(c *connection, hasSucceeded bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c.users--
	switch {
	case q.current != c:
		q.closeIfUnused(c)
	case !hasSucceeded:
		q.retire(c)
	case c.users == 0:
		c.idle.Reset(c.idleTime)
	}
}

// retire gives a connection no new users, and leaves it to those that it has.
func (q *queue) retire(c *connection) {
	if q.current == c {
		q.current = nil
		q.closeIfUnused(c)
	}
}

func (q *queue) closeIfUnused(c *connection) {
	if c.users > 0 {
		return
	}
	c.idle.Stop()
	go func() {
		defer q.pool.open.Add(-1)
		defer c.cut(nil)
		defer time.AfterFunc(goodbyeTime, func() { c.cut(nil) }).Stop()
		client, err := c.client()
		if err == nil {
			client.Close()
		}
	}()
}

func (q *queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.current != nil {
		q.retire(q.current)
	}
}
