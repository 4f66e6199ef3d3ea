// Package brokertest gives a test its own real broker.
package brokertest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/embedded"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// Logger writes warnings and errors to the test's output.
func Logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// Server starts an embedded server that stops with the test.
func Server(t testing.TB) *embedded.Server {
	t.Helper()
	server, err := embedded.Start(embedded.Config{Dir: t.TempDir(), SyncInterval: time.Minute, Logger: Logger(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// Connect opens a connection that closes with the test. Call it again for a second replica.
func Connect(t testing.TB, server *embedded.Server) *broker.Broker {
	t.Helper()
	b, err := layout.Open(t.Context(), server.BrokerConfig())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// New is Connect on a Server of its own.
func New(t testing.TB) *broker.Broker {
	t.Helper()
	return Connect(t, Server(t))
}
