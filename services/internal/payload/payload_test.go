package payload

import (
	"testing"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

func TestRender(t *testing.T) {
	transaction := func(tx *pb.TransactionContent) *pb.Notification {
		return &pb.Notification{Id: "e", Content: &pb.Notification_Transaction{Transaction: tx}}
	}
	event := func(subscription string) *pb.Notification {
		content := &pb.EventContent{EventType: "wallet.created", SubscriptionId: subscription}
		return &pb.Notification{Id: "e", Content: &pb.Notification_Event{Event: content}}
	}
	const start, end = `{"version":"v2","event_id":"e","subscription_id":"s","is_test":false`, `,"item":{"n":1.10},"references":{}}`
	for name, tc := range map[string]struct {
		n                     *pb.Notification
		channels, event, body string
	}{
		"v2": {transaction(&pb.TransactionContent{SubscriptionId: "s"}), V2, "transaction.notification", start + end},
		"no subscription": {transaction(&pb.TransactionContent{}), V2, "transaction.notification",
			`{"version":"v2","event_id":"e","subscription_id":null,"is_test":false` + end},
		"v1 doesn't mark a rescan": {transaction(&pb.TransactionContent{V1Event: "transaction.detected", IsRescan: true}), V1, "transaction.detected",
			`{"event_id":"e","item":{"n":1.10},"references":{},"is_test_message":false}`},
		"a rescan": {transaction(&pb.TransactionContent{SubscriptionId: "s", IsRescan: true}), V2, "transaction.notification", start + `,"is_rescan":true` + end},
		"a notice stays v2": {transaction(&pb.TransactionContent{SubscriptionId: "s", Notice: "orphaned", State: "orphaned", Reason: "reorganisation"}), V1,
			"transaction.orphaned", start + `,"state":"orphaned","reason":"reorganisation"` + end},
		"a replacement's id is escaped": {transaction(&pb.TransactionContent{SubscriptionId: "s", Notice: "dropped", State: "dropped", Reason: "replaced", ReplacedBy: `a"b`}), V2,
			"transaction.dropped", start + `,"state":"dropped","reason":"replaced","replaced_by":"a\"b"` + end},
		"an event for a channel":   {event("s"), V1, "wallet.created", start + `,"event":{"data":{}}}`},
		"an event for an endpoint": {event(""), "", "wallet.created", `{"data":{}}`},
	} {
		version := Version(tc.n, "", tc.channels)
		bulk := `{"n":1.10},"references":{}`
		if tc.n.GetEvent() != nil {
			bulk = `{"data":{}}`
		}
		if event, body := Event(tc.n, version), string(Render(tc.n, []byte(bulk), version)); event != tc.event || body != tc.body {
			t.Errorf("%s: got %s %s, want %s %s", name, event, body, tc.event, tc.body)
		}
	}
}
