// Package send makes one attempt: it renders and signs a notification, and hands it to the channel's destination.
package send

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/post"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/queue"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/secret"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// forgetAfter is how long an unused target keeps its token.
	forgetAfter = time.Hour
	tidyEvery   = 10 * time.Second
	// keptReply is how much of a reply's body goes into the history.
	keptReply = 4 << 10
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

// Reply is what came of an attempt, with no secret in it.
type Reply struct {
	destination.Reply
	Where
}

// Config is what a Sender needs.
type Config struct {
	Route     egress.Route
	Box       *secret.Box
	UserAgent string
	// Broker is Chainbell's own, into whose account no channel may publish.
	Broker *nats.Conn
	// ConsoleURL is where the links of chat messages lead, and TelegramURL is the Bot API's.
	ConsoleURL, TelegramURL string
}

// Sender sends to any endpoint.
type Sender struct {
	cfg Config
	// shared carries the endpoints that have no TLS settings of their own.
	shared post.Client
	queues *queue.Pool
	proxy  *proxyCheck
	// targets holds a *target for each endpoint id.
	targets sync.Map
	pauses  *pauses
	stop    func()
}

// New returns a Sender, which must be closed.
func New(cfg Config) *Sender {
	s := &Sender{
		cfg: cfg, shared: post.NewClient(cfg.Route, nil), queues: &queue.Pool{Route: cfg.Route},
		proxy: newProxyCheck(cfg.Route), pauses: newPauses(),
	}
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
	s.shared.Close()
}

func (s *Sender) keepUp(ctx context.Context) {
	beat := time.NewTicker(beatEvery)
	tidy := time.NewTicker(tidyEvery)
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
	if t.refusal != nil {
		return Reply{blocked(t.refusal.Error()), t.where}, nil //nolint:nilerr // A refusal is a failed attempt.
	}
	reply, err := s.exchange(ctx, t, r)
	if err != nil {
		return Reply{}, err
	}
	if len(reply.Body) > 0 {
		body := t.secrets.Redact(reply.Body)
		reply.Body = bytes.Clone(body[:min(len(body), keptReply)])
	}
	if reply.Cause != "" {
		// A cause may quote the destination, which can say anything.
		cause := fmt.Sprintf("%.512s", t.secrets.Redact([]byte(reply.Cause)))
		reply.Cause = strings.ToValidUTF8(strings.ReplaceAll(cause, "\x00", ""), "\uFFFD")
	}
	return Reply{reply, t.where}, nil
}

func blocked(why string) destination.Reply {
	return destination.Reply{Outcome: destination.Blocked, Cause: "not sent: " + why}
}

// exchange tells the destination's failures from ours.
func (s *Sender) exchange(ctx context.Context, t *target, r Request) (none destination.Reply, _ error) {
	timeout := t.channel.Profile().Timeout
	attempt, wasPaused, cancel := s.pauses.withTimeout(ctx, timeout)
	defer cancel()
	reply, err := t.destination.Send(attempt, t.message(r))
	switch {
	case err == nil:
		// A plain request's 407 may be the proxy's or the endpoint's own.
		if reply.Status == http.StatusProxyAuthRequired && t.where.Scheme == "http" && s.proxy.refusesOthers(ctx, "http") {
			return none, egress.ErrProxyRefused
		}
		return reply, nil
	case errors.Is(err, egress.ErrProxyRefused) && !s.proxy.refusesOthers(ctx, "https"):
		return blocked("the egress proxy refuses this destination"), nil
	case errors.Is(err, destination.ErrOwnFault):
		return none, err
	case egress.OwnFault(err) != nil:
		return none, egress.OwnFault(err)
	case ctx.Err() != nil:
		return none, ctx.Err()
	case wasPaused():
		return none, ErrPaused
	}
	cause := context.Cause(attempt)
	if err := s.proxy.silence(ctx); err != nil {
		return none, err
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		err = errors.Join(err, cause)
	}
	return destination.Unanswered(err, timeout), nil
}
