// Package send makes one attempt: it renders, signs, authenticates and posts a notification.
package send

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/secret"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// forgetAfter is how long an unused target keeps its token.
	forgetAfter = time.Hour
	tidyEvery   = 10 * time.Second
)

// Request is one attempt at a notification.
type Request struct {
	Notification *pb.Notification
	// Body is the notification's, in pieces.
	Body                [][]byte
	Version, DeliveryID string
	Trace               telemetry.Trace
	At                  time.Time
}

// Sender sends to any endpoint.
type Sender struct {
	route     egress.Route
	box       *secret.Box
	userAgent string
	// shared carries the endpoints that have no TLS settings of their own.
	shared transports
	proxy  *proxyCheck
	// targets holds a *target for each endpoint id.
	targets sync.Map
	pauses  *pauses
	stop    func()
}

// New returns a Sender, which must be closed.
func New(route egress.Route, box *secret.Box, userAgent string) *Sender {
	s := &Sender{route: route, box: box, userAgent: userAgent, shared: newTransports(route, nil), pauses: newPauses()}
	s.proxy = newProxyCheck(route)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.keepUp(ctx) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
	return s
}

// Close closes the idle connections.
func (s *Sender) Close() {
	s.stop()
	s.forget(0)
	s.shared.pooled.CloseIdleConnections()
}

func (s *Sender) keepUp(ctx context.Context) {
	beat, tidy := time.NewTicker(beatEvery), time.NewTicker(tidyEvery)
	defer beat.Stop()
	defer tidy.Stop()
	for {
		select {
		case <-beat.C:
			s.pauses.total()
		case <-tidy.C:
			s.forget(forgetAfter)
		case <-ctx.Done():
			return
		}
	}
}

// Send makes the attempt. An error is a fault on Chainbell's side, which says nothing about the endpoint.
func (s *Sender) Send(ctx context.Context, endpoint *catalog.Channel, r Request) (Reply, error) {
	t, err := s.targetOf(endpoint, r.At)
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Outcome: Blocked}
	if t.refusal != nil {
		reply.Cause = "not sent: " + t.refusal.Error()
	} else if reply, err = s.exchange(ctx, t, r); err != nil {
		return Reply{}, err
	}
	reply.Where = t.where
	return reply, nil
}

func (s *Sender) exchange(ctx context.Context, t *target, r Request) (Reply, error) {
	timeout := t.channel.Profile().Timeout
	attempt, wasPaused, cancel := s.pauses.withTimeout(ctx, timeout)
	defer cancel()
	res, token, err := t.authorised(attempt, r)
	switch {
	case err == nil:
		reply := t.read(res, token, r.At, cancel)
		// A plain request's 407 may be the proxy's or the endpoint's own.
		if reply.Status == http.StatusProxyAuthRequired && t.url.Scheme == "http" && s.proxy.refusesOthers(ctx, "http") {
			return Reply{}, egress.ErrProxyRefused
		}
		return reply, nil
	case errors.Is(err, egress.ErrProxyRefused) && !s.proxy.refusesOthers(ctx, "https"):
		return Reply{Outcome: Blocked, Cause: "not sent: the egress proxy refuses this destination"}, nil
	case egress.OwnFault(err) != nil:
		return Reply{}, egress.OwnFault(err)
	case ctx.Err() != nil:
		return Reply{}, ctx.Err()
	case wasPaused():
		return Reply{}, ErrPaused
	}
	if cause := context.Cause(attempt); errors.Is(cause, context.DeadlineExceeded) {
		err = errors.Join(err, cause)
	}
	failed := unanswered(err, timeout)
	// A malformed reply is quoted in the error, and may be anything.
	failed.Cause = validText(fmt.Sprintf("%.512s", t.redact([]byte(failed.Cause), token)))
	return failed, nil
}
