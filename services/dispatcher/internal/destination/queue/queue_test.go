package queue

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/egress"
)

// pipes is a broker that reads all that it is sent, unless it is hung.
type pipes struct {
	Pool
	dials, sockets atomic.Int64
	isHung         atomic.Bool
}

func newPipes() *pipes {
	p := &pipes{}
	p.Route.Guard = egress.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
	p.Route.Dial = func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		p.dials.Add(1)
		if !p.isHung.Load() {
			p.sockets.Add(1)
			go func() {
				defer p.sockets.Add(-1)
				_, _ = io.Copy(io.Discard, theirs)
			}()
		}
		return ours, nil
	}
	return p
}

// writer is a client that, like the real ones, ignores its context while it writes.
type writer struct {
	conn net.Conn
	// lock keeps writers off the pipe's mutex, at which virtual time would stand still.
	lock chan struct{}
}

func (w writer) Publish(context.Context, destination.Message) (string, error) {
	w.lock <- struct{}{}
	defer func() { <-w.lock }()
	_, err := w.conn.Write([]byte("message"))
	return "", err
}

func (writer) Close() {}

func (p *pipes) queue() destination.Destination {
	return p.Queue(func(_ context.Context, dialer *Dialer) (Client, error) {
		conn, err := dialer.Dial("127.0.0.1:1")
		return writer{conn, make(chan struct{}, 1)}, err
	})
}

func send(q destination.Destination) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_, err := q.Send(ctx, destination.Message{})
	return err
}

func (p *pipes) expect(t *testing.T, when string, dials, sockets int64) {
	t.Helper()
	synctest.Wait()
	if p.dials.Load() != dials || p.sockets.Load() != sockets {
		t.Errorf("%s: %d dials and %d open sockets, want %d and %d", when, p.dials.Load(), p.sockets.Load(), dials, sockets)
	}
}

func TestAttemptsShareAConnectionUntilItIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipes()
		q := p.queue()
		p.expect(t, "before any attempt", 0, 0)
		var sending sync.WaitGroup
		for i := range 100 {
			sending.Go(func() {
				time.Sleep(time.Duration(i/10) * (idleTime - time.Second))
				if err := send(q); err != nil {
					t.Error(err)
				}
			})
		}
		sending.Wait()
		p.expect(t, "after 100 attempts", 1, 1)
		time.Sleep(idleTime)
		p.expect(t, "once it is idle", 1, 0)
	})
}

func TestOnlySoManyConnectionsAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipes()
		for range mostKept + 50 {
			if err := send(p.queue()); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(crowdedIdleTime)
		p.expect(t, "soon after", mostKept+50, mostKept)
		time.Sleep(idleTime)
		p.expect(t, "once all are idle", mostKept+50, 0)
	})
}

func TestATimeoutEndsAStuckWriteAndFailsNoOtherAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipes()
		p.isHung.Store(true)
		q, first := p.queue(), make(chan error)
		defer q.Close()
		go func() { first <- send(q) }()
		time.Sleep(9 * time.Second)
		p.isHung.Store(false)
		if err := send(q); err != nil {
			t.Errorf("the later attempt failed: %v", err)
		}
		if err := <-first; !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the stuck attempt gave %v", err)
		}
	})
}

func TestASilentBrokerEndsOnlyItsOwnDial(t *testing.T) {
	silent := func(ctx context.Context, _, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	loopback := egress.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	dialer := &Dialer{ctx: t.Context(), route: egress.Route{Guard: loopback, Dial: silent}}
	_, err := dialer.DialWithin(time.Millisecond, "127.0.0.1:1")
	if !errors.Is(err, context.DeadlineExceeded) || dialer.sockets.Load() != 0 {
		t.Errorf("got %v, with %d sockets", err, dialer.sockets.Load())
	}
}
