package history_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"
	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
)

// writeFormat1 stores, as the first release did, so many delivered notifications, each with a confirmed transaction.
func writeFormat1(t *testing.T, url string, count int) {
	db, dialect, directory := connect(t, url), goose.DialectPostgres, "migrations/postgres"
	if strings.HasPrefix(url, "sqlite:") {
		dialect, directory = goose.DialectSQLite3, "migrations/sqlite"
	}
	provider, err := goose.NewProvider(dialect, db, os.DirFS(directory))
	check(t, err)
	_, err = provider.UpTo(t.Context(), 1)
	check(t, err)
	tx, err := db.BeginTx(t.Context(), nil)
	check(t, err)
	insert := func(statement string, args ...any) {
		_, err := tx.ExecContext(t.Context(), "INSERT INTO "+statement, args...)
		check(t, err)
	}
	encode := func(m proto.Message) []byte {
		data, err := proto.Marshal(m)
		check(t, err)
		return data
	}
	key := func(parts ...string) int64 { return int64(xxhash.Sum64String(strings.Join(parts, "\xff") + "\xff")) }
	for serial := int64(1); serial <= int64(count); serial++ {
		n := notification(fmt.Sprint(serial), "a", int(serial))
		reports := report(uint64(serial), n.GetTransaction().GetTxid(), "block").Reports[0].Reports
		reports.Reports[0].Owners = nil
		var chunk []byte
		for _, message := range [][]byte{encode(n), encode(reports)} {
			chunk = append(binary.LittleEndian.AppendUint32(chunk, uint32(len(message))), message...)
		}
		insert("chunks VALUES ($1, 2, $2)", serial, s2.Encode(nil, chunk)) //nolint:staticcheck // It is the stored format.
		insert("notifications VALUES ($1, '', 0, 0, 0, 0, $2)", serial, serial<<8)
		insert("attempts VALUES ($1, 0, 0, 0, $2)", serial<<24, encode(success(n, 1, int(serial))))
		insert("reports VALUES ($1, 0, 0, 0, 0, $2)", serial, serial<<8+1)
	}
	insert("notifications VALUES (9000, '', 0, 0, 0, 0, 0)")
	insert("attempts VALUES ($1, 0, 0, 0, $2)", int64(9000)<<24, encode(failure(notification("early", "a", 0), 1, 0)))
	insert("verdicts VALUES ($1, 9000, 2, 0)", key(chain, "block"))
	insert("tips VALUES ($1, 9000, 1, 25)", key(chain))
	insert("held VALUES (1, 7, 0, 'off', 'data')")
	check(t, tx.Commit())
}

func ownEverything(r *pb.Report) { r.Owners = []*pb.Owner{{ProjectId: project, Entries: []uint32{0}}} }

func TestFormat1IsUpgradedWholeThoughStopped(t *testing.T) {
	t.Parallel()
	onEachURL(t, func(t *testing.T, url string) {
		const count = 600
		writeFormat1(t, url, count)
		if err := open(t, url).Ping(t.Context()); !errors.Is(err, history.ErrUnavailable) || !strings.Contains(err.Error(), "upgrading") {
			t.Errorf("before the upgrade, Ping() = %v", err)
		}
		var totals []int64
		for err := context.Canceled; errors.Is(err, context.Canceled); {
			ctx, stop := context.WithCancel(t.Context())
			err = open(t, url).Upgrade(ctx, ownEverything, func(_, total int64) {
				totals = append(totals, total)
				stop()
			})
			stop()
		}
		equal(t, "rows left at each start", totals, []int64{1201, 701, 600, 100, 0})

		store := open(t, url)
		equal(t, "delivered", len(listAll(t, store, scope, history.Filter{Status: history.StatusDelivered}, 1000)), count)
		equal(t, "attempts", len(allLogs(t, store, project, "a")), count+1)
		known, err := store.Known(t.Context(), []string{"1", "early", "other"})
		check(t, err)
		equal(t, "known", known, map[string]bool{"1": true, "early": true})
		equal(t, "parked", parkedSequences(t, store, "off"), []uint64{7})
		equal(t, "changes", len(follow(t, store, new(string))), count)
		got, err := store.Transaction(t.Context(), project, chain, "tx-600")
		check(t, err)
		equal(t, "a transaction", [2]any{got.State, *got.Depth}, [2]any{history.StateConfirmed, uint64(20)})
	})
}

func TestADamagedFormat1IsRefused(t *testing.T) {
	url := databases[0].url(t)
	writeFormat1(t, url, 3)
	execute(t, url, "DELETE FROM chunks WHERE id = 2")
	if err := open(t, url).Upgrade(t.Context(), ownEverything, func(_, _ int64) {}); err == nil || !strings.Contains(err.Error(), "row 2 of format1_chunks") {
		t.Errorf("Upgrade() = %v", err)
	}
}
