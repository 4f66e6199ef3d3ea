package history_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"
	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/proto"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// oldHistory writes rows as an earlier release did.
type oldHistory struct {
	*testing.T
	*sql.Tx
}

func migrateTo(t *testing.T, url string, version int64) oldHistory {
	db, dialect, directory := connect(t, url), goose.DialectPostgres, "migrations/postgres"
	if strings.HasPrefix(url, "sqlite:") {
		dialect, directory = goose.DialectSQLite3, "migrations/sqlite"
	}
	provider, err := goose.NewProvider(dialect, db, os.DirFS(directory))
	check(t, err)
	_, err = provider.UpTo(t.Context(), version)
	check(t, err)
	tx, err := db.BeginTx(t.Context(), nil)
	check(t, err)
	return oldHistory{t, tx}
}

func (h oldHistory) run(statement string, args ...any) {
	h.Helper()
	_, err := h.ExecContext(h.Context(), statement, args...)
	check(h.T, err)
}

func (h oldHistory) encode(m proto.Message) []byte {
	data, err := proto.Marshal(m)
	check(h.T, err)
	return data
}

func squeeze(data []byte) []byte { return s2.Encode(nil, data) } //nolint:staticcheck // It is the stored format.

func oldKey(parts ...string) int64 {
	return int64(xxhash.Sum64String(strings.Join(parts, "\xff") + "\xff"))
}

func oldNotification(id, channel string) *format2.Notification {
	return &format2.Notification{
		Id: id, ProjectId: project, ChannelId: channel, CreatedAt: at(0).UnixNano(),
		Content: &format2.Notification_Transaction{Transaction: &format2.TransactionContent{
			SubscriptionId: "sub", ChainGid: chain, Txid: "tx-" + id, Item: []byte(`"` + id + `"`), References: []byte("{}"),
		}},
	}
}

// writeFormat1 stores so many delivered notifications, each with a confirmed transaction.
func writeFormat1(t *testing.T, url string, count int) {
	h := migrateTo(t, url, 1)
	for serial := int64(1); serial <= int64(count); serial++ {
		id := fmt.Sprint(serial)
		reports := &format2.Reports{ChainGid: chain, BlockHash: "block", BlockHeight: 5, Reports: []*format2.Report{
			{Txid: "tx-" + id, Record: published("tx-"+id, "", 0, "bob usd 1", "alice usd 1"), ReportedAt: at(int(serial)).UnixNano()},
		}}
		var chunk []byte
		for _, message := range [][]byte{h.encode(oldNotification(id, "a")), h.encode(reports)} {
			chunk = append(binary.LittleEndian.AppendUint32(chunk, uint32(len(message))), message...)
		}
		h.run("INSERT INTO chunks VALUES ($1, 2, $2)", serial, squeeze(chunk))
		h.run("INSERT INTO notifications VALUES ($1, '', 0, 0, 0, 0, $2)", serial, serial<<8)
		h.run("INSERT INTO attempts VALUES ($1, 0, 0, 0, $2)", serial<<24, h.encode(success(notification(id, "a", 0), 1, 1)))
		h.run("INSERT INTO reports VALUES ($1, 0, 0, 0, 0, $2)", serial, serial<<8+1)
	}
	h.run("INSERT INTO notifications VALUES (9000, '', 0, 0, 0, 0, 0)")
	early := failure(notification("early", "a", 0), 1, 0)
	early.Url += "?token=t0ps3cret"
	h.run("INSERT INTO attempts VALUES ($1, 0, 0, 0, $2)", int64(9000)<<24, h.encode(early))
	h.run("INSERT INTO verdicts VALUES ($1, 9000, 2, 0)", oldKey(chain, "block"))
	h.run("INSERT INTO tips VALUES ($1, 9000, 1, 25)", oldKey(chain))
	h.run("INSERT INTO held VALUES (1, 7, 0, 'off', $1)", h.encode(&format2.Delivery{Notification: oldNotification("held", "off"), Attempt: 1}))
	check(t, h.Commit())
}

func upgrader(t *testing.T, progress func(converted, total int64)) history.Upgrader {
	return history.Upgrader{
		Trackers: func(context.Context) (func(string) []string, error) {
			return func(address string) []string { return map[string][]string{"alice": {project}}[address] }, nil
		},
		Epoch:      func(string) uint64 { return 3 },
		Unreadable: func(err error) { t.Errorf("unreadable: %v", err) },
		Progress:   progress,
	}
}

// upgradeStopping starts again after every step, and returns how many there were.
func upgradeStopping(t *testing.T, url string) (steps int) {
	for {
		store, err := history.Open(t.Context(), url)
		check(t, err)
		ctx, stop := context.WithCancel(t.Context())
		err = store.Upgrade(ctx, upgrader(t, func(_, _ int64) {
			steps++
			stop()
		}))
		stop()
		check(t, store.Close())
		if !errors.Is(err, context.Canceled) {
			check(t, err)
			return steps
		}
	}
}

func TestFormat1IsUpgradedWholeThoughStopped(t *testing.T) {
	t.Parallel()
	onEachURL(t, func(t *testing.T, url string) {
		const count = 600
		writeFormat1(t, url, count)
		if err := open(t, url).Ping(t.Context()); !errors.Is(err, sqldb.ErrUnavailable) || !strings.Contains(err.Error(), "upgrading") {
			t.Errorf("before the upgrade, Ping() = %v", err)
		}
		equal(t, "steps", upgradeStopping(t, url), 6)

		store := open(t, url)
		equal(t, "delivered", len(listAll(t, store, scope, history.Filter{Status: history.StatusDelivered}, 1000)), count)
		logs := allLogs(t, store, project, "a")
		equal(t, "attempts", len(logs), count+1)
		equal(t, "the earliest one's URL", logs[count].URL, "https://example.com/hook?token=****")
		buckets, err := store.Stats(t.Context(), scope, at(0), at(60), time.Minute)
		check(t, err)
		equal(t, "counted", [2]int{buckets[0].Succeeded, buckets[0].Failed}, [2]int{count, 1})
		equal(t, "a body", bodyOf(t, store, scope, "7"), `"7","references":{}`)
		equal(t, "parked", claimAt(t, store, 1, "off", 9), "held/1 drained")
		equal(t, "changes", len(follow(t, store, new(string))), count)
		got := get(t, store, "tx-600")
		equal(t, "a transaction", []any{got.State, *got.Depth, got.Entries}, []any{txdata.StateConfirmed, uint64(20), []int{1}})
	})
}

func TestADamagedFormat1IsRefused(t *testing.T) {
	url := databases[0].url(t)
	writeFormat1(t, url, 3)
	execute(t, url, "DELETE FROM chunks WHERE id = 2")
	err := open(t, url).Upgrade(t.Context(), upgrader(t, func(_, _ int64) {}))
	if err == nil || !strings.Contains(err.Error(), "row 2 of format1_chunks") {
		t.Errorf("Upgrade() = %v", err)
	}
}

var largeItem = `"` + strings.Repeat("large", 200_000) + `"`

func writeFormat2(t *testing.T, url string) {
	h := migrateTo(t, url, 3)
	for _, table := range strings.Fields("chunks notifications attempts reports") {
		h.run("DROP TABLE format1_" + table)
	}
	h.run("UPDATE upkeep SET needs_upgrade = false, expired_before = $1", at(-5).UnixNano())

	coinbase := oldKey(chain, "b", "1")
	for i, r := range []struct {
		txid, block, state, replacedBy string
		blockKey, change               int64
	}{
		{"tx-sent", "", "", "", 0, 0}, {"tx-sent", "a", "confirmed", "", oldKey(chain, "a"), 9},
		{"reward", "b", "included", "", coinbase, 4}, {"gone", "", "dropped", "rival", 0, 7},
	} {
		data := published(r.txid, r.block, 0, "bob usd 1", "alice usd 2")
		h.run("INSERT INTO records VALUES ($1, 1, $2)", i+1, squeeze(data))
		h.run("INSERT INTO reports VALUES ($1, $2, $3, $4, 0, $5, 5, $6, 0, $1, $7, 0, '1', 0, 1, true, $8, $9, $10, 0, $11, $11)",
			i+1, project, chain, r.txid, r.block, r.blockKey, len(data), r.replacedBy, r.state, r.change, at(1).UnixNano())
	}
	h.run("INSERT INTO feeds VALUES ($1, 9, 0)", project)
	h.run("INSERT INTO verdicts VALUES ($1, 5, 2, 0, 10, NULL), ($2, 5, 1, 0, NULL, 3)", oldKey(chain, "a"), coinbase)
	h.run("INSERT INTO tips VALUES ($1, 9000, 0, 25)", oldKey(chain))

	shared := h.encode(&format2.Body{Item: []byte(largeItem), References: []byte("[]")})
	h.run("INSERT INTO body_parts VALUES ('shared', 0, 2, 0, $1), ('shared', 1, 2, 0, $2), ('half', 0, 2, 0, $1)", shared[:10], shared[10:])
	detached := func(n *format2.Notification) *format2.Notification {
		n.BodyKey, n.BodySize = "shared", uint32(len(shared))
		n.GetTransaction().Item, n.GetTransaction().References = nil, nil
		return n
	}
	outbound := oldNotification("event", "outbound")
	outbound.Content = &format2.Notification_Event{Event: &format2.EventContent{EventType: "a.b", EventId: "own", Body: []byte(largeItem)}}
	for i, n := range []*format2.Notification{oldNotification("sent", "a"), detached(oldNotification("failed", "a")), outbound} {
		h.run("INSERT INTO notifications VALUES ($1, '', 0, '', 0, 0, '', 1, '', 0, 0, $2)", i+1, squeeze(h.encode(n)))
	}
	sent := notification("sent", "a", 0)
	first := failure(sent, 1, 1)
	first.Version = "v1"
	for i, a := range []*pb.Attempt{first, success(sent, 2, 2), failure(notification("failed", "a", 0), 1, 3)} {
		h.run("INSERT INTO attempts VALUES ($1, $2, '', 0, 0, false, $3)", 1+i/2, i, h.encode(a))
	}
	h.run("INSERT INTO routes VALUES (1, $1, 'a', 'sub', '', false, false, 0, 1, 0, 1)", project)
	h.run("INSERT INTO rollups VALUES ($1, $2, 1, 2, 0, 1, 0)", project, at(0).Unix()/60)

	for i, d := range []*format2.Delivery{
		{Notification: &format2.Notification{Id: "sent"}, Version: "v1"},
		{Notification: detached(oldNotification("failed", "a")), Attempt: 2, Version: "v2"},
		{Notification: oldNotification("only parked", "a"), Attempt: 1},
		{Notification: detached(oldNotification(project, project)), Recipients: []*format2.Recipient{
			{NotificationId: "copy 1", ChannelId: "b", SubscriptionId: "s1"}, {NotificationId: "copy 2", ChannelId: "b", SubscriptionId: "s2"},
		}},
	} {
		endpoint := "a"
		if len(d.GetRecipients()) > 0 {
			endpoint = project
		}
		h.run("INSERT INTO parked VALUES ($1, $2, $3, $4)", endpoint, i-1, at(i).UnixNano(), h.encode(d))
	}
	check(t, h.Commit())
}

// format2Cursor has read the feed up to a change.
func format2Cursor(change int64) string {
	var raw []byte
	for _, n := range []int64{oldKey(project), change, 0, at(0).UnixNano()} {
		raw = binary.BigEndian.AppendUint64(raw, uint64(n))
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

func checkFormat2(t *testing.T, store *history.Store) {
	t.Helper()
	sent, reward, gone := get(t, store, "tx-sent"), get(t, store, "reward"), get(t, store, "gone")
	equal(t, "transactions", []any{sent.State, *sent.Depth, sent.Entries, string(sent.Record), reward.State, *reward.Depth, gone.State, gone.ReplacedBy},
		[]any{txdata.StateConfirmed, uint64(15), []int{1}, string(published("tx-sent", "a", 0, "bob usd 1", "alice usd 2")),
			txdata.StateIncluded, uint64(3), txdata.StateDropped, "rival"})
	for id, want := range map[string]string{
		"sent": `"sent","references":{}`, "failed": largeItem + `,"references":[]`, "copy 2": largeItem + `,"references":[]`, "event": largeItem,
	} {
		equal(t, "the body of "+id+" is as it was", bodyOf(t, store, scope, id) == want, true)
	}
	n := listAll(t, store, scope, history.Filter{Txid: "tx-sent"}, 9)[0]
	equal(t, "a notification", []any{n.ID, n.Status, n.AttemptCount, n.Version}, []any{"sent", history.StatusDelivered, 2, "v1"})
	equal(t, "an event", listIDs(t, store, scope, history.Filter{EventID: "own"}), []string{"event"})
	equal(t, "a recipient", listIDs(t, store, scope, history.Filter{SubscriptionID: "s2"}), []string{"copy 2"})
	backlog, err := store.Backlog(t.Context(), scope)
	check(t, err)
	equal(t, "backlog", backlog.Counts, history.Counts{Pending: 4, Failed: 1})
	buckets, err := store.Stats(t.Context(), scope, at(0), at(60), time.Minute)
	check(t, err)
	equal(t, "counted once", [3]int{buckets[0].Succeeded, buckets[0].Failed, buckets[0].Delivered}, [3]int{1, 2, 1})
	check(t, store.Parked.Hasten(t.Context(), "a", 3, at(-1)))
	equal(t, "parked", claimAt(t, store, 9, "a", 9), "sent/0v1 failed/2v2 only parked/1 drained")
	equal(t, "the fan-out", claimAt(t, store, 9, "b", 9), "copy 1/1 copy 2/1 drained")
}

func TestFormat2IsUpgradedWholeThoughStopped(t *testing.T) {
	t.Parallel()
	onEachURL(t, func(t *testing.T, url string) {
		writeFormat2(t, url)
		equal(t, "steps", upgradeStopping(t, url), 5)
		store := open(t, url)
		checkFormat2(t, store)

		cursor := format2Cursor(4)
		write(t, store, fact(50, "reward", confirmed, "b"))
		equal(t, "an old cursor goes on", follow(t, store, &cursor), []string{"gone dropped", "tx-sent confirmed", "reward confirmed"})
	})
}

// copyAsIs dumps one history and loads it over another, and returns the schemas that they then have.
func copyAsIs(t *testing.T, from, to string) (schemas [2]int64) {
	t.Helper()
	var dump bytes.Buffer
	for i, url := range []string{from, to} {
		store, err := sqldb.OpenAsIs(t.Context(), url)
		check(t, err)
		if i == 0 {
			_, err = store.Stamp(t.Context())
			check(t, errors.Join(err, store.Dump(t.Context(), &dump, func() error { return nil })))
		} else {
			check(t, store.Load(t.Context(), &dump))
		}
		check(t, store.Close())
		found, err := sqldb.Inspect(t.Context(), url)
		check(t, err)
		schemas[i] = found.Schema
	}
	return schemas
}

func TestABackupKeepsTheFormatThatItFinds(t *testing.T) {
	t.Parallel()
	onEachURL(t, func(t *testing.T, url string) {
		record(t, open(t, url), notifications("a", "replaced"))

		first := databases[0].url(t)
		writeFormat1(t, first, 3)
		equal(t, "format 1's schemas", copyAsIs(t, first, url), [2]int64{1, 1})
		equal(t, "and back", copyAsIs(t, url, first), [2]int64{1, 1})
		upgradeStopping(t, url)
		equal(t, "format 1's notifications", len(listIDs(t, open(t, url), scope, history.Filter{})), 4)

		second := databases[0].url(t)
		writeFormat2(t, second)
		equal(t, "format 2's schemas", copyAsIs(t, second, url), [2]int64{3, 3})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		if err := open(t, url).Upgrade(ctx, upgrader(t, func(_, _ int64) { stop() })); !errors.Is(err, context.Canceled) {
			t.Fatalf("Upgrade() = %v", err)
		}
		equal(t, "half converted", copyAsIs(t, url, second), [2]int64{7, 7})
		for _, url := range []string{url, second} {
			upgradeStopping(t, url)
			store := open(t, url)
			checkFormat2(t, store)
			_, _, err := store.Transactions.Changes(t.Context(), project, sqldb.Page{Cursor: format2Cursor(4)}, at(0))
			equal(t, "a cursor from before the restore", err, sqldb.ErrExpiredCursor)
		}
	})
}
