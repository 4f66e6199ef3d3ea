package api

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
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
	}
	return r.record(&pb.Notification{ChannelId: channelID, Content: &pb.Notification_Transaction{Transaction: content}}, "{"+spelled+`},"references":{}`, "v1", outcomes)
}

func (r *replica) recordEvent(outcomes ...outcome) string {
	content, body, err := must(events.Parse(r.catalog.EventTypes, []byte(event(r.ProjectID)))).Content()
	check(err)
	return r.record(&pb.Notification{ChannelId: catalog.OutboundID(r.ProjectID), Content: &pb.Notification_Event{Event: content}}, string(body), "", outcomes)
}

func (r *replica) record(n *pb.Notification, body, version string, outcomes []outcome) string {
	n.Id, n.ProjectId, n.CreatedAt, n.Traceparent = uuid.NewString(), r.ProjectID, time.Now().UnixNano(), traceparent
	var attempts []*pb.Attempt
	for i, fill := range outcomes {
		attempt := &pb.Attempt{
			DeliveryId: uuid.NewString(), NotificationId: n.Id, ProjectId: n.ProjectId, ChannelId: n.ChannelId, Attempt: uint32(i + 1),
			Version: version, Url: hook, AttemptedAt: n.CreatedAt + int64(i+1)*1000, Duration: int64(25 * time.Millisecond),
		}
		fill(attempt)
		attempts = append(attempts, attempt)
	}
	var batch history.Batch
	historytest.Notify(&batch, n, body, attempts...)
	check(r.history.Write(r.t.Context(), batch))
	return n.Id
}

// recordTransaction stores a fact of the project's, which it gives its txid and revision.
func (r *replica) recordTransaction(raw string, depth uint64, fact *pb.TransactionFact) {
	fact.ProjectId, fact.Txid = cmp.Or(fact.ProjectId, r.ProjectID), must(record.ParseTransaction([]byte(raw))).Txid
	fact.Revision, fact.JudgedBlocks = time.Now().UnixNano(), []string{fact.BlockHash}
	check(r.history.Write(r.t.Context(), historytest.Fact("eip155:1", fact, raw, depth)))
}

// resends claims what is parked, as a dispatcher would, and finishes it.
func (r *replica) resends() (deliveries []*pb.Delivery) {
	ctx, now := r.t.Context(), time.Now()
	for _, id := range must(r.history.Parked.DueEndpoints(ctx, now, now)) {
		claimed := must(r.history.Claim(ctx, []*pb.Want{{ChannelId: id, Count: 1000}}, now, now))
		done := &pb.Outcomes{}
		for _, d := range must(batch.Read(claimed.Batch)) {
			deliveries, done.Finished = append(deliveries, d.Delivery), append(done.Finished, d.Parked())
		}
		check(r.history.Write(ctx, history.Batch{Outcomes: []*pb.Outcomes{done}}))
	}
	return deliveries
}

func (r *replica) resent() (ids []string) {
	for _, d := range r.resends() {
		ids = append(ids, d.GetNotification().GetId())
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
	equal(t, "what was resent", fmt.Sprint(r.resent()), fmt.Sprint([]string{done, done}))
	r.api("POST /notifications/"+failed+"/actions/resend", "").want(202)
	equal(t, "the channel is marked for an unfinished one", !r.catalog.Channels.Get(channel).ResentAt.IsZero(), true)
	equal(t, "the frozen version", r.resends()[0].GetVersion(), "v1")

	r.api("POST /channels/"+channel+"/actions/disable", "").want(200)
	r.api("POST /notifications/"+done+"/actions/resend", "").want(409, "disabled")
	r.api("POST /channels/"+channel+"/actions/replay", "").want(409, "disabled")
	r.api("DELETE /channels/"+channel, "").want(204)
	r.api("POST /notifications/"+done+"/actions/resend", "").want(409, "deleted")
	equal(t, "the resends that were refused", len(r.resent()), 0)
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
	equal(t, "what waits to be resent, oldest first", fmt.Sprint(r.resent()), fmt.Sprint(dead))
	equal(t, "what is left behind", len(must(r.history.Parked.Count(t.Context(), time.Now()))), 0)
	r.api(path, `{"since":"`+between+`"}`).want(202, `{"accepted":0}`)
	r.api(path, `{"since":"`+between+`","status":"delivered"}`).want(202, `{"accepted":1}`)
	r.api(path, `{"since":"`+between+`","until":"2020-01-01T00:00:00Z"}`).wantInvalid("until")
}

func TestTransactionAsTheProjectSeesIt(t *testing.T) {
	r := setup(t)
	const path = "GET /transactions/eip155:1/0xABC1"
	raw := strings.Replace(transaction("0xabc1", bob, alice), `"item":{`, `"item":{ "state":"theirs" , "de,pth":0,"depth":-1, `, 1)
	r.api("POST /addresses", `{"value":"`+alice+`","label":"Treasury"}`).want(201)
	const mempool = pb.TransactionState_TRANSACTION_STATE_MEMPOOL
	r.recordTransaction(raw, 0, &pb.TransactionFact{ProjectId: "another project", State: mempool, Entries: []uint32{0, 1}})
	r.api(path, "").want(404)
	r.recordTransaction(raw, 0, &pb.TransactionFact{State: mempool, Entries: []uint32{1}})
	view := r.api(path, "").want(200, spelled, `"de,pth":0`, `"state":"mempool","depth":null,"deposits":[{`, `"addresses":{"`+alice+`":"Treasury"}`, `"skips":[]`).without(bob, "theirs")
	equal(t, "the activity", len(as[model.TransactionView](view).Item.Activity), 1)

	for _, step := range []struct {
		depth uint64
		state pb.TransactionState
		want  string
	}{
		{0, pb.TransactionState_TRANSACTION_STATE_INCLUDED, `"state":"included","depth":0`},
		{12, pb.TransactionState_TRANSACTION_STATE_CONFIRMED, `"state":"confirmed","depth":12`},
		{13, pb.TransactionState_TRANSACTION_STATE_ORPHANED, `"state":"orphaned","depth":null`},
	} {
		skips := []*pb.Skip{{SubscriptionId: "s", Reason: "min_amount", Detail: "8"}}
		r.recordTransaction(raw, step.depth, &pb.TransactionFact{State: step.state, BlockHash: "0xb7", BlockHeight: 7, Entries: []uint32{1}, Skips: skips})
		r.api(path, "").want(200, step.want, `"skips":[{"subscription_id":"s","reason":"min_amount","detail":"8","skipped_at":"`)
	}
	r.api("GET /transactions/eip155:999/0xabc1", "").want(404)
}

func TestTransactionIsNeverStale(t *testing.T) {
	t.Parallel()
	r := setup(t)
	r.api("POST /addresses", `{"value":"`+alice+`"}`).want(201)
	r.recordTransaction(transaction("0xabc1", alice), 0, &pb.TransactionFact{State: pb.TransactionState_TRANSACTION_STATE_MEMPOOL, Entries: []uint32{0}})
	check(r.broker.Publish(t.Context(), broker.BatchMessage(broker.PrefixFacts+"eip155:1", &pb.Batch{Facts: &pb.Facts{ChainGid: "eip155:1"}})))
	r.api("GET /transactions/eip155:1/0xabc1", "").want(503).wantRetryAfter()
}

func TestASinceBeforeWhatIsKeptIsGone(t *testing.T) {
	r := setup(t)
	keptFrom := time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)
	for _, path := range []string{"GET /transactions", "GET /transactions/export"} {
		r.api(path+"?since=2001-01-01T00:00:00Z", "").want(200)
	}
	must(r.history.Expire(t.Context(), keptFrom, keptFrom, nil, nil))
	for _, path := range []string{"GET /transactions", "GET /transactions/export"} {
		r.api(path+"?since=2026-01-31T23:59:59Z", "").want(410, "2026-02-01T00:00:01Z", "--transaction-retention")
		r.api(path+"?since=2026-02-01T00:00:00Z", "").want(200)
		r.api(path, "").want(200)
	}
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
