// Package destination says what every kind of channel does for the dispatcher. Each kind is a package below it.
package destination

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Destination takes messages to one channel's webhook, queue or chat. It is safe for concurrent use, connects only when
// it has something to send, and dials only through the guard.
type Destination interface {
	// Send makes one attempt, and returns soon after ctx ends.
	//
	// A Reply is the other side's answer: it took the message, refused it, is gone, or asks for a wait. Success means
	// that it has taken responsibility for the message. An error means that no answer came, so the message may have
	// arrived all the same. That is a failed attempt too, unless the error is ErrOwnFault or an egress.OwnFault.
	//
	// The caller retries, and removes the channel's secrets from what is returned.
	Send(ctx context.Context, m Message) (Reply, error)
	// Close frees the connections. Attempts that are in flight, or that start later, still work.
	Close()
}

// ErrOwnFault marks an error that says nothing about the destination, and so uses up no attempt.
var ErrOwnFault = errors.New("a fault on Chainbell's side")

// Message is a notification, rendered and signed for one attempt.
type Message struct {
	// ID is the event id, which every attempt shares.
	ID, ProjectID string
	// Event is the value of X-Webhook-Event.
	Event string
	// IsConfirmed says that a transaction has met its chain's policy, which a v2 body doesn't show.
	IsConfirmed bool
	// Header has the signatures, the ids and the trace. The destination may add to it.
	Header http.Header
	// Body is in pieces, which other attempts share.
	Body [][]byte
	// At is the time that was signed.
	At time.Time
}
