// Package payload renders a notification's body. The same notification and version always give the same bytes.
package payload

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// The versions of a channel's payload. The outbound endpoint's has none.
const (
	V1 = "v1"
	V2 = "v2"
)

// Version chooses the version of an attempt: the frozen one if there is one, or else the channel's if it can carry
// the notification.
func Version(n *pb.Notification, frozen, channels string) string {
	switch {
	case isOutbound(n):
		return ""
	case frozen != "":
		return frozen
	case channels == V1 && n.GetTransaction().GetV1Event() != "":
		return V1
	}
	return V2
}

func isOutbound(n *pb.Notification) bool {
	return n.GetEvent() != nil && n.GetEvent().GetSubscriptionId() == ""
}

// Event is the value of X-Webhook-Event.
func Event(n *pb.Notification, version string) string {
	switch tx := n.GetTransaction(); {
	case tx == nil:
		return n.GetEvent().GetEventType()
	case version == V1:
		return tx.GetV1Event()
	default:
		return "transaction." + cmp.Or(tx.GetNotice(), "notification")
	}
}

// Render returns the body.
func Render(n *pb.Notification, version string) []byte { return bytes.Join(Pieces(n, version), nil) }

// Pieces returns the body without copying the content, which may be megabytes that thousands of attempts share.
func Pieces(n *pb.Notification, version string) [][]byte {
	tx, event := n.GetTransaction(), n.GetEvent()
	if isOutbound(n) {
		return [][]byte{event.GetBody()}
	}
	// Ids are UUIDs, which need no escaping.
	isTest, references := strconv.FormatBool(n.GetIsTest()), []byte(`,"references":`)
	if version == V1 {
		return [][]byte{[]byte(`{"event_id":"` + n.GetId() + `","item":`), tx.GetItem(), references, tx.GetReferences(), []byte(`,"is_test_message":` + isTest + `}`)}
	}
	subscription := "null"
	if id := cmp.Or(tx.GetSubscriptionId(), event.GetSubscriptionId()); id != "" {
		subscription = `"` + id + `"`
	}
	start := append(make([]byte, 0, 192), `{"version":"v2","event_id":"`+n.GetId()+`","subscription_id":`+subscription+`,"is_test":`+isTest...)
	if event != nil {
		return [][]byte{append(start, `,"event":`...), event.GetBody(), []byte("}")}
	}
	if tx.GetIsRescan() {
		start = append(start, `,"is_rescan":true`...)
	}
	start = appendText(start, "state", tx.GetState())
	start = appendText(start, "reason", tx.GetReason())
	start = appendText(start, "replaced_by", tx.GetReplacedBy())
	return [][]byte{append(start, `,"item":`...), tx.GetItem(), references, tx.GetReferences(), []byte("}")}
}

// appendText adds a member to an object, unless its value is empty.
func appendText(object []byte, name, value string) []byte {
	if value == "" {
		return object
	}
	// The only error is invalid UTF-8, which is replaced.
	object, _ = jsontext.AppendQuote(append(object, `,"`+name+`":`...), value)
	return object
}
