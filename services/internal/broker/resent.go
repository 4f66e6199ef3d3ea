package broker

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// MarkResent records that a resend delivered the notification, which cancels the attempt that waits for it.
// A mark works wherever that attempt is: on the broker's timer, in a lane, or not yet scheduled.
func MarkResent(notificationID string) Message {
	return Message{Subject: BucketPrefix(BucketResent) + notificationID}
}

// WasResent reports whether MarkResent was stored for the notification.
func (b *Broker) WasResent(ctx context.Context, notificationID string) (bool, error) {
	_, err := b.Bucket(BucketResent).Get(ctx, notificationID)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, nil
	}
	return err == nil, err
}
