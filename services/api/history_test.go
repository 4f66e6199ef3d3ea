package api

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/record"
)

// outcome fills in what came of an attempt.
type outcome func(*pb.Attempt)

func succeeded(a *pb.Attempt) { a.StatusCode, a.IsSuccess = 200, true }

func failedForNow(a *pb.Attempt) {
	a.StatusCode, a.ResponseBody, a.Error, a.NextAttemptAt = 500, []byte("bad\xff\x00"), "status 500", a.AttemptedAt+int64(time.Hour)
}

func failedForGood(a *pb.Attempt) { a.Error, a.IsLast = "connection refused", true }

// recordNotification does what the recorder does. The attempts are in v1.
func (r *replica) recordNotification(channelID string, outcomes ...outcome) string {
	content := &pb.TransactionContent{
		SubscriptionId: uuid.NewString(), ChainGid: "eip155:1", Txid: "0xabc1", V1Event: "transaction.detected",
		Item: []byte("{" + spelled + "}"), References: []byte("{}"),
	}
	return r.record(&pb.Notification{ChannelId: channelID, Content: &pb.Notification_Transaction{Transaction: content}}, "v1", outcomes)
}

func (r *replica) recordEvent(outcomes ...outcome) string {
	content := must(must(events.Parse(r.catalog.EventTypes, []byte(event(r.ProjectID)))).Content())
	return r.record(&pb.Notification{ChannelId: catalog.OutboundID(r.ProjectID), Content: &pb.Notification_Event{Event: content}}, "", outcomes)
}

func (r *replica) record(n *pb.Notification, version string, outcomes []outcome) string {
	n.Id, n.ProjectId, n.CreatedAt, n.Traceparent = uuid.NewString(), r.ProjectID, time.Now().UnixNano(), traceparent
	batch := history.Batch{Notifications: []*pb.Notification{n}}
	for i, fill := range outcomes {
		attempt := &pb.Attempt{
			DeliveryId: uuid.NewString(), NotificationId: n.Id, ProjectId: n.ProjectId, ChannelId: n.ChannelId, Attempt: uint32(i + 1),
			Version: version, Url: hook, AttemptedAt: n.CreatedAt + int64(i+1)*1000, Duration: int64(25 * time.Millisecond),
		}
		fill(attempt)
		batch.Attempts = append(batch.Attempts, attempt)
	}
	check(r.history.Write(r.t.Context(), batch))
	return n.Id
}

func (r *replica) recordTransaction(raw, blockHash string, height uint64, projectID string, entries ...uint32) {
	now := time.Now().UnixNano()
	report := &pb.Report{Txid: must(record.ParseTransaction([]byte(raw))).Txid, Record: []byte(raw), ReportedAt: now, Owners: []*pb.Owner{{ProjectId: projectID, Entries: entries}}}
	check(r.history.Write(r.t.Context(), history.Batch{Reports: []history.SequencedReports{{
		Sequence: uint64(now >> 20), Reports: &pb.Reports{ChainGid: "eip155:1", BlockHash: blockHash, BlockHeight: height, Reports: []*pb.Report{report}},
	}}}))
}

// resent lists the notifications that wait for a resend.
func (r *replica) resent() (ids []string) {
	for _, m := range messages[pb.Delivery](r, broker.StreamRetries) {
		ids = append(ids, m.body.GetNotification().GetId())
	}
	return ids
}

func TestNotificationFilters(t *testing.T) {
	r := setup(t)
	first, second := r.channel().Item.ID, r.channel().Item.ID
	done := r.recordNotification(first, succeeded)
	between := time.Now().In(time.FixedZone("", 2*60*60)).Format(time.RFC3339Nano)
	failed, held := r.recordNotification(first, failedForNow), r.recordNotification(second)
	r.api("POST /channels/"+second+"/actions/disable", "").want(200)
	subscription := *itemOf[model.Notification](r.api("GET /notifications/"+failed, "")).SubscriptionID

	for query, want := range map[string][]string{
		"status=&limit=100":               {held, failed, done},
		"channel_id=" + first:             {failed, done},
		"subscription_id=" + subscription: {failed},
		"status=held":                     {held},
		"txid=0xABC1":                     {held, failed, done},
		"txid=0xabc2":                     nil,
		"since=" + between:                {held, failed},
		"until=" + between:                {done},
	} {
		var got []string
		for _, n := range as[model.List[model.Notification]](r.api("GET /notifications?"+query, "").want(200)).Items {
			got = append(got, n.ID)
		}
		equal(t, query, fmt.Sprint(got), fmt.Sprint(want))
	}
	cursor := as[model.List[model.Notification]](r.api("GET /notifications?limit=2", "")).Meta.NextCursor
	r.api("GET /notifications?cursor="+*cursor, "").want(200, done, `"next_cursor":null`).without(failed)
	r.api("GET /notifications?since=yesterday", "").wantInvalid("since")
	r.api("GET /notifications?status=lost", "").wantInvalid("status")

	r.api("DELETE /channels/"+second, "").want(204)
	r.api("GET /notifications/"+held, "").want(200, `"status":"cancelled"`)
}

func TestNotificationDetail(t *testing.T) {
	r := setup(t)
	channel := r.channel().Item.ID
	fresh, frozen := r.recordNotification(channel), r.recordNotification(channel, failedForNow)
	r.api("GET /notifications/"+fresh, "").want(200, `"payload":{"version":"v2"`, spelled, `"attempts":[]`, `"next_attempt_at":null`, traceID)
	detail := r.api("GET /notifications/"+frozen, "").want(200, `"payload":{"event_id":"`+frozen, spelled, `"status":"failed"`, `"duration_ms":25`)
	equal(t, "the reply", itemOf[model.NotificationDetail](detail).Attempts[0].ResponseBody, "bad\uFFFD\x00")
	r.api("GET /channels/"+channel+"/logs", "").want(200, `"notification_id":"`+frozen+`","number":1,"is_test":false`, `"status_code":500`)
	r.api("GET /notifications/nonsense", "").want(404)
}

func TestResend(t *testing.T) {
	r := setup(t)
	channel := r.channel().Item.ID
	done, failed := r.recordNotification(channel, succeeded), r.recordNotification(channel, failedForNow)
	for range 2 {
		r.api("POST /notifications/"+done+"/actions/resend", "").want(202, done)
	}
	equal(t, "the channel is marked for a finished notification", !r.catalog.Channels.Get(channel).ResentAt.IsZero(), false)
	r.api("POST /notifications/"+failed+"/actions/resend", "").want(202)
	equal(t, "the channel is marked for an unfinished one", !r.catalog.Channels.Get(channel).ResentAt.IsZero(), true)
	equal(t, "the frozen version", messages[pb.Delivery](r, broker.StreamRetries)[0].body.GetVersion(), "v1")

	r.api("POST /channels/"+channel+"/actions/disable", "").want(200)
	r.api("POST /notifications/"+done+"/actions/resend", "").want(409, "disabled")
	r.api("POST /channels/"+channel+"/actions/replay", "").want(409, "disabled")
	r.api("DELETE /channels/"+channel, "").want(204)
	r.api("POST /notifications/"+done+"/actions/resend", "").want(409, "deleted")
	equal(t, "what was resent", fmt.Sprint(r.resent()), fmt.Sprint([]string{done, done, failed}))
}

func TestReplay(t *testing.T) {
	r := setup(t)
	channel := r.channel().Item.ID
	path := "POST /channels/" + channel + "/actions/replay"
	var dead []string
	for range 70 {
		dead = append(dead, r.recordNotification(channel, failedForGood))
	}
	between := time.Now().Format(time.RFC3339Nano)
	r.recordNotification(channel, succeeded)
	r.recordNotification(r.channel().Item.ID, failedForGood)

	r.api(path, "").want(202, `{"accepted":70}`)
	var parked []string
	for _, row := range must(r.history.Due(t.Context(), channel, time.Now(), 100)) {
		var d pb.Delivery
		check(proto.Unmarshal(row.Data, &d))
		parked = append(parked, d.GetNotification().GetId())
	}
	equal(t, "what waits to be resent, oldest first", fmt.Sprint(parked), fmt.Sprint(dead))
	r.api(path, `{"since":"`+between+`"}`).want(202, `{"accepted":0}`)
	r.api(path, `{"since":"`+between+`","status":"delivered"}`).want(202, `{"accepted":1}`)
	r.api(path, `{"since":"`+between+`","until":"2020-01-01T00:00:00Z"}`).wantInvalid("until")
}

func TestTransactionAsTheProjectSeesIt(t *testing.T) {
	r := setup(t)
	const path = "GET /transactions/eip155:1/0xABC1"
	raw := strings.Replace(transaction("0xabc1", bob, alice), `"item":{`, `"item":{ "state":"theirs" , "de,pth":0,"depth":-1, `, 1)
	r.api("POST /addresses", `{"value":"`+alice+`","label":"Treasury"}`).want(201)
	r.recordTransaction(raw, "", 0, "another project", 0, 1)
	r.api(path, "").want(404)
	r.recordTransaction(raw, "", 0, r.ProjectID, 1)
	view := r.api(path, "").want(200, spelled, `"de,pth":0`, `"state":"mempool","depth":null}`, `"addresses":{"`+alice+`":"Treasury"}`).without(bob, "theirs")
	equal(t, "the activity", len(as[model.TransactionView](view).Item.Activity), 1)

	r.recordTransaction(raw, "0xb7", 7, r.ProjectID, 1)
	r.api(path, "").want(200, `"state":"included","depth":0`)
	for i, step := range []struct {
		tip   uint64
		state pb.BlockState
		want  string
	}{
		{6, pb.BlockState_BLOCK_STATE_INCLUDED, `"state":"included","depth":0`},
		{19, pb.BlockState_BLOCK_STATE_CONFIRMED, `"state":"confirmed","depth":12`},
		{20, pb.BlockState_BLOCK_STATE_ORPHANED, `"state":"orphaned","depth":null`},
	} {
		check(r.history.Write(t.Context(), history.Batch{Updates: []history.SequencedUpdate{{Sequence: uint64(time.Now().UnixNano()>>20) + uint64(i), ChainUpdate: &pb.ChainUpdate{
			ChainGid: "eip155:1", Status: &pb.ChainStatus{Tip: &pb.Block{Hash: "0xt", Height: step.tip}}, Verdicts: []*pb.Verdict{{BlockHash: "0xb7", State: step.state}},
		}}}}))
		r.api(path, "").want(200, step.want)
	}
	r.api("GET /transactions/eip155:999/0xabc1", "").want(404)
}

func TestTransactionIsNeverStale(t *testing.T) {
	t.Parallel()
	r := setup(t)
	r.api("POST /addresses", `{"value":"`+alice+`"}`).want(201)
	r.recordTransaction(transaction("0xabc1", alice), "0xb7", 7, r.ProjectID, 0)
	must(r.broker.Append(t.Context(), broker.Message{Subject: broker.SubjectJournal("eip155:1"), Body: &pb.ChainUpdate{ChainGid: "eip155:1"}}))
	r.api("GET /transactions/eip155:1/0xabc1", "").want(503).wantRetryAfter()
}

func TestStats(t *testing.T) {
	r := setup(t)
	channel := r.channel().Item.ID
	r.recordNotification(channel, failedForNow, succeeded)
	r.recordNotification(channel, failedForGood)
	r.journalTip(9)
	stats := itemOf[model.Stats](r.api("GET /stats", "").want(200, `"block_height":9`))
	equal(t, "the buckets", len(stats.Buckets), 24)
	equal(t, "the last bucket's attempts", [2]int{stats.Buckets[23].Succeeded, stats.Buckets[23].Failed}, [2]int{1, 2})
	equal(t, "the channel's backlog", stats.Channels[0], model.ChannelBacklog{ChannelID: channel, Backlog: model.Backlog{Dead: 1}})
	r.api("GET /stats?since=2000-01-01T00:00:00Z", "").wantInvalid("step")
	r.api("GET /stats?since=2999-01-01T00:00:00Z", "").wantInvalid("since")
}

func TestHistoryAwayIs503(t *testing.T) {
	r := setup(t)
	channel := r.channel().Item.ID
	id := r.recordNotification(channel, succeeded)
	check(r.history.Close())
	for _, request := range []string{
		"GET /notifications", "GET /notifications/" + id, "POST /notifications/" + id + "/actions/resend", "GET /channels/" + channel + "/logs",
		"POST /channels/" + channel + "/actions/replay", "GET /webhooks/deliveries", "GET /transactions/eip155:1/0xa", "GET /stats",
	} {
		r.api(request, "").want(503).wantRetryAfter()
	}
	r.api("GET /channels", "").want(200)
	r.publish("POST /ingest/transactions", transaction("0xa", alice)).want(202)
}
