package console

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
)

// attempt records one at a notification, which it also records.
func (n *tenant) attempt(id string, created, at time.Time, succeeds bool) {
	var batch history.Batch
	historytest.Notify(&batch, &pb.Notification{
		Id: id, ProjectId: n.ProjectID, ChannelId: n.channel, CreatedAt: created.UnixNano(),
		Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{ChainGid: "eip155:1", Txid: id}},
	}, `{},"references":{}`, &pb.Attempt{
		DeliveryId: uuid.NewString(), NotificationId: id, ProjectId: n.ProjectID, ChannelId: n.channel, Attempt: 1, AttemptedAt: at.UnixNano(), IsSuccess: succeeds,
	})
	check(n.history.Write(n.t.Context(), batch))
}

func TestTheHistorysPagesOnEachDatabase(t *testing.T) {
	for name, database := range map[string]func(testing.TB) string{"SQLite": historytest.SQLiteURL, "PostgreSQL": historytest.PostgresURL} {
		t.Run(name, func(t *testing.T) {
			n := setupOn(t, database(t)).tenant("acme")
			b, now := n.signedIn(n.APIKey), time.Now()

			// One delivery just inside each period, and so outside the shorter ones. Each took two seconds.
			for _, p := range periods {
				at := now.Add(-p.length + 50*time.Second)
				n.attempt(uuid.NewString(), at.Add(-2*time.Second), at, true)
			}
			for i, p := range periods {
				b.get(n.base+"?period="+p.Name).want(200, fmt.Sprintf("Deliveries over the last %s: %d", p.Label, i+1))
			}
			// A resend of what was delivered has no time to delivery.
			id, created := uuid.NewString(), now.Add(-10*time.Minute)
			n.attempt(id, created, created.Add(2*time.Second), true)
			n.attempt(id, created, now, true)
			for _, p := range periods {
				b.get(n.base+"?period="+p.Name).want(200, "Mean time to delivery over the last "+p.Label+": 2 s").without(" 0 ms</title>")
			}

			channel := n.base + "/channels/" + n.channel
			b.post(channel+"/replay", url.Values{"status": {"delivered"}}).want(303)
			n.attempt(id, created, time.Now(), true)
			b.get(channel).want(200, "Replaying: 1 of 6")
			n.advance(time.Hour)
			b.get(channel).want(200).without("Replaying")

			_, attempts, err := n.history.Notification(t.Context(), history.Scope{ProjectID: n.ProjectID}, n.event)
			check(err)
			search := "/outbound?q=" + attempts[0].DeliveryID
			equal(t, "a search by an attempt", b.get(n.base+search).header.Get("Location"), n.base+"/outbound/deliveries/"+n.event)
			stranger := n.tenant("other")
			n.signedIn(stranger.APIKey).get(stranger.base+search).want(200, "There are none")
			b.get(n.base+"/notifications?since=2030-01-02T00:00&until=2030-01-01T00:00").want(400, beside("until", "Must be later"))
		})
	}
}

func TestAChainThatStopsIsStalled(t *testing.T) {
	now := time.Now()
	v := &visit{Console: &Console{cfg: Config{Now: func() time.Time { return now }}}, identity: identity{Principal: &auth.Principal{}}}
	v.operations = map[string]*huma.Operation{"listBlockchains": {}}
	statuses := must(chainStatuses(v, []model.Tip{{ChainGID: "a", ReceivedAt: now.Add(-time.Minute)}, {ChainGID: "b", ReceivedAt: now.Add(-6 * time.Minute)}}))
	equal(t, "stalled", string(statuses[0].Stall+"/"+statuses[1].Stall), "/no_blocks")
}
