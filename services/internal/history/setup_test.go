package history_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
)

const (
	project = "project"
	chain   = "eip155:1"
	traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
)

var (
	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	scope = history.Scope{ProjectID: project}

	databases = []struct {
		name string
		url  func(testing.TB) string
	}{{"sqlite", historytest.SQLiteURL}, {"postgres", historytest.PostgresURL}}
)

func onEachURL(t *testing.T, test func(t *testing.T, url string)) {
	t.Helper()
	for _, database := range databases {
		t.Run(database.name, func(t *testing.T) { test(t, database.url(t)) })
	}
}

func onEachDatabase(t *testing.T, test func(t *testing.T, store *history.Store)) {
	t.Helper()
	onEachURL(t, func(t *testing.T, url string) { test(t, open(t, url)) })
}

func open(t testing.TB, url string) *history.Store {
	t.Helper()
	store, err := history.Open(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

// tester is what testing.T, testing.B and rapid.T have in common.
type tester interface {
	Helper()
	Context() context.Context
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func at(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

func notification(id, channel string, second int) *pb.Notification {
	return &pb.Notification{
		Id: id, ProjectId: project, ChannelId: channel, CreatedAt: at(second).UnixNano(),
		Traceparent: "00-" + traceID + "-00f067aa0ba902b7-01",
		Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{
			SubscriptionId: "sub-" + channel, ChainGid: chain, Txid: "tx-" + id, Item: []byte(`{"of":"` + id + `"}`),
		}},
	}
}

func event(id, channel string, second int) *pb.Notification {
	n := notification(id, channel, second)
	n.Content = &pb.Notification_Event{Event: &pb.EventContent{EventType: "wallet.created", EntityType: "wallet", EntityId: "w-" + id}}
	return n
}

func attempt(n *pb.Notification, number uint32, second int) *pb.Attempt {
	return &pb.Attempt{
		DeliveryId: fmt.Sprintf("%s/%d/%d", n.GetId(), number, second), NotificationId: n.GetId(),
		ProjectId: n.GetProjectId(), ChannelId: n.GetChannelId(), IsTest: n.GetIsTest(), Attempt: number,
		Version: "v2", Url: "https://example.com/hook", AttemptedAt: at(second).UnixNano(), Duration: int64(time.Second),
	}
}

func success(n *pb.Notification, number uint32, second int) *pb.Attempt {
	a := attempt(n, number, second)
	a.IsSuccess, a.StatusCode = true, 200
	return a
}

// failure is retried 100 seconds later, unless it is a resend.
func failure(n *pb.Notification, number uint32, second int) *pb.Attempt {
	a := attempt(n, number, second)
	a.StatusCode, a.Error = 500, fmt.Sprintf("failed at %d", second)
	if number > 0 {
		a.NextAttemptAt = at(second + 100).UnixNano()
	}
	return a
}

func lastFailure(n *pb.Notification, number uint32, second int) *pb.Attempt {
	a := failure(n, number, second)
	a.IsLast, a.NextAttemptAt = true, 0
	return a
}

// record writes notifications and attempts as one batch.
func record(t tester, store *history.Store, notifications []*pb.Notification, attempts ...*pb.Attempt) {
	t.Helper()
	check(t, store.Write(t.Context(), history.Batch{Notifications: notifications, Attempts: attempts}))
}

// listAll follows the cursors to the end. It leaves out the serials, which depend on the order of writing.
func listAll(t tester, store *history.Store, scope history.Scope, filter history.Filter, limit int) (all []history.Notification) {
	t.Helper()
	serials := map[int64]bool{0: true}
	for page := (history.Page{Limit: limit}); ; {
		list, cursor, err := store.Notifications(t.Context(), scope, filter, page)
		check(t, err)
		if len(list) > limit || cursor != "" && len(list) < limit || page.Cursor != "" && len(list) == 0 {
			t.Fatalf("a page of %d has %d notifications and the cursor %q", limit, len(list), cursor)
		}
		for _, n := range list {
			if serials[n.Serial] {
				t.Fatalf("%s lacks a serial of its own", n.ID)
			}
			serials[n.Serial], n.Serial = true, 0
			all = append(all, n)
		}
		if page.Cursor = cursor; cursor == "" {
			return all
		}
	}
}

func listIDs(t tester, store *history.Store, scope history.Scope, filter history.Filter) (ids []string) {
	t.Helper()
	for _, n := range listAll(t, store, scope, filter, 2) {
		ids = append(ids, n.ID)
	}
	return ids
}

func allLogs(t tester, store *history.Store, projectID, channel string) (all []history.Attempt) {
	t.Helper()
	for page := (history.Page{Limit: 3}); ; {
		logs, cursor, err := store.ChannelLogs(t.Context(), projectID, channel, page)
		check(t, err)
		all = append(all, logs...)
		if page.Cursor = cursor; cursor == "" {
			return all
		}
	}
}

// published is a record with an entry for each "address asset delta". Its note tells one report's from another's.
func published(txid, note string, second int, entries ...string) []byte {
	var activity []string
	for _, entry := range entries {
		fields, direction := strings.Fields(entry), "in"
		if strings.HasPrefix(fields[2], "-") {
			direction = "out"
		}
		activity = append(activity, fmt.Sprintf(`{"address":%q,"asset_gid":"eip155:1/erc20:%s","direction":%q,"delta":{"base":%q}}`, fields[0], fields[1], direction, fields[2]))
	}
	return fmt.Appendf(nil, `{"note":%q,"item":{"chain_gid":"eip155:1","txid":%q,"created_at":%q,"activity":[%s],"details":{"family":"evm"}}}`,
		note, strings.ReplaceAll(txid, " ", "-"), at(second).Format(time.RFC3339), strings.Join(activity, ","))
}

// report is of a transaction in a block, or with an empty block in the mempool. Its time is its sequence in seconds.
// All of its entries, by default one, are the project's.
func report(sequence uint64, txid, block string, entries ...string) history.Batch {
	if entries == nil {
		entries = []string{"alice usd 1"}
	}
	owner := &pb.Owner{ProjectId: project}
	for i := range entries {
		owner.Entries = append(owner.Entries, uint32(i))
	}
	reports := &pb.Reports{ChainGid: chain, BlockHash: block, BlockHeight: uint64(len(block)), Reports: []*pb.Report{{
		Txid: txid, Record: published(txid, fmt.Sprint(sequence), int(sequence), entries...), ReportedAt: at(int(sequence)).UnixNano(), Owners: []*pb.Owner{owner},
	}}}
	return history.Batch{Reports: []history.SequencedReports{{Sequence: sequence, Reports: reports}}}
}

func drop(sequence uint64, txid string) history.Batch {
	batch := report(sequence, txid, "")
	r := batch.Reports[0].GetReports()[0]
	r.Record, r.Drop, r.Owners[0].Entries = nil, &pb.Drop{ReplacedBy: "rival"}, nil
	return batch
}

func verdict(sequence uint64, block string, state pb.BlockState) history.Batch {
	update := &pb.ChainUpdate{ChainGid: chain, ReportedAt: at(int(sequence)).UnixNano(), Verdicts: []*pb.Verdict{{BlockHash: block, State: state}}}
	return history.Batch{Updates: []history.SequencedUpdate{{Sequence: sequence, ChainUpdate: update}}}
}

func merge(batches ...history.Batch) (all history.Batch) {
	for _, b := range batches {
		all.Notifications = append(all.Notifications, b.Notifications...)
		all.Attempts = append(all.Attempts, b.Attempts...)
		all.Reports = append(all.Reports, b.Reports...)
		all.Updates = append(all.Updates, b.Updates...)
	}
	return all
}

func tip(sequence, height uint64) history.Batch {
	update := &pb.ChainUpdate{ChainGid: chain, Status: &pb.ChainStatus{Tip: &pb.Block{Height: height}}}
	return history.Batch{Updates: []history.SequencedUpdate{{Sequence: sequence, ChainUpdate: update}}}
}
