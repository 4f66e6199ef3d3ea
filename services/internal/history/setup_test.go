package history_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txread"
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
			SubscriptionId: "sub-" + channel, ChainGid: chain, Txid: "tx-" + id,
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

// batchOf gives each notification a body that names it.
func batchOf(notifications []*pb.Notification, attempts ...*pb.Attempt) history.Batch {
	var deliveries []batch.Delivery
	for _, n := range notifications {
		deliveries = append(deliveries, batch.First(n, batch.Whole([]byte("body of "+n.GetId()))))
	}
	return history.Batch{Batches: batch.Pack(deliveries), Outcomes: []*pb.Outcomes{{Attempts: attempts}}}
}

// record writes notifications and attempts as one batch.
func record(t tester, store *history.Store, notifications []*pb.Notification, attempts ...*pb.Attempt) {
	t.Helper()
	write(t, store, batchOf(notifications, attempts...))
}

// write makes one Write of batches.
func write(t tester, store *history.Store, batches ...history.Batch) {
	t.Helper()
	check(t, store.Write(t.Context(), merge(batches...)))
}

// listAll follows the cursors to the end. It leaves out the serials, which depend on the order of writing.
func listAll(t tester, store *history.Store, scope history.Scope, filter history.Filter, limit int) (all []history.Notification) {
	t.Helper()
	serials := map[int64]bool{0: true}
	for page := (sqldb.Page{Limit: limit}); ; {
		list, cursor, err := store.Notifications(t.Context(), scope, filter, page)
		check(t, err)
		if len(list) > limit || cursor != "" && len(list) < limit || page.Cursor != "" && len(list) == 0 {
			t.Fatalf("a page of %d has %d notifications and the cursor %q", limit, len(list), cursor)
		}
		for _, n := range list {
			if serials[n.Serial] {
				t.Fatalf("%s lacks a serial of its own", n.ID)
			}
			serials[n.Serial], n.Serial, n.Content = true, 0, nil
			all = append(all, n)
		}
		page.Cursor = cursor
		if cursor == "" {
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
	for page := (sqldb.Page{Limit: 3}); ; {
		logs, cursor, err := store.ChannelLogs(t.Context(), projectID, channel, page)
		check(t, err)
		all = append(all, logs...)
		page.Cursor = cursor
		if cursor == "" {
			return all
		}
	}
}

// published is a record with an entry for each "address asset delta". Its note tells one record from another.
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

const (
	mempool   = pb.TransactionState_TRANSACTION_STATE_MEMPOOL
	included  = pb.TransactionState_TRANSACTION_STATE_INCLUDED
	confirmed = pb.TransactionState_TRANSACTION_STATE_CONFIRMED
	orphaned  = pb.TransactionState_TRANSACTION_STATE_ORPHANED
	dropped   = pb.TransactionState_TRANSACTION_STATE_DROPPED
)

// fact is decided at a second, and judged in its own block, whose hash is its record's note and whose height is the length
// of that. Its entries, by default one, are the project's unless they start with a space. It lacks their activity.
func fact(second int, txid string, state pb.TransactionState, block string, entries ...string) history.Batch {
	if entries == nil {
		entries = []string{"alice usd 1"}
	}
	f := &pb.TransactionFact{
		ProjectId: project, Txid: txid, Revision: at(second).UnixNano(), State: state, BlockHash: block, BlockHeight: uint64(len(block)),
		CreatedAt: at(0).UnixNano(),
	}
	if block != "" {
		f.JudgedBlocks = []string{block}
	}
	if state == dropped {
		f.ReplacedBy = "rival"
	}
	for i, entry := range entries {
		if !strings.HasPrefix(entry, " ") {
			f.Entries = append(f.Entries, uint32(i))
		}
	}
	r, parts := batch.NewRecord(published(txid, block, 0, entries...))
	facts := &pb.Facts{ChainGid: chain, Transactions: []*pb.TransactionFact{f}}
	return history.Batch{Batches: []*pb.Batch{{Records: []*pb.Record{r}, Facts: facts}}, Parts: parts}
}

// with changes the facts of a batch that fact has made.
func with(b history.Batch, change func(*pb.Facts, *pb.TransactionFact)) history.Batch {
	facts := b.Batches[0].GetFacts()
	change(facts, facts.GetTransactions()[0])
	return b
}

func judgedIn(b history.Batch, blocks ...string) history.Batch {
	return with(b, func(_ *pb.Facts, f *pb.TransactionFact) { f.JudgedBlocks = blocks })
}

func blockFact(second int, b *pb.BlockFact) history.Batch {
	b.Revision = at(second).UnixNano()
	return history.Batch{Batches: []*pb.Batch{{Facts: &pb.Facts{ChainGid: chain, Blocks: []*pb.BlockFact{b}}}}}
}

func ranked(hash string, rank int64) *pb.BlockFact {
	return &pb.BlockFact{Hash: hash, HeadsAbove: &pb.BlockFact_Rank{Rank: rank}}
}

func tip(second int, rank int64) history.Batch {
	return history.Batch{Batches: []*pb.Batch{{Facts: &pb.Facts{ChainGid: chain, Tip: &pb.TipFact{Revision: at(second).UnixNano(), Rank: rank}}}}}
}

func merge(batches ...history.Batch) (all history.Batch) {
	for _, b := range batches {
		all.Batches = append(all.Batches, b.Batches...)
		all.Deferred = append(all.Deferred, b.Deferred...)
		all.Outcomes = append(all.Outcomes, b.Outcomes...)
		all.Parts = append(all.Parts, b.Parts...)
	}
	return all
}

func get(t tester, store *history.Store, txid string) txread.Transaction {
	t.Helper()
	got, err := store.Transactions.Get(t.Context(), project, chain, txid)
	check(t, err)
	return got
}

func bodyOf(t tester, store *history.Store, scope history.Scope, id string) string {
	t.Helper()
	n, _, err := store.Notification(t.Context(), scope, id)
	check(t, err)
	body, err := store.Body(t.Context(), n)
	check(t, err)
	return string(body)
}
