package history_test

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/test/pgtest"
)

func hostOf(t *testing.T, server *pgtest.Server) string {
	u, err := url.Parse(server.URL)
	check(t, err)
	return u.Host
}

func execute(t *testing.T, url string, statements ...string) {
	t.Helper()
	db := connect(t, url)
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		check(t, err)
	}
}

func TestAHangingFirstHostGivesWayToTheSecond(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	store := open(t, strings.Replace(server.URL, "@", "@"+silent.Addr().String()+",", 1))
	record(t, store, []*pb.Notification{notification("n", "a", 0)})
	equal(t, "ids", listIDs(t, store, scope, history.Filter{}), []string{"n"})
}

func TestADemotedPrimaryIsLeft(t *testing.T) {
	t.Parallel()
	first, second := pgtest.Start(t), pgtest.Start(t)
	promoted := open(t, second.URL)
	store := open(t, strings.Replace(second.URL, "@", "@"+hostOf(t, first)+",", 1))
	record(t, store, []*pb.Notification{notification("before", "a", 0)})

	// This reaches the open connections and leaves them open, as a managed switchover does.
	execute(t, first.URL, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
	var id string
	for tries := 0; listIDs(t, promoted, scope, history.Filter{}) == nil; tries++ {
		// The old primary may take one more, and a repeat of that would change nothing and so never be refused.
		id = fmt.Sprint("after", tries)
		after := batchOf([]*pb.Notification{notification(id, "a", 1)})
		if err := store.Write(t.Context(), after); err != nil && !errors.Is(err, sqldb.ErrUnavailable) || tries == 200 {
			t.Fatalf("write %d: %v", tries, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
	equal(t, "ids", listIDs(t, store, scope, history.Filter{}), []string{id})
}

func TestAPoolerInTransactionMode(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t).Pooler()
	var replicas sync.WaitGroup
	for range 3 {
		replicas.Go(func() {
			store, err := history.Open(t.Context(), url)
			if err != nil {
				t.Errorf("Open() = %v", err)
				return
			}
			defer store.Close()
			source := traffic{gap: time.Second, subscription: func(int) int { return 0 }}
			for range 5 {
				if err := store.Write(t.Context(), source.next(10)); err != nil {
					t.Errorf("Write() = %v", err)
				}
			}
		})
	}
	replicas.Wait()
	store := open(t, url)
	_, err := store.Expire(t.Context(), at(10), at(10), nil, nil)
	check(t, err)
	equal(t, "what is left", [2]int{len(listAll(t, store, scope, history.Filter{}, 7)), len(follow(t, store, new(string)))}, [2]int{40, 40})
}

func TestARefusedRowIsNoOutage(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		store := open(t, url)
		execute(t, url, "CREATE UNIQUE INDEX one_a_subject ON notifications (subject_key)")
		first, second := notification("first", "a", 0), notification("second", "a", 1)
		second.GetTransaction().Txid = first.GetTransaction().GetTxid()
		record(t, store, []*pb.Notification{first})
		if err := store.Write(t.Context(), batchOf([]*pb.Notification{second})); err == nil || errors.Is(err, sqldb.ErrUnavailable) {
			t.Errorf("Write() = %v", err)
		}
		equal(t, "ids", listIDs(t, store, scope, history.Filter{}), []string{"first"})
	})
}
