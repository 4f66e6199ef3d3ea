package nats

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/queue"
	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// spreadTime lets a subscription, or a message, cross from one server of a cluster to another.
	spreadTime = 150 * time.Millisecond
	ownTimeout = 3 * time.Second
)

// refuseOwnAccount finds out whether a channel's connection is in Chainbell's own account, under whatever name or user:
// only then does it hear what Chainbell publishes. It publishes nothing on the tenant's server.
func refuseOwnAccount(ctx context.Context, channel, own *nats.Conn) error {
	// A cluster is known by its name, which a tenant's server can claim only at the cost of its own time.
	var spread time.Duration
	name := own.ConnectedClusterName()
	if name != "" && name == channel.ConnectedClusterName() {
		spread = spreadTime
	}
	// The inbox has the form of those on which acknowledgements come, so it needs no further permission.
	inbox := channel.NewInbox() + ".probe"
	listener, err := channel.SubscribeSync(inbox)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Unsubscribe() }()
	if err := channel.FlushTimeout(clientTimeout); err != nil {
		return err
	}
	broker.Sleep(ctx, spread)
	if err := probe(own, inbox); err != nil {
		// The cause is text only, or it would be taken for the tenant's server's.
		return fmt.Errorf("%w: reach the broker: %s", destination.ErrOwnFault, err.Error())
	}
	broker.Sleep(ctx, spread)
	if err := channel.FlushTimeout(clientTimeout); err != nil {
		return err
	}
	heard, _, err := listener.Pending()
	if heard > 0 {
		return queue.Refusal("not sent: this is the NATS account that Chainbell itself runs on; use another account or server")
	}
	return err
}

// probe publishes from Chainbell's own connection, and listens there too: a publish that is not permitted gives no
// error, and its silence would pass for another account's.
func probe(own *nats.Conn, inbox string) error {
	echo, err := own.SubscribeSync(inbox)
	if err != nil {
		return err
	}
	defer func() { _ = echo.Unsubscribe() }()
	if err := own.Publish(inbox, nil); err != nil {
		return err
	}
	if _, err := echo.NextMsg(ownTimeout); err != nil {
		return fmt.Errorf("its user must publish and subscribe to _INBOX.>: %w", err)
	}
	return nil
}
