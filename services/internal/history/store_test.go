package history_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/test/pgtest"
)

func TestOpenRefusesBadURLs(t *testing.T) {
	for _, url := range []string{
		"", "sqlite:", "sqlite:" + filepath.Join(t.TempDir(), "missing", "history.db"),
		"mysql://user:hunter2@127.0.0.1/db",
		"postgres://user:hunter2@127.0.0.1:port/db",
		"postgres://user:hunter2%zz@127.0.0.1/db",
		"postgres://127.0.0.1:1/hunter2@127.0.0.1/db",
		"postgres://127.0.0.1/db?password=hunter2&sslmode=maybe",
	} {
		if _, err := history.Open(t.Context(), url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q) = %v", url, err)
		}
	}
}

func TestOpenRefusesANewerSchema(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		check(t, open(t, url).Ping(t.Context()))
		_, err := connect(t, url).ExecContext(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)")
		check(t, err)
		if _, err := history.Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), "newer") {
			t.Errorf("Open() = %v", err)
		}
	})
}

func TestSQLiteFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "an odd #name 100%.db")
	record(t, open(t, "sqlite:"+path), []*pb.Notification{notification("n", "a", 0)})
	equal(t, "ids", listIDs(t, open(t, "sqlite:"+path), scope, history.Filter{}), []string{"n"})
	for _, file := range []string{path, path + "-wal"} {
		info, err := os.Stat(file)
		check(t, err)
		if runtime.GOOS != "windows" {
			equal(t, "mode", info.Mode().Perm(), 0o600)
		}
	}
}

func TestCancelledWritesLeaveTheStoreUsable(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		source := traffic{gap: time.Millisecond, subscription: func(int) int { return 0 }}
		batch := source.next(500)
		// Each try is cut off later than the one before, until one gets through.
		for timeout := time.Microsecond; ; timeout += timeout / 2 {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			err := store.Write(ctx, batch)
			cancel()
			if err == nil {
				break
			}
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("Write() = %v", err)
			}
		}
		buckets, err := store.Stats(t.Context(), scope, at(0), at(60), time.Minute)
		check(t, err)
		equal(t, "attempts", buckets[0].Succeeded, 500)
	})
}

func TestPostgresOutage(t *testing.T) {
	server := pgtest.Start(t)
	server.Stop()
	store := open(t, strings.Replace(server.URL, "@", ":hunter2@", 1))
	down := func() {
		t.Helper()
		_, readErr := store.Delivered(t.Context(), []string{"n"})
		for _, err := range []error{store.Ping(t.Context()), store.Write(t.Context(), history.Batch{}), readErr} {
			if !errors.Is(err, sqldb.ErrUnavailable) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("with the server down: %v", err)
			}
		}
	}
	down()
	server.Start()
	record(t, store, []*pb.Notification{notification("first", "a", 0)})
	server.Stop()
	down()
	server.Start()
	record(t, store, []*pb.Notification{notification("second", "a", 1)})

	// A restart between two calls costs neither of them.
	server.Stop()
	server.Start()
	equal(t, "ids", listIDs(t, store, scope, history.Filter{}), []string{"second", "first"})
}

func TestSilentPostgresIsUnavailable(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	store := open(t, "postgres://user@"+silent.Addr().String()+"/db?connect_timeout=600")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := store.Ping(ctx); !errors.Is(err, sqldb.ErrUnavailable) || ctx.Err() != nil {
		t.Errorf("Ping() = %v, with the caller's context at %v", err, ctx.Err())
	}
}
