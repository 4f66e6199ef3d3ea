// Package payload renders a notification's body. The same notification and version always give the same bytes.
package payload

import (
	"strconv"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// The versions of a channel's payload. An outbound event has none.
const (
	V1 = "v1"
	V2 = "v2"
)

// Version chooses the version of an attempt: the frozen one if there is one, or else the channel's if it can carry
// the notification.
func Version(n *pb.Notification, frozen, channels string) string {
	switch tx := n.GetTransaction(); {
	case tx == nil:
		return ""
	case frozen != "":
		return frozen
	case channels == V1 && tx.GetV1Event() != "":
		return V1
	}
	return V2
}

// Event is the value of X-Webhook-Event for a transaction.
func Event(n *pb.Notification, version string) string {
	if version == V1 {
		return n.GetTransaction().GetV1Event()
	}
	return "transaction.notification"
}

// Render returns the body.
func Render(n *pb.Notification, version string) []byte {
	tx := n.GetTransaction()
	if tx == nil {
		return n.GetEvent().GetBody()
	}
	body := make([]byte, 0, len(tx.GetItem())+len(tx.GetReferences())+192)
	add := func(parts ...string) {
		for _, part := range parts {
			body = append(body, part...)
		}
	}
	isTest := strconv.FormatBool(n.GetIsTest())
	// Ids are UUIDs, which need no escaping.
	switch {
	case version == V1:
		add(`{"event_id":"`, n.GetId(), `"`)
	case tx.GetSubscriptionId() == "":
		add(`{"version":"v2","event_id":"`, n.GetId(), `","subscription_id":null,"is_test":`, isTest)
	default:
		add(`{"version":"v2","event_id":"`, n.GetId(), `","subscription_id":"`, tx.GetSubscriptionId(), `","is_test":`, isTest)
	}
	body = append(append(body, `,"item":`...), tx.GetItem()...)
	body = append(append(body, `,"references":`...), tx.GetReferences()...)
	if version == V1 {
		add(`,"is_test_message":`, isTest)
	}
	return append(body, '}')
}
