// Package payload renders what is sent. The same notification, body and version always give the same bytes.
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
	tx := n.GetTransaction()
	switch {
	case tx == nil:
		return n.GetEvent().GetEventType()
	case tx.GetDepositEvent() != "":
		return tx.GetDepositEvent()
	case version == V1:
		return tx.GetV1Event()
	default:
		return "transaction." + cmp.Or(tx.GetNotice(), "notification")
	}
}

// Render returns the payload.
func Render(n *pb.Notification, body []byte, version string) []byte {
	return bytes.Join(Pieces(n, [][]byte{body}, version), nil)
}

// Pieces returns the payload without copying the body, which may be megabytes that thousands of attempts share.
func Pieces(n *pb.Notification, body [][]byte, version string) [][]byte {
	if isOutbound(n) {
		return body
	}
	end := "}"
	if version == V1 {
		end = `,"is_test_message":` + strconv.FormatBool(n.GetIsTest()) + "}"
	}
	pieces := make([][]byte, 0, len(body)+2)
	pieces = append(pieces, opening(n, version))
	pieces = append(pieces, body...)
	return append(pieces, []byte(end))
}

// opening is all that comes before the body. Ids are UUIDs, which need no escaping.
func opening(n *pb.Notification, version string) []byte {
	if version == V1 {
		return []byte(`{"event_id":"` + n.GetId() + `","item":`)
	}
	tx, event := n.GetTransaction(), n.GetEvent()
	subscription := "null"
	id := cmp.Or(tx.GetSubscriptionId(), event.GetSubscriptionId())
	if id != "" {
		subscription = `"` + id + `"`
	}
	start := make([]byte, 0, 192)
	start = append(start, `{"version":"v2","event_id":"`+n.GetId()+`","subscription_id":`+subscription...)
	start = strconv.AppendBool(append(start, `,"is_test":`...), n.GetIsTest())
	if event != nil {
		return append(start, `,"event":`...)
	}
	if tx.GetIsRescan() {
		start = append(start, `,"is_rescan":true`...)
	}
	if tx.GetDepositEvent() != "" {
		return append(start, `,"deposit":`...)
	}
	start = appendText(start, "state", tx.GetState())
	start = appendText(start, "reason", tx.GetReason())
	start = appendText(start, "replaced_by", tx.GetReplacedBy())
	return append(start, `,"item":`...)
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
